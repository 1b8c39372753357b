package nest

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/weirstreams/weir/apps/weir/internal/avroconv"
	"github.com/weirstreams/weir/apps/weir/internal/record"
	"github.com/weirstreams/weir/internal/avrowire"
)

// A layout is one version of the output's Avro schema, and the way to it from each
// version of each input. It does not change.
type layout struct {
	root    *avrowire.Type
	text    string
	inputs  []input                      // by table
	writers []map[*record.Schema]*writer // by table
}

// An input is a table's versions, with the one in use first, and the type that a layout gives its rows.
type input struct {
	versions []*record.Schema
	rows     *avrowire.Type
}

// A writer either converts a row whole, or makes it slot by slot. With neither, it copies it.
type writer struct {
	whole avroconv.Converter
	slots []slot

	// changed has the places of a table's columns that the version in use has renamed, retyped or
	// dropped. A row with a value in one is old only if the table has not gone back to its schema.
	changed []int
}

// A slot is a field of the output: the nest with that number, or else one of the row's.
type slot struct {
	avroconv.Source
	nest     int
	nullable bool // for a nest
}

func newLayout(tables []*table, inputs []input) (l *layout, err error) {
	l = &layout{inputs: inputs, writers: make([]map[*record.Schema]*writer, len(tables))}
	if l.root, err = l.derive(tables[0]); err != nil {
		return nil, err
	}
	if l.text, err = l.root.Text(); err != nil {
		return nil, fmt.Errorf("the inputs' schemas give no valid one for the output: %w; leave the field out with `fields`", err)
	}
	return l, nil
}

// derive returns the type of a table's rows in the output.
func (l *layout) derive(t *table) (*avrowire.Type, error) {
	in := l.inputs[t.index]
	out := in.rows
	if len(t.nests) > 0 || len(t.fields) > 0 {
		if out.Kind != avrowire.Record {
			return nil, fmt.Errorf("the rows of topic %q are of type %v, and only a record has fields to keep or to fill", t.topic.Name, out)
		}
		out = out.Only(t.fields) // a copy, so a type that contains itself is whole there
	}
	filled := map[int]int{}
	for i, n := range t.nests {
		item, err := l.derive(n.table)
		if err != nil {
			return nil, err
		}
		at, err := n.place(out, item, t.topic)
		if err != nil {
			return nil, err
		}
		filled[at] = i
	}

	l.writers[t.index] = map[*record.Schema]*writer{}
	for _, version := range in.versions {
		w := newWriter(version.Type, in.rows, out, filled)
		if version.OfTable {
			w.changed = changedColumns(version.Type, in.versions[0].Type)
		}
		l.writers[t.index][version] = w
	}
	return out, nil
}

var avroName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// place gives a record the nest's field, and returns its number. Where the owner declares
// the field, its items keep their name, so that the owner's schema can read the output.
func (n *nest) place(out, item *avrowire.Type, owner *record.Topic) (at int, err error) {
	as := n.spec.As
	if !avroName.MatchString(as.Text) {
		return 0, as.At.Errorf("Avro does not allow %q as a field's name; use letters, digits and _", as.Text)
	}
	var declared *avrowire.Type
	if i := owner.Type.Index(as.Text); i >= 0 {
		declared = n.itemOf(owner.Type.Fields[i].Type)
	}
	if declared != nil && declared.Kind == avrowire.Record && item.Kind == avrowire.Record {
		item = item.Only(nil)
		item.Name, item.Aliases = declared.Name, declared.Aliases
	}

	at = out.Index(as.Text)
	if at >= 0 && out.Fields[at].Name != as.Text && n.itemOf(out.Fields[at].Type) == nil && !n.spec.ReplacesForeignKey() {
		// The field has given the name up.
		out.Fields[at].Aliases = slices.DeleteFunc(slices.Clone(out.Fields[at].Aliases), func(alias string) bool { return alias == as.Text })
		at = -1
	}
	if at < 0 {
		at, out.Fields = len(out.Fields), append(out.Fields, avrowire.Field{Name: as.Text})
	} else if n.itemOf(out.Fields[at].Type) == nil && !n.spec.ReplacesForeignKey() {
		return 0, as.At.Errorf("the rows of topic %q have a field %q of type %v, which would be lost; choose another name, or leave it out with `fields`",
			owner.Name, as.Text, out.Fields[at].Type)
	}
	f := &out.Fields[at]
	nullable := n.spec.Lookup || f.Type != nil && f.Type.Kind == avrowire.Union
	f.Type, f.HasDefault = item, true
	if !n.spec.Lookup {
		f.Type, f.Default = &avrowire.Type{Kind: avrowire.Array, Item: item}, []any{}
	}
	if nullable {
		f.Type, f.Default = avrowire.Nullable(f.Type), nil
	}
	if n.spec.Lookup && item.Kind == avrowire.Union {
		return 0, as.At.Errorf("the rows of topic %q are of type %v, and a lookup cannot embed a union", n.topic.Name, item)
	}
	return at, nil
}

