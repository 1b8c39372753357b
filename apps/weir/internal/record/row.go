package record

import (
	"encoding/binary"
	"encoding/json"
	"fmt"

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

// Read checks a key or a value that is Avro or JSON, and leaves any envelope on. The row
// shares raw's memory.
func (s *Schemas) Read(raw []byte) (row Row, err error) {
	row.Body = raw
	if Framed(raw) {
		row.Body = raw[HeaderSize:]
		if row.Schema, err = s.ByID(binary.BigEndian.Uint32(raw[1:]), false); err != nil {
			return Row{}, err
		}
	}
	switch {
	case row.Schema != nil:
		if err := row.Schema.Check(row.Body); err != nil {
			return Row{}, fmt.Errorf("it is not Avro of schema id %d, as %w; check that its producer uses this registry", row.Schema.ID, err)
		}
	case tooDeep(row.Body):
		return Row{}, errTooDeep
	case !json.Valid(row.Body):
		return Row{}, fmt.Errorf("%.40q is neither Avro in Schema Registry framing nor JSON: %w", raw, json.Unmarshal(row.Body, new(json.RawMessage)))
	}
	return row, nil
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
	switch f.json.Type {
	case gjson.True, gjson.False:
		return scalar.Value{Kind: scalar.Bool, Text: f.json.Raw}
	case gjson.Number:
		return scalar.Value{Kind: scalar.Number, Text: f.json.Raw}
	case gjson.String:
		return scalar.Value{Kind: scalar.String, Text: f.json.Str}
	case gjson.JSON:
		return scalar.Value{Kind: scalar.Nested}
	default:
		return scalar.Value{}
	}
}
