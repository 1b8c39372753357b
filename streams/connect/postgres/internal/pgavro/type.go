package pgavro

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
)

// A Type is a column's, with domains resolved.
type Type struct {
	Name      string // pg_type.typname
	Class     byte   // pg_type.typtype
	Modifier  int32  // such as a numeric's precision and scale; -1 for none
	Delimiter byte   // between values of this type in an array
	Element   *Type  // of an array
}

// Integer reports whether the type's values are whole numbers that fit an int64.
func (t Type) Integer() bool {
	return t.Class == 'b' && slices.Contains([]string{"int2", "int4", "int8"}, t.Name)
}

var native = map[string]struct {
	schema string
	write  writer
}{
	"bool":        {`"boolean"`, writeBool},
	"int2":        {`"int"`, writeInteger},
	"int4":        {`"int"`, writeInteger},
	"int8":        {`"long"`, writeInteger},
	"oid":         {`"long"`, writeInteger},
	"float4":      {`"float"`, writeFloat},
	"float8":      {`"double"`, writeDouble},
	"bytea":       {`"bytes"`, writeBytes},
	"text":        {`"string"`, writeString},
	"varchar":     {`"string"`, writeString},
	"bpchar":      {`"string"`, writeString},
	"char":        {`"string"`, writeString},
	"name":        {`"string"`, writeString},
	"citext":      {`"string"`, writeString},
	"uuid":        {`{"type":"string","logicalType":"uuid"}`, writeString},
	"date":        {`{"type":"int","logicalType":"date"}`, writeDate},
	"time":        {`{"type":"long","logicalType":"time-micros"}`, writeTime},
	"timestamp":   {`{"type":"long","logicalType":"local-timestamp-micros"}`, writeTimestamp},
	"timestamptz": {`{"type":"long","logicalType":"timestamp-micros"}`, writeTimestamp},
}

// textual are the types whose text is their usual form, and depends on no locale.
var textual = []string{
	"json", "jsonb", "jsonpath", "xml", "numeric", "interval", "timetz", "inet", "cidr", "macaddr", "macaddr8", "bit", "varbit",
	"tsvector", "tsquery", "point", "line", "lseg", "box", "path", "polygon", "circle", "pg_lsn", "xid8", "hstore", "ltree",
}

func (t Type) mapping(asText bool) (schema string, write writer, err error) {
	known, isNative := native[t.Name]
	precision, scale, isDecimal := t.decimal()
	switch {
	case asText, t.Class == 'e':
		return `"string"`, writeString, nil
	case t.Element != nil:
		schema, write, err = t.Element.mapping(false)
		return `{"type":"array","items":["null",` + schema + `]}`, arrayWriter(write, t.Element.Delimiter), err
	case t.Class == 'b' && isNative:
		return known.schema, known.write, nil
	case isDecimal:
		return fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":%d,"scale":%d}`, precision, scale), decimalWriter(scale), nil
	case t.Class == 'r', t.Class == 'm', t.Class == 'b' && slices.Contains(textual, t.Name):
		name, err := json.Marshal(t.Name)
		return `{"type":"string","sqlType":` + string(name) + `}`, writeString, err
	}
	return "", nil, fmt.Errorf("its type %q has no form in Avro", t.Name)
}

// decimal reports whether the type is a numeric within the bounds of Avro's decimal.
func (t Type) decimal() (precision, scale int, ok bool) {
	// The modifier is 4 more than the two halves. A negative scale reads as over 1,000.
	precision, scale = int(t.Modifier-4)>>16, int(t.Modifier-4)&0x7ff
	return precision, scale, t.Class == 'b' && t.Name == "numeric" && t.Modifier >= 4 && scale <= precision
}

// arrayWriter writes an array of one dimension that starts at 1. A column's type does
// not say whether its arrays are such, so only a value can be refused.
func arrayWriter(element writer, delimiter byte) writer {
	return func(dst, text []byte) (_ []byte, err error) {
		if len(text) < 2 || text[0] != '{' || text[1] == '{' || text[len(text)-1] != '}' {
			return nil, inexact(text, "an array of one dimension that starts at 1")
		}
		start, count := len(dst), int64(0)
		for rest := text[1 : len(text)-1]; len(rest) > 0; count++ {
			var item []byte
			item, rest = nextItem(rest, delimiter)
			if item == nil {
				dst = append(dst, absent)
			} else if dst, err = element(append(dst, present), item); err != nil {
				return nil, err
			}
		}
		if count > 0 {
			dst = slices.Insert(dst, start, binary.AppendVarint(nil, count)...)
		}
		return append(dst, 0), nil
	}
}

// nextItem returns nil for a null.
func nextItem(text []byte, delimiter byte) (item, rest []byte) {
	if text[0] != '"' {
		item, rest, _ = bytes.Cut(text, []byte{delimiter})
		if string(item) == "NULL" {
			item = nil
		}
		return item, rest
	}
	item, i := []byte{}, 1
	for ; i < len(text) && text[i] != '"'; i++ {
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		item = append(item, text[i])
	}
	return item, text[min(i+2, len(text)):]
}