// itemOf returns the type of the rows in a field that could hold the nest, and otherwise nil.
func (n *nest) itemOf(field *avrowire.Type) *avrowire.Type {
	if n.spec.Lookup {
		return field.Option(avrowire.Record)
	}
	list := field.Option(avrowire.Array)
	if list == nil {
		return nil
	} else if item := list.Item.Option(avrowire.Record); item != nil {
		return item
	}
	return list.Item
}

// newWriter is given the type of all the rows' fields, and what the output makes of that.
func newWriter(from, rows, out *avrowire.Type, filled map[int]int) *writer {
	switch {
	case len(filled) == 0 && avroconv.SameBytes(from, out):
		return &writer{}
	case out == rows:
		return &writer{whole: avroconv.Convert(from, out)}
	}
	w, sources := &writer{slots: make([]slot, len(out.Fields))}, avroconv.Sources(from, rows)
	for i, f := range out.Fields {
		if nest, ok := filled[i]; ok {
			w.slots[i] = slot{nest: nest, nullable: f.Type.Kind == avrowire.Union}
		} else {
			w.slots[i] = slot{nest: -1, Source: sources[rows.Index(f.Name)]}
		}
	}
	return w
}

func changedColumns(old, current *avrowire.Type) (changed []int) {
	for i, j := range old.Places(current) {
		if j < 0 || old.Fields[i].Name != current.Fields[j].Name || !avroconv.SameType(&old.Fields[i], &current.Fields[j]) {
			changed = append(changed, i)
		}
	}
	return changed
}

// errOutdated says that a row has a schema that the layout lacks, or that is in use again.
var errOutdated = errors.New("the layout is out of date")

// A misfitError is about a table's row with a value that the layout's type cannot hold.
type misfitError struct {
	table  *table
	schema *record.Schema
}

func (e misfitError) Error() string {
	return fmt.Sprintf("topic %q has a row of schema id %d that no one type holds together with the newer rows; leave the field that has changed out with `fields`, or write the row again",
		e.table.topic.Name, e.schema.ID)
}

// The indexes of the branches of an avrowire.Nullable, as Avro writes them.
const (
	absent  = 0
	present = 2
)

func (l *layout) append(dst []byte, t *table, n *node) (_ []byte, err error) {
	w := l.writers[t.index][n.Schema]
	if w == nil {
		return dst, errOutdated
	}
	if w.changed != nil {
		if err := l.checkOld(t, n, w.changed); err != nil {
			return dst, err
		}
	}
	fits := true
	switch {
	case w.whole != nil:
		dst, _, fits = w.whole(dst, n.Body)
	case w.slots == nil:
		dst = append(dst, n.Body...)
	default:
		fields, _ := n.Schema.Split(make([][]byte, 0, 16), n.Body)
		for i := 0; i < len(w.slots) && fits && err == nil; i++ {
			if s := &w.slots[i]; s.nest < 0 {
				dst, fits = s.Append(dst, fields)
			} else {
				dst, err = l.appendPart(dst, t.nests[s.nest], n.parts[s.nest], s.nullable)
			}
		}
	}
	if !fits {
		return dst, misfitError{t, n.Schema}
	}
	return dst, err
}

// checkOld returns errOutdated if a row that the layout takes for an old one may not be.
func (l *layout) checkOld(t *table, n *node, changed []int) error {
	hasValue := slices.ContainsFunc(changed, func(i int) bool {
		held, _ := n.Schema.Fields[i].Type.Branch(n.Schema.Field(n.Body, i))
		return held.Kind != avrowire.Null
	})
	current := l.inputs[t.index].versions[0]
	if !hasValue || !current.OfTable {
		return nil
	}
	replaced, err := t.topic.Replaced(context.Background(), current) // a serde has no context
	if replaced {
		return errOutdated
	}
	return err
}

func (l *layout) appendPart(dst []byte, n *nest, part []node, nullable bool) (_ []byte, err error) {
	switch {
	case n.spec.Lookup && len(part) == 0:
		return append(dst, absent), nil
	case n.spec.Lookup:
		return l.append(append(dst, present), n.table, &part[0])
	case nullable:
		dst = append(dst, present)
	}
	part = n.sorted(part)
	if len(part) > 0 {
		dst = binary.AppendVarint(dst, int64(len(part)))
	}
	for i := 0; i < len(part) && err == nil; i++ {
		dst, err = l.append(dst, n.table, &part[i])
	}
	return append(dst, 0), err
}
