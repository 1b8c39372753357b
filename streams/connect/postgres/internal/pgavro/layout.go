package pgavro

import (
	"errors"
	"slices"

	"github.com/weirstreams/weir/internal/avrowire"
)

// A Layout finds the fields in the records of a schema that a [Codec] has made.
type Layout struct{ Fields []avrowire.Field }

// ParseLayout reads a schema, also as a registry has respelled it.
func ParseLayout(schema string) (*Layout, error) {
	t, err := avrowire.Parse(schema)
	if err != nil {
		return nil, err
	}
	if t.Kind != avrowire.Record || t.Contains(func(part *avrowire.Type) bool {
		return part.Kind == avrowire.Union && (len(part.Branches) != 2 || part.Branches[0].Kind != avrowire.Null)
	}) {
		return nil, errors.New("it is not a record whose unions are each of null and one type")
	}
	return &Layout{t.Fields}, nil
}

// Find returns the index of the field that has the name and the type of another layout's field i, or -1.
func (l *Layout) Find(other *Layout, i int) int {
	want := &other.Fields[i]
	return slices.IndexFunc(l.Fields, func(f avrowire.Field) bool { return f.Name == want.Name && sameType(f.Type, want.Type) })
}

// sameType compares all that says what the bytes of a column mean. No column has a named type.
func sameType(a, b *avrowire.Type) bool {
	aSQL, _ := a.Props["sqlType"].(string)
	bSQL, _ := b.Props["sqlType"].(string)
	return a.Kind == b.Kind && a.Name == "" && a.Logical == b.Logical && a.Scale == b.Scale && aSQL == bSQL &&
		(a.Item == nil || sameType(a.Item, b.Item)) && slices.EqualFunc(a.Branches, b.Branches, sameType)
}

// Split returns the bytes of each field of a record.
func (l *Layout) Split(record []byte) ([][]byte, error) {
	r, fields := avrowire.NewReader(record), make([][]byte, len(l.Fields))
	for i := range l.Fields {
		fields[i] = r.Skip(l.Fields[i].Type)
	}
	if err := r.End(); err != nil {
		return nil, err
	}
	return fields, nil
}

// A Conversion writes the records of one layout as those of another.
type Conversion struct {
	from, to *Layout
	sources  []int // for each field of to, its index in from, or -1
}

// ConversionTo returns the way from this layout to another. Fields match by name and type.
func (l *Layout) ConversionTo(to *Layout) *Conversion {
	c := &Conversion{from: l, to: to}
	for i := range to.Fields {
		c.sources = append(c.sources, l.Find(to, i))
	}
	return c
}

// Append appends the record that says the same in the other layout. There is none if
// it has a value in a field that the other lacks, or lacks one that cannot be null.
func (c *Conversion) Append(dst, record []byte) (_ []byte, ok bool) {
	fields, err := c.from.Split(record)
	if err != nil {
		return dst, false
	}
	for i, source := range c.sources {
		switch {
		case source >= 0:
			dst, fields[source] = append(dst, fields[source]...), nil
		case c.to.Fields[i].Type.Kind == avrowire.Union:
			dst = append(dst, absent)
		default:
			return dst, false
		}
	}
	for i, left := range fields {
		if left != nil && (c.from.Fields[i].Type.Kind != avrowire.Union || left[0] != absent) {
			return dst, false
		}
	}
	return dst, true
}
