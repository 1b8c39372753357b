package avrowire

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/avro"
)

// Parse reads a schema as a registry may hold it, after those that it refers to.
func Parse(text string, referenced ...string) (*Type, error) {
	parsed, err := ParseLax(text, referenced...)
	if err != nil {
		return nil, fmt.Errorf("the schema is not valid Avro: %.300s", strings.TrimPrefix(err.Error(), "avro: "))
	}
	return TypeOf(parsed)
}

// ParseLax is the first half of [Parse]. Registries hold names and defaults that the
// specification forbids. Neither changes how a writer's bytes are read, so it takes both.
func ParseLax(text string, referenced ...string) (parsed *avro.Schema, err error) {
	var names avro.SchemaCache // one for each call, because two versions of a schema define the same names
	for _, text := range append(slices.Clip(referenced), text) {
		if parsed, err = names.Parse(text, avro.WithLaxNames(nil)); err != nil {
			parsed, err = names.Parse(withoutDefaults(text), avro.WithLaxNames(nil))
		}
		if err != nil {
			return nil, err
		}
	}
	return parsed, nil
}

// withoutDefaults gives text that is not JSON back as it is, for the Avro parser to describe.
func withoutDefaults(text string) string {
	var tree any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&tree) != nil {
		return text
	}
	for pending := []any{tree}; len(pending) > 0; pending = pending[1:] {
		switch node := pending[0].(type) {
		case []any:
			pending = append(pending, node...)
		case map[string]any:
			delete(node, "default")
			for _, child := range node {
				pending = append(pending, child)
			}
		}
	}
	stripped, _ := json.Marshal(tree) // it has just been read from JSON
	return string(stripped)
}

// TypeOf is the second half of [Parse]: it turns a schema's names into pointers.
func TypeOf(parsed *avro.Schema) (root *Type, _ error) {
	l := linker{named: map[string]*Type{}}
	l.build(&root, parsed.Root(), "")
	for _, ref := range l.references {
		*ref.slot = l.named[ref.namespace+"."+ref.name]
		if *ref.slot == nil || strings.Contains(ref.name, ".") {
			*ref.slot = l.named[ref.name]
		}
		if *ref.slot == nil {
			return nil, fmt.Errorf("the schema uses the type %q and does not define it; add the definition", ref.name)
		}
	}
	return root, nil
}

// A linker builds types. It leaves references to be filled in last, as a name may be used before it is defined.
type linker struct {
	named      map[string]*Type
	references []reference
}

type reference struct {
	slot            **Type
	name, namespace string
}

func (l *linker) build(slot **Type, n *avro.SchemaNode, namespace string) {
	kind, ok := kindOf(n)
	if !ok {
		l.references = append(l.references, reference{slot, n.Type, namespace})
		return
	}
	t := &Type{Kind: kind, Aliases: n.Aliases, Symbols: n.Symbols, Size: n.Size, EnumDefault: n.EnumDefault, Props: n.Props, doc: n.Doc}
	*slot = t
	if n.OkLogicalType() {
		t.Logical, t.Precision, t.Scale = n.LogicalType, n.Precision, n.Scale
	}
	if kind == Fixed || kind == Enum || kind == Record {
		t.Name = n.Name
		if n.Namespace != "" && !strings.Contains(n.Name, ".") {
			t.Name = n.Namespace + "." + n.Name
		}
		l.named[t.Name], namespace = t, t.Name[:max(strings.LastIndexByte(t.Name, '.'), 0)]
	}
	switch kind {
	case Array:
		l.build(&t.Item, n.Items, namespace)
	case Map:
		l.build(&t.Item, n.Values, namespace)
	case Union:
		t.Branches = make([]*Type, len(n.Branches))
		for i := range n.Branches {
			l.build(&t.Branches[i], &n.Branches[i], namespace)
		}
	case Record:
		t.Fields = make([]Field, len(n.Fields))
		for i, f := range n.Fields {
			t.Fields[i] = Field{Name: f.Name, Aliases: f.Aliases, Default: f.Default, HasDefault: f.HasDefault, Props: f.Props, doc: f.Doc}
			l.build(&t.Fields[i].Type, &f.Type, namespace)
		}
	default:
	}
}

// kindOf reports false for a reference. Avro lets a record be named "map", so the word alone does not tell.
func kindOf(n *avro.SchemaNode) (Kind, bool) {
	switch n.Type {
	case "error":
		return Record, n.Name != ""
	case "array":
		return Array, n.Items != nil
	case "map":
		return Map, n.Values != nil
	case "union":
		return Union, n.Branches != nil
	}
	i := slices.Index(kindNames, n.Type)
	return Kind(i), i >= 0 && (n.Name != "" || Kind(i) < Fixed)
}
