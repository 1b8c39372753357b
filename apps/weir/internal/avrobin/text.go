package avrobin

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/avro"
)

// Parse reads a schema, after those that it refers to.
func Parse(text string, referenced ...string) (*Type, error) {
	var cache avro.SchemaCache
	var root *Type
	named := map[string]*Type{}
	for _, text := range append(slices.Clip(referenced), text) {
		// Registries hold names and defaults that the specification forbids.
		parsed, err := cache.Parse(text, avro.WithLaxNames(nil))
		if err != nil {
			parsed, err = cache.Parse(withoutDefaults(text), avro.WithLaxNames(nil))
		}
		if err == nil {
			root, err = build(parsed.Root(), "", named)
		}
		if err != nil {
			return nil, fmt.Errorf("the schema is not valid Avro: %.300s", strings.TrimPrefix(err.Error(), "avro: "))
		}
	}
	return root, nil
}

// withoutDefaults gives text that is not JSON back as it is, for the parser to describe.
func withoutDefaults(text string) string {
	var tree any
	var strip func(any)
	strip = func(node any) {
		switch node := node.(type) {
		case map[string]any:
			delete(node, "default")
			strip(slices.Collect(maps.Values(node)))
		case []any:
			for _, child := range node {
				strip(child)
			}
		}
	}
	if json.Unmarshal([]byte(text), &tree) != nil {
		return text
	}
	strip(tree)
	stripped, _ := json.Marshal(tree) // it has just been read from JSON
	return string(stripped)
}

func build(n *avro.SchemaNode, namespace string, named map[string]*Type) (t *Type, err error) {
	kind := slices.Index(kindNames, strings.Replace(n.Type, "error", "record", 1))
	isNamed := slices.Contains([]Kind{Fixed, Enum, Record}, Kind(kind))
	if kind < 0 || isNamed && n.Name == "" || Kind(kind) == Array && n.Items == nil || Kind(kind) == Map && n.Values == nil {
		for _, name := range []string{namespace + "." + n.Type, n.Type} {
			if named[name] != nil {
				return named[name], nil
			}
		}
		return nil, fmt.Errorf("it uses the type %q before defining it", n.Type)
	}

	t = &Type{Kind: Kind(kind), Aliases: n.Aliases, Symbols: n.Symbols, Size: n.Size, doc: n.Doc, enumDefault: n.EnumDefault, props: n.Props}
	if n.OkLogicalType() {
		t.Logical, t.Precision, t.Scale = n.LogicalType, n.Precision, n.Scale
	}
	if isNamed {
		t.Name = n.Name
		if n.Namespace != "" && !strings.Contains(n.Name, ".") {
			t.Name = n.Namespace + "." + n.Name
		}
		named[t.Name], namespace = t, t.Name[:max(strings.LastIndexByte(t.Name, '.'), 0)]
	}
	child := func(n *avro.SchemaNode) (child *Type) {
		if err == nil {
			child, err = build(n, namespace, named)
		}
		return child
	}
	switch t.Kind {
	case Array:
		t.Item = child(n.Items)
	case Map:
		t.Item = child(n.Values)
	case Union:
		for i := range n.Branches {
			t.Branches = append(t.Branches, child(&n.Branches[i]))
		}
	case Record:
		for _, f := range n.Fields {
			t.Fields = append(t.Fields, Field{f.Name, f.Aliases, child(&f.Type), f.Default, f.HasDefault, f.Doc, f.Props})
		}
	default:
	}
	return t, err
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
		Type: t.Kind.String(), LogicalType: t.Logical, Precision: t.Precision, Scale: t.Scale, Doc: t.doc, Props: t.props,
		Symbols: t.Symbols, Size: t.Size, EnumDefault: t.enumDefault, HasEnumDefault: t.enumDefault != "",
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
				Name: f.Name, Aliases: f.Aliases, Type: f.Type.node(defined, taken), Default: f.Default, HasDefault: f.HasDefault, Doc: f.doc, Props: f.props,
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
