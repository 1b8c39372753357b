package verify

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/weirstreams/weir/apps/weir/internal/avroconv"
	"github.com/weirstreams/weir/apps/weir/internal/record"
	"github.com/weirstreams/weir/apps/weir/internal/scalar"
	"github.com/weirstreams/weir/internal/avrowire"
)

type form uint8

const (
	single form = iota
	list
	object // also a record or a map
)

// A value is Avro or JSON, decoded so that the two can be compared. The zero value is null.
type value struct {
	scalar.Value
	form  form
	parts []value // an object's are in the order of their names

	name  string          // if it is in an object
	field *avrowire.Field // if it is in a record

	// These are nil for JSON. Only a single value has its bytes.
	avro  *avrowire.Type
	bytes []byte
}

func decode(row record.Row) (v value) {
	if row.Schema == nil {
		return decodeJSON(gjson.ParseBytes(row.Body))
	}
	v, _ = decodeAvro(row.Schema.Type, row.Body)
	return v
}

func decodeJSON(text gjson.Result) (v value) {
	v.Value = scalar.OfJSON(text)
	if v.Kind != scalar.Nested {
		return v
	}
	text.ForEach(func(name, inner gjson.Result) bool {
		part := decodeJSON(inner)
		part.name = name.Str
		v.parts = append(v.parts, part)
		return true
	})
	v.form = list
	if text.IsObject() {
		v.form = object
		v.sortParts()
	}
	return v
}

func decodeAvro(t *avrowire.Type, src []byte) (v value, rest []byte) {
	t, src = t.Branch(src)
	v.Value, v.avro = avroconv.Scalar(t, src), t
	switch t.Kind {
	case avrowire.Record:
		v.parts = make([]value, len(t.Fields))
		for i := range t.Fields {
			v.parts[i], src = decodeAvro(t.Fields[i].Type, src)
			v.parts[i].name, v.parts[i].field = t.Fields[i].Name, &t.Fields[i]
		}
	case avrowire.Array, avrowire.Map:
		src = t.Items(src, func(key, src []byte) []byte {
			item, rest := decodeAvro(t.Item, src)
			item.name = string(key)
			v.parts = append(v.parts, item)
			return rest
		})
	default:
		v.bytes, rest = t.Cut(src)
		return v, rest
	}
	v.form = list
	if t.Kind != avrowire.Array {
		v.form = object
		v.sortParts()
	}
	return v, src
}

func (v *value) sortParts() {
	slices.SortStableFunc(v.parts, func(a, b value) int { return strings.Compare(a.name, b.name) })
}

func (v *value) is(kind avrowire.Kind) bool { return v.avro != nil && v.avro.Kind == kind }

func (v *value) logical() bool { return v.avro != nil && v.avro.Logical != "" }

func (v *value) plain() scalar.Value {
	if !v.logical() {
		return v.Value
	}
	return avroconv.Scalar(&avrowire.Type{Kind: v.avro.Kind, Size: v.avro.Size}, v.bytes)
}

func (v *value) appendLeaves(leaves []scalar.Value) []scalar.Value {
	if v == nil {
		return append(leaves, scalar.Value{})
	} else if v.form == single {
		return append(leaves, v.Value)
	}
	for i := range v.parts {
		leaves = v.parts[i].appendLeaves(leaves)
	}
	return leaves
}

// member returns nil for one that is not there.
func (v *value) member(name string) *value {
	if v == nil || v.form != object {
		return nil
	}
	if i, ok := slices.BinarySearchFunc(v.parts, name, func(part value, name string) int { return strings.Compare(part.name, name) }); ok {
		return &v.parts[i]
	}
	return nil
}

// counterpart returns the member that is another object's, if need be by an alias of either.
func (v *value) counterpart(other *value) *value {
	if part := v.member(other.name); part != nil || v == nil || !v.is(avrowire.Record) && other.field == nil {
		return part
	}
	for i, part := range v.parts {
		if part.field != nil && part.field.Is(other.name) || other.field != nil && other.field.Is(part.name) {
			return &v.parts[i]
		}
	}
	return nil
}

func (v *value) at(path []string) *value {
	for _, name := range path {
		v = v.counterpart(&value{name: name})
	}
	return v
}

// String is JSON, cut short.
func (v *value) String() string {
	const longest = 100
	if v == nil {
		return "absent"
	}
	text := v.appendJSON(nil, longest)
	if len(text) > longest {
		return strings.ToValidUTF8(string(text[:longest]), "") + "…"
	}
	return string(text)
}

func (v *value) appendJSON(dst []byte, enough int) []byte {
	if v.form == single {
		return v.AppendJSON(dst)
	}
	brackets := "[]"
	if v.form == object {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for i := 0; i < len(v.parts) && len(dst) <= enough; i++ {
		if i > 0 {
			dst = append(dst, ',')
		}
		if v.form == object {
			dst = append(scalar.AppendQuoted(dst, v.parts[i].name), ':')
		}
		dst = v.parts[i].appendJSON(dst, enough)
	}
	return append(dst, brackets[1])
}
