package query

import (
	"encoding/json"
	"reflect"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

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

func setMessage(target reflect.Value, text string) error {
	if target.IsNil() {
		target.Set(reflect.New(target.Type().Elem()))
	}
	message, _ := reflect.TypeAssert[proto.Message](target)
	return task.Catch(func() error { return protojson.Unmarshal([]byte(text), message) })
}
