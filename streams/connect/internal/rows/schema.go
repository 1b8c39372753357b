package rows

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/avro"
)

const (
	// maxNodes bounds a walk over a type: a short schema that uses each of its records
	// twice stands for a tree of exponential size.
	maxNodes = 50_000

	// maxPrecision is the most that PostgreSQL lets a column declare.
	maxPrecision = 1000
)

// sqlTypes are the values of the attribute "sqlType" that are honoured, with the name for
// Type.SQL. Anyone who writes to a topic can set it, so any other is taken as plain text.
var sqlTypes = func() map[string]string {
	// A bare "bit" would be one bit long.
	types := map[string]string{"bit": "varbit", "bit varying": "varbit", "time with time zone": "timetz"}
	for name := range strings.FieldsSeq(`json jsonb numeric interval timetz inet cidr macaddr macaddr8 varbit xml
		tsvector tsquery pg_lsn point line lseg box path polygon circle
		int4range int8range numrange daterange tsrange tstzrange
		int4multirange int8multirange nummultirange datemultirange tsmultirange tstzmultirange`) {
		types[name] = name
	}
	return types
}()

var primitives = map[string]Type{
	"null":    {Kind: String, Nullable: true, wire: wireNull},
	"boolean": {Kind: Bool, wire: wireBool},
	"int":     {Kind: Int32, wire: wireInt},
	"long":    {Kind: Int64, wire: wireLong},
	"float":   {Kind: Float32, wire: wireFloat},
	"double":  {Kind: Float64, wire: wireDouble},
	"bytes":   {Kind: Bytes, wire: wireBytes},
	"string":  {Kind: String, wire: wireBytes},
}

var logicalTypes = map[string]struct {
	kind  Kind
	scale int
}{
	"uuid": {UUID, 0}, "date": {Date, 0}, "time-millis": {Time, 3}, "time-micros": {Time, 6},
	"timestamp-millis": {Timestamp, 3}, "timestamp-micros": {Timestamp, 6}, "timestamp-nanos": {Timestamp, 9},
	"local-timestamp-millis": {LocalTimestamp, 3}, "local-timestamp-micros": {LocalTimestamp, 6}, "local-timestamp-nanos": {LocalTimestamp, 9},
}

// Parse reads an Avro schema, after those that it refers to.
func Parse(text string, referenced ...string) (root *Type, err error) {
	var cache avro.SchemaCache
	names := namedTypes{}
	for _, text := range append(slices.Clip(referenced), text) {
		// Registries hold names and defaults that the specification forbids.
		parsed, err := cache.Parse(text, avro.WithLaxNames(nil))
		if err != nil {
			parsed, err = cache.Parse(withoutDefaults(text), avro.WithLaxNames(nil))
		}
		if err != nil {
			return nil, fmt.Errorf("it is not valid Avro: %.300s", strings.TrimPrefix(err.Error(), "avro: "))
		}
		if root, err = names.build(parsed.Root(), ""); err != nil {
			return nil, err
		}
	}
	return root, nil
}

