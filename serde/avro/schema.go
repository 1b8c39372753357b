package avro

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	tavro "github.com/twmb/avro"
)

// A schema is a parsed Avro schema, with its types in a form that can be walked.
type schema struct {
	parsed *tavro.Schema
	root   *node
	kinds  []kind // every kind that occurs in it
}

// A node is one type of a schema. Names are resolved, so the nodes of a
// recursive schema form a cycle.
type node struct {
	kind     kind
	logical  string
	fullName string   // of a named type
	names    []string // its name and aliases, without namespaces
	size     int      // a fixed's bytes, or the number of an enum's symbols
	symbols  []string // of an enum
	fallback string   // an enum's default symbol
	item     *node    // of an array or a map
	branches []*node  // of a union
	fields   []field  // of a record

	precision, scale int // of a decimal
}

// describe names a type for a message.
func (n *node) describe() string {
	for name, k := range kindByName {
		if k == n.kind && n.names == nil {
			return name
		}
	}
	return n.fullName
}

type field struct {
	names []string // the name, then the aliases
	*node
	declared *tavro.SchemaField
}

// encodeDefault has the library write a record of only this field, from no value.
func (f field) encodeDefault() ([]byte, error) {
	if !f.declared.HasDefault {
		return nil, errors.New("the writer lacks it, and it has no default")
	}
	own, err := f.declared.Type.Schema() // which defines all the names that it uses
	if err != nil {
		return nil, errors.New(cause(err))
	}
	alone := tavro.SchemaField{Name: "value", Type: *own.Root(), Default: f.declared.Default, HasDefault: true}
	holder, err := (&tavro.SchemaNode{Type: "record", Name: "weirHolder", Fields: []tavro.SchemaField{alone}}).Schema()
	var encoded []byte
	if err == nil {
		encoded, err = holder.Encode(map[string]any{})
	}
	if err != nil {
		return nil, errors.New(cause(err))
	}
	return encoded, nil
}

type kind uint8

const (
	kindNull kind = iota
	kindBoolean
	kindInt
	kindLong
	kindFloat
	kindDouble
	kindBytes
	kindString
	kindFixed
	kindEnum
	kindArray
	kindMap
	kindUnion
	kindRecord
)

var kindByName = map[string]kind{
	"null": kindNull, "boolean": kindBoolean, "int": kindInt, "long": kindLong,
	"float": kindFloat, "double": kindDouble, "bytes": kindBytes, "string": kindString,
	"fixed": kindFixed, "enum": kindEnum, "array": kindArray, "map": kindMap,
	"union": kindUnion, "record": kindRecord, "error": kindRecord,
}

func newSchema(parsed *tavro.Schema) (*schema, error) {
	l := linker{named: make(map[string]*node)}
	root := l.build(parsed.Root(), "")
	for _, ref := range l.references {
		target := l.named[ref.namespace+"."+ref.name]
		if target == nil || strings.Contains(ref.name, ".") {
			target = l.named[ref.name]
		}
		if target == nil {
			return nil, fmt.Errorf("the schema uses the type %q and does not define it; add the definition", ref.name)
		}
		*ref.node = *target
	}
	return &schema{parsed: parsed, root: root, kinds: l.kinds}, nil
}

func (s *schema) has(kinds ...kind) bool {
	return slices.ContainsFunc(kinds, func(k kind) bool { return slices.Contains(s.kinds, k) })
}

// A linker builds nodes. It leaves references to be filled in last, as a name
// may be used before its definition is complete.
type linker struct {
	named      map[string]*node
	references []reference
	kinds      []kind
}

type reference struct {
	node            *node
	name, namespace string
}

func (l *linker) build(from *tavro.SchemaNode, namespace string) *node {
	k, ok := kindOf(from)
	n := &node{kind: k}
	if !ok {
		l.references = append(l.references, reference{n, from.Type, namespace})
		return n
	}
	if !slices.Contains(l.kinds, k) {
		l.kinds = append(l.kinds, k)
	}
	if from.OkLogicalType() {
		n.logical, n.precision, n.scale = from.LogicalType, from.Precision, from.Scale
	}
	switch k {
	case kindFixed:
		l.define(n, from)
		n.size = from.Size
	case kindEnum:
		l.define(n, from)
		n.size, n.symbols, n.fallback = len(from.Symbols), from.Symbols, from.EnumDefault
	case kindArray:
		n.item = l.build(from.Items, namespace)
	case kindMap:
		n.item = l.build(from.Values, namespace)
	case kindUnion:
		for i := range from.Branches {
			n.branches = append(n.branches, l.build(&from.Branches[i], namespace))
		}
	case kindRecord:
		namespace = l.define(n, from)
		for i := range from.Fields {
			f := &from.Fields[i]
			n.fields = append(n.fields, field{append([]string{f.Name}, f.Aliases...), l.build(&f.Type, namespace), f})
		}
	default:
	}
	return n
}

// kindOf reports false for a reference. Avro lets a record be named "map", so
// the type's name alone does not tell.
func kindOf(n *tavro.SchemaNode) (kind, bool) {
	k, ok := kindByName[n.Type]
	switch k {
	case kindFixed, kindEnum, kindRecord:
		ok = n.Name != ""
	case kindArray:
		ok = n.Items != nil
	case kindMap:
		ok = n.Values != nil
	case kindUnion:
		ok = n.Branches != nil
	default:
	}
	return k, ok
}

// define records a named type and returns its namespace.
func (l *linker) define(n *node, from *tavro.SchemaNode) string {
	full := fullName(from)
	l.named[full], n.fullName = n, full
	for _, name := range append([]string{full}, from.Aliases...) {
		n.names = append(n.names, name[strings.LastIndexByte(name, '.')+1:])
	}
	return full[:max(strings.LastIndexByte(full, '.'), 0)]
}

func fullName(n *tavro.SchemaNode) string {
	if n.Namespace == "" || strings.Contains(n.Name, ".") {
		return n.Name
	}
	return n.Namespace + "." + n.Name
}

// cause gives an Avro library's error as text, which keeps its types out of
// this package's API.
func cause(err error) string {
	return fmt.Sprintf("%.500s", strings.TrimPrefix(err.Error(), "avro: "))
}
