package rows

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/weirstreams/weir/internal/avrowire"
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

// plainKinds gives the kind of each Avro type that has no logical type. A null is a String that is never there.
var plainKinds = [...]Kind{
	avrowire.Null: String, avrowire.Boolean: Bool, avrowire.Int: Int32, avrowire.Long: Int64, avrowire.Float: Float32, avrowire.Double: Float64,
	avrowire.Bytes: Bytes, avrowire.String: String, avrowire.Fixed: Bytes, avrowire.Enum: Enum,
	avrowire.Array: Array, avrowire.Map: Map, avrowire.Union: JSON, avrowire.Record: Record,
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
func Parse(text string, referenced ...string) (*Type, error) {
	wire, err := avrowire.Parse(text, referenced...)
	if err != nil {
		return nil, err
	}
	made := columnTypes{}
	root, err := made.of(wire)
	if err != nil {
		return nil, err
	}
	for record, t := range made {
		for i := range record.Fields {
			t.Fields[i].Default = defaultOf(&record.Fields[i], t.Fields[i].Type)
		}
	}
	return root, nil
}

// columnTypes holds the types that have been made, by their Avro types. One has no nodes until it is complete.
type columnTypes map[*avrowire.Type]*Type

func (made columnTypes) of(wire *avrowire.Type) (_ *Type, err error) {
	if t := made[wire]; t != nil && t.nodes == 0 {
		return &Type{Kind: JSON, branches: []*Type{t}, nodes: 1}, nil
	} else if t != nil {
		return t, nil
	}
	t := &Type{Kind: plainKinds[wire.Kind], Nullable: wire.Kind == avrowire.Null, wire: wire}
	made[wire] = t
	switch wire.Kind {
	case avrowire.Enum:
		for _, symbol := range wire.Symbols {
			t.symbols = append(t.symbols, []byte(symbol))
		}
	case avrowire.Array, avrowire.Map:
		t.Item, err = made.of(wire.Item)
	case avrowire.Union:
		err = made.union(t)
	case avrowire.Record:
		err = made.record(t)
	default:
		err = annotate(t)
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

func annotate(t *Type) error {
	switch logical, known := logicalTypes[t.wire.Logical]; {
	case t.wire.Logical == "decimal":
		if t.wire.Precision > maxPrecision {
			return fmt.Errorf("it has a decimal of %d digits, and the most is %d", t.wire.Precision, maxPrecision)
		}
		t.Kind, t.Precision, t.Scale = Decimal, t.wire.Precision, t.wire.Scale
	case known:
		t.Kind, t.Scale = logical.kind, logical.scale
	case t.wire.Kind == avrowire.String:
		name, _ := t.wire.Props["sqlType"].(string)
		t.SQL = sqlTypes[name]
		if t.SQL == "json" || t.SQL == "jsonb" {
			t.Kind = JSON
		}
	}
	return nil
}

// union gives t the kind of its one branch besides null, if it has just one.
func (made columnTypes) union(t *Type) error {
	var branches, present []*Type
	wire := t.wire
	for _, option := range wire.Branches {
		branch, err := made.of(option)
		if err != nil {
			return err
		}
		branches = append(branches, branch)
		if option.Kind != avrowire.Null {
			present = append(present, branch)
		}
	}
	if len(present) == 1 {
		*t = *present[0]
	}
	t.wire, t.branches, t.Nullable = wire, branches, len(present) < len(branches)
	return nil
}

func (made columnTypes) record(t *Type) error {
	taken := map[string]bool{}
	for _, field := range t.wire.Fields {
		fieldType, err := made.of(field.Type)
		if err != nil {
			return err
		}
		sqlName, _ := field.Props["sqlName"].(string)
		column := Column{Name: cmp.Or(sqlName, field.Name), AvroName: field.Name, Type: fieldType, Aliases: slices.Clone(field.Aliases)}
		if column.Name == "" || taken[column.Name] {
			return fmt.Errorf("record %q has a field with no name of its own: %q", t.wire.Name, column.Name)
		}
		taken[column.Name] = true
		t.Fields, t.labels = append(t.Fields, column), append(t.labels, append(appendQuoted(nil, []byte(column.Name)), ':'))
	}
	for i := range t.Fields {
		t.Fields[i].Aliases = slices.DeleteFunc(t.Fields[i].Aliases, func(alias string) bool { return taken[alias] })
	}
	return nil
}

// defaultOf needs the field's type to be complete.
func defaultOf(field *avrowire.Field, t *Type) *Value {
	switch {
	case !field.HasDefault:
		return nil
	case field.Default == nil:
		return &Value{Null: true}
	}
	data, err := field.DefaultBytes()
	if err != nil {
		return nil
	}
	v, err := new(reader).decode(t, data, new([]Value))
	if err != nil {
		return nil
	}
	return &v
}
