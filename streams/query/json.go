package query

import (
	"encoding/json"
	"reflect"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/task"
)

// isMessage reports whether a type needs protojson. To encoding/json a dynamic or opaque
// Protobuf message is {} whatever it holds, and a oneof cannot be read.
func isMessage(t reflect.Type) bool {
	return t.Kind() == reflect.Pointer && t.Implements(reflect.TypeFor[proto.Message]())
}

// toJSON takes an addressable value.
func toJSON(v reflect.Value) (_ json.RawMessage, err error) {
	switch {
	case isMessage(v.Type()) && !v.IsNil():
		message, _ := reflect.TypeAssert[proto.Message](v)
		return protojson.Marshal(message)
	case v.Kind() == reflect.Slice && isMessage(v.Type().Elem()):
		items := make([]json.RawMessage, v.Len())
		for i := range items {
			if items[i], err = toJSON(v.Index(i)); err != nil {
				return nil, err
			}
		}
		return json.Marshal(items)
	}
	return json.Marshal(v.Addr().Interface())
}

// blankKey returns a key to fill in. Only the serde can make a dynamic message that
// knows its fields, which it does from the empty encoding.
func (t *Table[K, V]) blankKey() (key K) {
	if isMessage(t.order.inner) {
		var id []byte
		if t.order.windowed {
			id = make([]byte, operator.SpanSize)
		}
		key, _ = t.keyOf(id) // with required fields that fails, and setMessage makes do
	}
	return key
}

func setMessage(target reflect.Value, text string) error {
	if target.IsNil() {
		target.Set(reflect.New(target.Type().Elem()))
	}
	message, _ := reflect.TypeAssert[proto.Message](target)
	return task.Catch(func() error { return protojson.Unmarshal([]byte(text), message) })
}
