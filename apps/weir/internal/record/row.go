package record

import (
	"github.com/tidwall/gjson"

	"github.com/weirstreams/weir/apps/weir/internal/avroconv"
	"github.com/weirstreams/weir/apps/weir/internal/scalar"
	"github.com/weirstreams/weir/internal/avrowire"
)

// A Row is a value that has been checked, in the bytes that it came in.
type Row struct {
	Schema *Schema // nil for JSON
	Body   []byte
}

// AppendJSON writes the row as plain JSON.
func (r Row) AppendJSON(dst []byte) []byte {
	if r.Schema == nil {
		return append(dst, r.Body...)
	}
	dst, _ = avroconv.AppendJSON(dst, r.Schema.Type, r.Body)
	return dst
}

// A field is a place in a row: in Avro if it has a type, and otherwise in JSON.
type field struct {
	avro *avrowire.Type
	body []byte // from the value's start
	json gjson.Result
}

func (r Row) root() field {
	if r.Schema == nil {
		return field{json: gjson.ParseBytes(r.Body)}
	}
	return field{avro: r.Schema.Type, body: r.Body}
}

// member steps into a record or an object, to the first of some names that it has.
func (f field) member(names ...string) (inner field, ok bool) {
	if f.avro == nil {
		inner.json = member(f.json, names[0])
		return inner, inner.json.Exists()
	}
	t, body := f.avro.Branch(f.body)
	for _, name := range names {
		if i := t.Index(name); i >= 0 {
			return field{avro: t.Fields[i].Type, body: t.Field(body, i)}, true
		}
	}
	return field{}, false
}

// member does not use gjson's paths, in which a user's name could be a pattern.
func member(object gjson.Result, name string) (found gjson.Result) {
	if object.IsObject() {
		object.ForEach(func(key, value gjson.Result) bool {
			if key.Str == name {
				found = value
			}
			return !found.Exists()
		})
	}
	return found
}

func (f field) scalar() scalar.Value {
	if f.avro != nil {
		return avroconv.Scalar(f.avro, f.body)
	}
	return scalar.OfJSON(f.json)
}
