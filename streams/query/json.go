package query

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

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

func noJSON(err error) error {
	if err != nil {
		return fmt.Errorf("the row has no JSON form: %w", err)
	}
	return nil
}

// setFromText takes text as it is, and anything else as JSON.
func setFromText(target reflect.Value, text string) error {
	if isMessage(target.Type()) {
		return setMessage(target, text)
	}
	if target.Kind() == reflect.Pointer {
		target.Set(reflect.New(target.Type().Elem()))
		return setFromText(target.Elem(), text)
	}
	switch custom, ok := reflect.TypeAssert[encoding.TextUnmarshaler](target.Addr()); {
	case ok:
		return custom.UnmarshalText([]byte(text))
	case target.Kind() == reflect.String:
		target.SetString(text)
	case isText(target.Type()):
		target.SetBytes([]byte(text))
	case !json.Valid([]byte(text)) || strings.TrimSpace(text) == "null":
		return errors.New("give it as JSON")
	default:
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.DisallowUnknownFields()
		decoder.UseNumber()
		return decoder.Decode(target.Addr().Interface())
	}
	return nil
}
