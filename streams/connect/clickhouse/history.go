package clickhouse

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

// A note says which schema a change of the table was for. It is the text of a numbered constraint
// that is always true, and is added by the same statement. That serves twice:
//
//   - The name can be taken only once, so the statement is a compare-and-set. MODIFY COLUMN names all
//     of a tuple's fields, and from an instance with an old view would drop those added since.
//   - Each instance learns from the noted schemas what a column was called, and its default.
type note struct {
	Topic  string   `json:"topic,omitempty"`
	Schema uint32   `json:"schema,omitempty"` // the value's id in the registry
	At     int64    `json:"at,omitempty"`     // the version of the record that asked for the change
	Added  []string `json:"added,omitempty"`  // columns
	Step   step     `json:"step,omitempty"`
}

// A step is one of a rewrite. A note with none is of a change that made the table fit its schema.
type step string

const (
	rewriting step = "rewriting"
	rewritten step = "rewritten"

	notePrefix    = "weir_widened_"
	rewritingMark = `"step":"` + string(rewriting) + `"`
)

// constraint returns the definition of the table's next note.
func (t *table) constraint(n note) string {
	text, _ := json.Marshal(n) // numbers and strings
	return fmt.Sprintf("CONSTRAINT %s%d CHECK notEmpty(%s)", notePrefix, t.lastNote+1, literal(string(text)))
}

// readNotes takes constraints with no text too, which only hold their numbers.
func readNotes(statement string) (notes []note, last int) {
	all := words.FindAllString(statement, -1)
	for i := 1; i < len(all); i++ {
		digits, marked := strings.CutPrefix(all[i], notePrefix)
		number, err := strconv.Atoi(digits)
		if !marked || err != nil || all[i-1] != "CONSTRAINT" {
			continue
		}
		last = max(last, number)
		if i+3 < len(all) && all[i+2] == "notEmpty" {
			var n note
			text, _ := cutName(all[i+3])
			if json.Unmarshal([]byte(text), &n) == nil {
				notes = append(notes, n)
			}
		}
	}
	return notes, last
}

// nextNoteAfter returns the least version, from this one on, for which the table has been changed.
func (t *table) nextNoteAfter(version int64) int64 {
	next := int64(math.MaxInt64)
	for _, n := range t.notes {
		if n.At >= version {
			next = min(next, n.At)
		}
	}
	return next
}

// schemaOf is for a record that has been decoded. It is 0 for a tombstone.
func schemaOf(r *kgo.Record, row rows.Row) uint32 {
	if row.Deleted {
		return 0
	}
	return binary.BigEndian.Uint32(r.Value[1:])
}

// fieldsOf returns none if the registry no longer has the schema, and in a reset, which has no registry.
func (t *table) fieldsOf(n note) ([]rows.Column, error) {
	if n.Schema == 0 || t.registry == nil {
		return nil, nil
	}
	schema, err := t.registry.Schema(schemaregistry.TopicName(serde.Binding{Topic: n.Topic}, ""), n.Schema)
	if errors.Is(err, serde.ErrUnavailable) {
		return nil, retry.Later(err)
	}
	var root *rows.Type
	if err == nil {
		root, err = rows.Parse(schema.Text, schema.Referenced...)
	}
	switch {
	case err != nil:
		t.log.Warn("going on without the aliases and defaults of a schema that the table was changed for", "schema", n.Schema, "cause", err)
		return nil, nil
	case root.Kind != rows.Record:
		return []rows.Column{{Name: rows.ValueColumn, Type: root}}, nil
	}
	return root.Fields, nil
}

// A pastField is a field of a noted schema, which a column has held.
type pastField struct {
	rows.Column
	note
}

// recall gives the columns their pasts. It begins with the last note, whose aliases explain the names in those before.
func (t *table) recall() error {
	t.notes, t.lastNote = readNotes(t.Statement)
	for _, n := range slices.Backward(t.notes) {
		if n.Step == rewriting {
			continue
		}
		fields, err := t.fieldsOf(n)
		if err != nil {
			return err
		}
		remember(t.columns, fields, n)
	}
	return nil
}

func remember(columns []column, fields []rows.Column, n note) {
	for i, place := range match(columns, fields) {
		if place < 0 {
			continue
		}
		c := &columns[place]
		c.past = append(c.past, pastField{fields[i], n})
		tuple, record := c.present(), fields[i].Type
		for ; tuple.holdsItemsOf(record); record = record.Item {
			tuple = tuple.item()
		}
		if tuple.hasFields() && record.Kind == rows.Record {
			remember(tuple.parts, record.Fields, n)
		}
	}
}

// match returns the place of each field's column, or -1. A column goes to the field of its
// name, or else to one that has that as an alias, or else to one with a name that it once had.
func match(columns []column, fields []rows.Column) []int {
	places, taken := slices.Repeat([]int{-1}, len(fields)), make([]bool, len(columns))
	for _, fits := range []func(column, rows.Column) bool{column.isNamedAs, column.isAliasOf, column.wasNamedAs} {
		for i, field := range fields {
			for place := 0; place < len(columns) && places[i] < 0; place++ {
				if !taken[place] && fits(columns[place], field) {
					places[i], taken[place] = place, true
				}
			}
		}
	}
	return places
}

func (c column) isNamedAs(field rows.Column) bool { return c.name == field.Name }

func (c column) isAliasOf(field rows.Column) bool {
	return !isOwn(c.name) && slices.Contains(field.Aliases, c.name) ||
		slices.ContainsFunc(c.past, func(p pastField) bool { return p.Name == c.name && field.Renames(p.Column) })
}

func (c column) wasNamedAs(field rows.Column) bool {
	return slices.ContainsFunc(c.past, func(p pastField) bool { return p.Name == field.Name || p.Renames(field) })
}

// nameFor returns what the column of a field should be called. A name can come back, and so can a
// schema's id, so only a record's version tells whether it is later than the column's present name.
func (c column) nameFor(field rows.Column, version int64) string {
	later := func(p pastField) bool { return p.Name == c.name && p.At >= version }
	if !c.isAliasOf(field) || c.wasNamedAs(field) && slices.ContainsFunc(c.past, later) {
		return c.name
	}
	return field.Name
}

// defaulted returns the last of the column's past fields that has a default, or nil.
func (c column) defaulted() *pastField {
	if i := slices.IndexFunc(c.past, func(p pastField) bool { return hasDefault(p.Column) }); i >= 0 {
		return &c.past[i]
	}
	return nil
}

// hasDefault leaves out those that a column gives anyway.
func hasDefault(field rows.Column) bool {
	d, kind := field.Default, field.Type.Kind
	return d != nil && !d.Null && (len(d.Items) > 0 || kind != rows.Array && kind != rows.Map)
}

// droppedBy reports, of a schema that lacks the column's field, whether it is later than those that have it.
func (c column) droppedBy(schema uint32) bool {
	return len(c.past) > 0 && !slices.ContainsFunc(c.past, func(p pastField) bool { return p.Schema >= schema })
}
