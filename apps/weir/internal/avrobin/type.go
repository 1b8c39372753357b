// Package avrobin works on Avro's binary encoding without decoding it. A value that only
// passes through keeps its bytes, so it is exact whatever its logical type, and costs a copy.
package avrobin

import (
	"cmp"
	"slices"
	"strings"
)

// A Kind is one of Avro's types.
type Kind uint8

// The kinds.
const (
	Null Kind = iota
	Boolean
	Int
	Long
	Float
	Double
	Bytes
	String
	Fixed
	Enum
	Array
	Map
	Union
	Record
)

var kindNames = []string{"null", "boolean", "int", "long", "float", "double", "bytes", "string", "fixed", "enum", "array", "map", "union", "record"}

func (k Kind) String() string { return kindNames[k] }

// A Type is a schema whose references are pointers, so it may have cycles. It does not
// change once it is made.
type Type struct {
	Kind             Kind
	Logical          string // only if it is valid
	Precision, Scale int

	Name    string // in full, of a record, an enum or a fixed
	Aliases []string

	Fields   []Field
	Item     *Type // of an array or a map
	Branches []*Type
	Symbols  []string
	Size     int

	// These only pass through to [Type.Text].
	doc, enumDefault string
	props            map[string]any
}

// A Field is one of a record's.
type Field struct {
	Name    string
	Aliases []string
	Type    *Type

	// Default is as twmb/avro gives it.
	Default    any
	HasDefault bool

	doc   string
	props map[string]any
}

// Is reports whether a field has a name, or had it before.
func (f *Field) Is(name string) bool { return f.Name == name || slices.Contains(f.Aliases, name) }

// Index returns the place of a record's field, or -1. Names go before aliases.
func (t *Type) Index(name string) int {
	for i := range t.Fields {
		if t.Fields[i].Name == name {
			return i
		}
	}
	return slices.IndexFunc(t.Fields, func(f Field) bool { return f.Is(name) })
}

// Former returns the place in a record of what is a field of another version of it, or -1.
func (t *Type) Former(f *Field) int {
	i := t.Index(f.Name)
	if i < 0 {
		i = slices.IndexFunc(t.Fields, func(old Field) bool { return f.Is(old.Name) })
	}
	return i
}

// FieldNames lists a record's.
func (t *Type) FieldNames() (names []string) {
	for _, f := range t.Fields {
		names = append(names, f.Name)
	}
	return names
}

// Only returns a copy of a record, whose fields may be changed, with those of some names.
// Given no names, it has them all.
func (t *Type) Only(names []string) *Type {
	cut := *t
	cut.Fields = slices.DeleteFunc(slices.Clone(t.Fields), func(f Field) bool { return len(names) > 0 && !slices.ContainsFunc(names, f.Is) })
	return &cut
}

// Options returns a union's branches, and any other type alone.
func (t *Type) Options() []*Type {
	if t.Kind == Union {
		return t.Branches
	}
	return []*Type{t}
}

// Option returns the first of the [Type.Options] that is of a kind, or nil.
func (t *Type) Option(kind Kind) *Type {
	for _, option := range t.Options() {
		if option.Kind == kind {
			return option
		}
	}
	return nil
}

// Nullable returns a union of null and then the type's other options.
func Nullable(t *Type) *Type {
	others := slices.DeleteFunc(slices.Clone(t.Options()), func(option *Type) bool { return option.Kind == Null })
	return &Type{Kind: Union, Branches: append([]*Type{{Kind: Null}}, others...)}
}

// String is for messages.
func (t *Type) String() string {
	if t.Kind != Union {
		return cmp.Or(t.Logical, t.Kind.String())
	}
	var names []string
	for _, branch := range t.Branches {
		names = append(names, branch.String())
	}
	return strings.Join(names, " or ")
}