// withoutDefaults drops what only a reader's schema needs. It returns a text that is not JSON as it is.
func withoutDefaults(text string) string {
	var tree any
	if json.Unmarshal([]byte(text), &tree) != nil {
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

// namedTypes holds types by their full names. A record has no nodes until it is complete.
type namedTypes map[string]*Type

func (names namedTypes) build(n *avro.SchemaNode, namespace string) (t *Type, err error) {
	// A record may be named "map", so the word alone does not tell a definition from a use.
	switch primitive, isPrimitive := primitives[n.Type]; {
	case isPrimitive:
		t, err = annotated(primitive, n)
	case n.Type == "fixed" && n.Name != "":
		t, err = annotated(Type{Kind: Bytes, wire: wireFixed, size: n.Size}, n)
		names[fullName(n)] = t
	case n.Type == "enum" && n.Name != "":
		t = &Type{Kind: Enum, wire: wireEnum}
		for _, symbol := range n.Symbols {
			t.symbols = append(t.symbols, []byte(symbol))
		}
		names[fullName(n)] = t
	case n.Type == "array" && n.Items != nil:
		t = &Type{Kind: Array, wire: wireBlocks}
		t.Item, err = names.build(n.Items, namespace)
	case n.Type == "map" && n.Values != nil:
		t = &Type{Kind: Map, wire: wireBlocks}
		t.Item, err = names.build(n.Values, namespace)
	case n.Type == "union" && n.Branches != nil:
		t, err = names.union(n, namespace)
	case (n.Type == "record" || n.Type == "error") && n.Name != "":
		t, err = names.record(n)
	default:
		return names.use(n.Type, namespace)
	}
	if err != nil {
		return nil, err
	}
	t.nodes = 1
	if t.Item != nil {
		t.nodes += t.Item.nodes
	}
	for _, field := range t.Fields {
		t.nodes += field.Type.nodes
	}
	if t.nodes > maxNodes {
		return nil, fmt.Errorf("it has more than %d fields, counting each use of a nested record", maxNodes)
	}
	return t, nil
}

func (names namedTypes) use(name, namespace string) (*Type, error) {
	t := names[name]
	if !strings.Contains(name, ".") {
		t = cmp.Or(names[namespace+"."+name], t)
	}
	switch {
	case t == nil:
		return nil, fmt.Errorf("it uses the type %q before defining it", name)
	case t.nodes == 0:
		return &Type{Kind: JSON, wire: wireRecursion, branches: []*Type{t}, nodes: 1}, nil
	}
	return t, nil
}

func annotated(t Type, n *avro.SchemaNode) (*Type, error) {
	logical, known := logicalTypes[n.LogicalType]
	switch valid := n.OkLogicalType(); {
	case valid && n.LogicalType == "decimal":
		if n.Precision > maxPrecision {
			return nil, fmt.Errorf("it has a decimal of %d digits, and the most is %d", n.Precision, maxPrecision)
		}
		t.Kind, t.Precision, t.Scale = Decimal, n.Precision, n.Scale
	case valid && known:
		t.Kind, t.Scale = logical.kind, logical.scale
	case n.Type == "string":
		name, _ := n.Props["sqlType"].(string)
		t.SQL = sqlTypes[name]
		if t.SQL == "json" || t.SQL == "jsonb" {
			t.Kind = JSON
		}
	}
	return &t, nil
}

func (names namedTypes) union(n *avro.SchemaNode, namespace string) (*Type, error) {
	var branches, present []*Type
	for i := range n.Branches {
		branch, err := names.build(&n.Branches[i], namespace)
		if err != nil {
			return nil, err
		}
		branches = append(branches, branch)
		if branch.wire != wireNull {
			present = append(present, branch)
		}
	}
	t := Type{Kind: JSON}
	if len(present) == 1 {
		t = *present[0]
	}
	t.wire, t.branches, t.Nullable = wireUnion, branches, len(present) < len(branches)
	return &t, nil
}

func (names namedTypes) record(n *avro.SchemaNode) (*Type, error) {
	t, name := &Type{Kind: Record, wire: wireRecord}, fullName(n)
	names[name] = t
	taken := map[string]bool{}
	for i := range n.Fields {
		field := &n.Fields[i]
		fieldType, err := names.build(&field.Type, name[:max(strings.LastIndexByte(name, '.'), 0)])
		if err != nil {
			return nil, err
		}
		sqlName, _ := field.Props["sqlName"].(string)
		column := Column{cmp.Or(sqlName, field.Name), fieldType}
		if column.Name == "" || taken[column.Name] {
			return nil, fmt.Errorf("record %q has a field with no name of its own: %q", name, column.Name)
		}
		taken[column.Name] = true
		t.Fields, t.labels = append(t.Fields, column), append(t.labels, append(appendQuoted(nil, []byte(column.Name)), ':'))
	}
	return t, nil
}

func fullName(n *avro.SchemaNode) string {
	if n.Namespace == "" || strings.Contains(n.Name, ".") {
		return n.Name
	}
	return n.Namespace + "." + n.Name
}
