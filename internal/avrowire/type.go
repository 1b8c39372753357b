package avrowire

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/avro"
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

	EnumDefault string
	Props       map[string]any // attributes that Avro does not define

	doc string
}

// MapKey is the type of a map's keys.
var MapKey = &Type{Kind: String}

// A Field is one of a record's.
type Field struct {
	Name    string
	Aliases []string
	Type    *Type

	// Default is as twmb/avro gives it.
	Default    any
	HasDefault bool

	Props map[string]any // attributes that Avro does not define

	doc string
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

// IndexOf returns the place in a record of a field of another version of it, or -1.
func (t *Type) IndexOf(f *Field) int {
	i := t.Index(f.Name)
	if i < 0 {
		i = slices.IndexFunc(t.Fields, func(old Field) bool { return f.Is(old.Name) })
	}
	return i
}

// Places returns, for each of a record's fields, its place in another version of the record, or -1.
// No two have the same: a name that one field has given up may have gone to another.
func (t *Type) Places(in *Type) []int {
	places := slices.Repeat([]int{-1}, len(t.Fields))
	taken := make([]bool, len(in.Fields))
	for _, same := range []func(own, other *Field) bool{
		func(own, other *Field) bool { return own.Name == other.Name },
		func(own, other *Field) bool { return own.Is(other.Name) },
		func(own, other *Field) bool { return other.Is(own.Name) },
	} {
		for i := range t.Fields {
			for j := 0; j < len(in.Fields) && places[i] < 0; j++ {
				if !taken[j] && same(&t.Fields[i], &in.Fields[j]) {
					places[i], taken[j] = j, true
				}
			}
		}
	}
	return places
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

// Contains reports whether the type, or any type within it, matches.
func (t *Type) Contains(match func(*Type) bool) bool {
	seen := map[*Type]bool{}
	var visit func(*Type) bool
	visit = func(t *Type) bool {
		if t == nil || seen[t] {
			return false
		}
		seen[t] = true
		return match(t) || visit(t.Item) || slices.ContainsFunc(t.Branches, visit) || slices.ContainsFunc(t.Fields, func(f Field) bool { return visit(f.Type) })
	}
	return visit(t)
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

// Text returns the schema, with all that it refers to. Of two types with one name, the
// later gets a number after it.
func (t *Type) Text() (string, error) {
	root := t.node(map[*Type]string{}, map[string]bool{})
	schema, err := root.Schema(avro.WithLaxNames(nil))
	if err != nil {
		return "", err
	}
	return schema.String(), nil
}

func (t *Type) node(defined map[*Type]string, taken map[string]bool) avro.SchemaNode {
	if name, ok := defined[t]; ok {
		return avro.SchemaNode{Type: name}
	}
	n := avro.SchemaNode{
		Type: t.Kind.String(), LogicalType: t.Logical, Precision: t.Precision, Scale: t.Scale, Doc: t.doc, Props: t.Props,
		Symbols: t.Symbols, Size: t.Size, EnumDefault: t.EnumDefault, HasEnumDefault: t.EnumDefault != "",
	}
	if name := t.Name; name != "" {
		for i := 2; taken[name]; i++ {
			name = t.Name + strconv.Itoa(i)
		}
		defined[t], taken[name] = name, true
		dot := strings.LastIndexByte(name, '.')
		n.Namespace, n.Name = name[:max(dot, 0)], name[dot+1:]
		if name == t.Name {
			n.Aliases = t.Aliases
		}
	}
	switch t.Kind {
	case Array:
		n.Items = new(t.Item.node(defined, taken))
	case Map:
		n.Values = new(t.Item.node(defined, taken))
	case Union:
		n.Branches = []avro.SchemaNode{}
		for _, branch := range t.Branches {
			n.Branches = append(n.Branches, branch.node(defined, taken))
		}
	case Record:
		for _, f := range t.Fields {
			n.Fields = append(n.Fields, avro.SchemaField{
				Name: f.Name, Aliases: f.Aliases, Type: f.Type.node(defined, taken), Default: f.Default, HasDefault: f.HasDefault, Doc: f.doc, Props: f.Props,
			})
		}
	default:
	}
	return n
}

// DefaultBytes returns the encoding of a field's default.
func (f *Field) DefaultBytes() ([]byte, error) {
	holder := &Type{Kind: Record, Name: "weir.Default", Fields: []Field{*f}}
	root := holder.node(map[*Type]string{}, map[string]bool{})
	schema, err := root.Schema(avro.WithLaxNames(nil))
	if err != nil {
		return nil, err
	}
	return schema.Encode(map[string]any{})
}
