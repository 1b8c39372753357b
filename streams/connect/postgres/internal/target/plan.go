package target

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

// A plan is how the rows of one layout go into the table, as it is now.
type plan struct {
	// unfit is why none of them can.
	unfit error

	// missing are the fields that have no column yet. A plan that has any is good for nothing else.
	missing []rows.Column

	key, rest []binding // the key is in the table's order

	// twin is the value's field for the column that a bare key goes to, or nil.
	twin *binding
}

var errNoKey = errors.New("it has no key, which a row needs to be replaced or deleted by; write the topic with keys")

// plan's error is the table's fault, and would stop any layout.
func (t *Table) plan(layout *rows.Layout) (*plan, error) {
	if layout.Keys == 0 {
		return &plan{unfit: errNoKey}, nil
	}
	fields := slices.Clone(layout.Columns)
	for _, field := range fields {
		if err := checkColumnName(field.Name); err != nil {
			return &plan{unfit: err}, nil //nolint:nilerr // the layout's fault is part of its plan
		}
	}
	if t.shape.oid == 0 {
		return &plan{missing: fields}, nil
	}
	// A bare key has no name of its own, so a user's table may call it anything.
	if _, named := t.shape.columns[rows.KeyColumn]; layout.BareKey && !named && len(t.shape.keys) > 0 && len(t.shape.keys[0]) == 1 {
		fields[0].Name = t.shape.keys[0][0]
	}
	names := namesOf(fields[:layout.Keys])
	key := t.shape.key(names)
	switch {
	case len(t.shape.keys) == 0:
		return nil, fmt.Errorf("table %[1]s has no primary key or unique index that an upsert can use. Run:\n  ALTER TABLE %[1]s ADD PRIMARY KEY (%s)", t.name, quoteEach(names))
	case key == nil:
		return &plan{unfit: fmt.Errorf("its key is (%s), and that of table %s is (%s); write to another table, or add a unique index on the record's key",
			quoteEach(names), t.name, quoteEach(t.shape.keys[0]))}, nil
	}

	p := &plan{key: make([]binding, len(key))}
	for i, field := range fields {
		c, exists := t.shape.columns[field.Name]
		switch b, place := (binding{c, i, field.Type, c.digits()}), slices.Index(key, field.Name); {
		case !exists:
			p.missing = append(p.missing, field)
		case c.Generated && place < 0: // the table works it out
		case !c.holds(field.Type):
			return &plan{unfit: fmt.Errorf("field %q is %v, which column %s of type %s cannot hold exactly. Run, with a USING clause if it needs one:\n  ALTER TABLE %s ALTER COLUMN %[3]s TYPE %[6]s",
				field.Name, field.Type, quote(c.Name), c.Declared, t.name, declare(field.Type, place >= 0))}, nil
		case i < layout.Keys:
			p.key[place] = b
		case place >= 0:
			p.twin = &b
		default:
			p.rest = append(p.rest, b)
		}
	}
	return p, nil
}

func namesOf(fields []rows.Column) (names []string) {
	for _, field := range fields {
		names = append(names, field.Name)
	}
	return names
}

func columnsOf(bindings []binding) (names []string) {
	for _, b := range bindings {
		names = append(names, b.Name)
	}
	return names
}

// appendKey appends what identifies a row, whatever its layout.
func (p *plan) appendKey(dst []byte, row *rows.Row) (_ []byte, err error) {
	if p.unfit != nil {
		return nil, p.unfit
	}
	for i := range p.key {
		b, start := &p.key[i], len(dst)
		v := &row.Values[b.field]
		if v.Null {
			return nil, fmt.Errorf("field %q of its key is null, which identifies no row; write the topic with whole keys", b.Name)
		}
		if dst, err = b.appendValue(dst, v); err != nil {
			return nil, err
		}
		if p.twin != nil {
			if v := &row.Values[p.twin.field]; !v.Null && !bytes.Equal(dst[start:], p.twin.from.AppendText(nil, v)) {
				return nil, fmt.Errorf("its key differs from its field %q, which is the table's key; make them equal, or key the table by a column %s", b.Name, rows.KeyColumn)
			}
		}
		dst = binary.BigEndian.AppendUint32(dst, uint32(len(dst)-start))
	}
	return dst, nil
}

// selection gives a row for each element of the parameters, which are an array for each
// binding. So a statement's size and number of parameters do not grow with the batch.
func selection(bindings []binding) string {
	terms := make([]string, len(bindings))
	for i, b := range bindings {
		terms[i] = fmt.Sprintf("unnest($%d::text[])::%s", i+1, b.Cast)
	}
	return "SELECT " + strings.Join(terms, ", ")
}

func (p *plan) deletion(table Name) (string, []binding) {
	return fmt.Sprintf("DELETE FROM %s WHERE (%s) IN (%s)", table, quoteEach(columnsOf(p.key)), selection(p.key)), p.key
}

func (p *plan) insertion(table Name) (string, []binding) {
	all := slices.Concat(p.key, p.rest)
	// Without the alias, a table named "excluded" would be ambiguous in an upsert.
	return fmt.Sprintf("INSERT INTO %s AS target (%s) OVERRIDING SYSTEM VALUE %s", table, quoteEach(columnsOf(all)), selection(all)), all
}

// onConflict makes an upsert of an insertion. It also resets the columns in replaced
// that the layout lacks, since a record is the whole of its row.
func (p *plan) onConflict(replaced []string) string {
	key := columnsOf(p.key)
	var sets []string
	for _, name := range replaced {
		if !slices.Contains(key, name) {
			sets = append(sets, fmt.Sprintf("%[1]s = excluded.%[1]s", quote(name)))
		}
	}
	action := "NOTHING"
	if len(sets) > 0 {
		action = "UPDATE SET " + strings.Join(sets, ", ")
	}
	return fmt.Sprintf(" ON CONFLICT (%s) DO %s", quoteEach(key), action)
}
