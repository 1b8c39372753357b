package pgavro

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// A Layout finds the fields in the records of a schema that a [Codec] has made.
type Layout struct {
	Fields []struct {
		Name string
		Type fieldType
	}
}

// A fieldType holds all that says what a field's bytes mean.
type fieldType struct {
	Type, LogicalType, SQLType string
	Precision, Scale           int
	Items                      *fieldType
	nullable                   bool
}

func (t *fieldType) UnmarshalJSON(text []byte) error {
	type object fieldType // without this method
	switch text[0] {
	case '"':
		return json.Unmarshal(text, &t.Type)
	case '{':
		return json.Unmarshal(text, (*object)(t))
	}
	var union []fieldType
	err := json.Unmarshal(text, &union)
	if err != nil || len(union) != 2 || union[0].Type != "null" {
		return fmt.Errorf("%s is not a union of null and one type", text)
	}
	*t = union[1]
	t.nullable = true
	return nil
}

func (t fieldType) equal(u fieldType) bool {
	if t.Items != nil && u.Items != nil && t.Items.equal(*u.Items) {
		t.Items, u.Items = nil, nil
	}
	return t == u
}

// ParseLayout reads a schema, also as a registry has respelled it.
func ParseLayout(schema string) (*Layout, error) {
	l := &Layout{}
	return l, json.Unmarshal([]byte(schema), l)
}

// Find returns the index of the field that has the name and the type of another layout's field i, or -1.
func (l *Layout) Find(other *Layout, i int) int {
	for at, f := range l.Fields {
		if f.Name == other.Fields[i].Name && f.Type.equal(other.Fields[i].Type) {
			return at
		}
	}
	return -1
}

var errMisfit = errors.New("the record does not fit its schema")

// Split returns the bytes of each field of a record.
func (l *Layout) Split(record []byte) ([][]byte, error) {
	fields := make([][]byte, len(l.Fields))
	for i := range l.Fields {
		rest, ok := l.Fields[i].Type.skip(record)
		if !ok {
			return nil, errMisfit
		}
		fields[i], record = slices.Clip(record[:len(record)-len(rest)]), rest
	}
	if len(record) > 0 {
		return nil, errMisfit
	}
	return fields, nil
}

func (t *fieldType) skip(b []byte) (rest []byte, ok bool) {
	if t.nullable {
		if len(b) == 0 || b[0] != present {
			return skipBytes(b, 1)
		}
		b = b[1:]
	}
	switch t.Type {
	case "boolean":
		return skipBytes(b, 1)
	case "float":
		return skipBytes(b, 4)
	case "double":
		return skipBytes(b, 8)
	case "int", "long":
		_, rest, ok = cutLong(b)
		return rest, ok
	case "string", "bytes":
		size, rest, ok := cutLong(b)
		if !ok {
			return nil, false
		}
		return skipBytes(rest, size)
	case "array":
		return t.skipItems(b)
	}
	return nil, false
}

func (t *fieldType) skipItems(b []byte) (rest []byte, ok bool) {
	for {
		var count int64
		count, b, ok = cutLong(b)
		if !ok || count < 0 || t.Items == nil {
			return nil, false
		}
		if count == 0 {
			return b, true
		}
		for range count {
			b, ok = t.Items.skip(b)
			if !ok {
				return nil, false
			}
		}
	}
}

func cutLong(b []byte) (n int64, rest []byte, ok bool) {
	n, size := binary.Varint(b)
	return n, b[max(size, 0):], size > 0
}

func skipBytes(b []byte, n int64) (rest []byte, ok bool) {
	if n < 0 || n > int64(len(b)) {
		return nil, false
	}
	return b[n:], true
}
