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
	return a.Kind == b.Kind && a.Name == "" && a.Logical == b.Logical && a.Precision == b.Precision && a.Scale == b.Scale && aSQL == bSQL &&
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
