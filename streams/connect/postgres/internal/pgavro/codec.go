package pgavro

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// A Column is one of a table's.
type Column struct {
	Name string
	Type Type

	// AsText makes it a string of PostgreSQL's text, whatever its type.
	AsText bool

	// Key says that it is part of the key, and so is never null.
	Key bool

	// Aliases are names that it had before, and that no other column has.
	Aliases []string
}

// Form returns the column's type in Avro.
func (c Column) Form() (string, error) {
	schema, _, err := c.Type.mapping(c.AsText)
	if err != nil {
		return "", &ColumnError{c.Name, err}
	}
	return schema, nil
}

// A Codec writes some columns of a row as one Avro record.
type Codec struct {
	Schema string
	fields []field
}

type field struct {
	Column
	index int
	write writer
}

// A writer appends the Avro for a value that is not null.
type writer func(dst, text []byte) ([]byte, error)

// A ColumnError names a column whose type or value has no exact form in Avro. As text it has one.
type ColumnError struct {
	Column string
	Err    error
}

func (e *ColumnError) Error() string { return fmt.Sprintf("column %q: %v", e.Column, e.Err) }
func (e *ColumnError) Unwrap() error { return e.Err }

// Value returns the codec for all columns. Those outside the key may be null and default
// to it, whatever their constraints, so that adding or dropping one is compatible both ways.
// The revision, unless it is 0, tells readers which of two schemas is the later.
func Value(topic string, revision int, columns []Column) (*Codec, error) {
	all := make([]int, len(columns))
	for i := range all {
		all[i] = i
	}
	return newCodec(topic, "Value", revision, columns, all)
}

// Key returns the codec for the columns at some indexes. Its integers are all longs,
// since a key's bytes must outlast a change of its column to bigint.
func Key(topic string, columns []Column, key []int) (*Codec, error) {
	widened := make([]Column, len(columns))
	for i, c := range columns {
		if c.Type.Integer() {
			c.Type.Name = "int8"
		}
		c.Aliases = nil
		widened[i] = c
	}
	return newCodec(topic, "Key", 0, widened, key)
}

type fieldSchema struct {
	Name    string          `json:"name"`
	Type    json.RawMessage `json:"type"`
	Default json.RawMessage `json:"default,omitempty"`
	Aliases []string        `json:"aliases,omitempty"`
	SQLName string          `json:"sqlName,omitempty"`
}

func newCodec(topic, name string, revision int, columns []Column, chosen []int) (*Codec, error) {
	codec := &Codec{}
	var fields []fieldSchema
	for _, i := range chosen {
		c := columns[i]
		schema, write, err := c.Type.mapping(c.AsText)
		if err != nil {
			return nil, &ColumnError{c.Name, err}
		}
		f := fieldSchema{Name: legalName(c.Name), Type: json.RawMessage(schema)}
		if f.Name != c.Name {
			f.SQLName = c.Name
			for taken(f.Name, columns, fields) {
				f.Name += "_"
			}
		}
		if !c.Key {
			f.Type, f.Default = json.RawMessage(`["null",`+schema+`]`), json.RawMessage("null")
		}
		fields, codec.fields = append(fields, f), append(codec.fields, field{c, i, write})
	}
	for i, f := range codec.fields {
		for _, former := range f.Aliases {
			alias := legalName(former)
			if !slices.ContainsFunc(fields, func(f fieldSchema) bool { return f.Name == alias || slices.Contains(f.Aliases, alias) }) {
				fields[i].Aliases = append(fields[i].Aliases, alias)
			}
		}
	}
	schema, err := json.Marshal(struct {
		Type      string        `json:"type"`
		Name      string        `json:"name"`
		Namespace string        `json:"namespace"`
		Fields    []fieldSchema `json:"fields"`
		Revision  int           `json:"sqlRevision,omitempty"`
	}{"record", name, "weir." + legalName(topic), fields, revision})
	codec.Schema = string(schema)
	return codec, err
}

// legalName spells out letters that Avro lacks, so that names in other scripts stay apart.
func legalName(name string) string {
	var legal strings.Builder
	for i, r := range name {
		switch {
		case '0' <= r && r <= '9' && i == 0:
			legal.WriteString("_" + string(r))
		case 'a' <= r && r <= 'z', 'A' <= r && r <= 'Z', '0' <= r && r <= '9':
			legal.WriteRune(r)
		case r < utf8.RuneSelf:
			legal.WriteByte('_')
		default:
			fmt.Fprintf(&legal, "_u%04x", r)
		}
	}
	return legal.String()
}

func taken(name string, columns []Column, fields []fieldSchema) bool {
	return slices.ContainsFunc(columns, func(c Column) bool { return c.Name == name }) ||
		slices.ContainsFunc(fields, func(f fieldSchema) bool { return f.Name == name })
}

// The branches of a union with null, as Avro writes their numbers.
const absent, present = 0, 2

// Append appends the record for a row, which has a text for each column, or nil for null.
func (c *Codec) Append(dst []byte, row [][]byte) ([]byte, error) { return c.AppendKept(dst, row, nil) }

// AppendKept is Append for a row with gaps. kept has the Avro for those, by column, as [Layout.Split] gives it.
func (c *Codec) AppendKept(dst []byte, row, kept [][]byte) (_ []byte, err error) {
	for i := range c.fields {
		f := &c.fields[i]
		text := row[f.index]
		switch {
		case text == nil && kept != nil && kept[f.index] != nil:
			dst = append(dst, kept[f.index]...)
			continue
		case text == nil && f.Key:
			return nil, fmt.Errorf("column %q is in the key and has no value", f.Name)
		case text == nil:
			dst = append(dst, absent)
			continue
		case !f.Key:
			dst = append(dst, present)
		}
		if dst, err = f.write(dst, text); err != nil {
			return nil, &ColumnError{f.Name, err}
		}
	}
	return dst, nil
}
