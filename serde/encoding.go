package serde

import (
	"encoding"
	"encoding/json"
	"reflect"
	"strings"
)

// The WeirEncoding methods tell an app what its stored keys look like, so that
// it can refuse a release that would no longer find them. The words go into the
// manifest and must never change. Serdes that write the same bytes give the same
// words, and a layout that is not certain is left empty.

func (stringSerde) WeirEncoding() (family, layout string)  { return "plain bytes", "" }
func (bytesSerde) WeirEncoding() (family, layout string)   { return "plain bytes", "" }
func (int16Serde) WeirEncoding() (family, layout string)   { return "Int16", "" }
func (int32Serde) WeirEncoding() (family, layout string)   { return "Int32", "" }
func (int64Serde) WeirEncoding() (family, layout string)   { return "Int64", "" }
func (float64Serde) WeirEncoding() (family, layout string) { return "Float64", "" }

// WeirEncoding gives the names that every value of a plain struct has, in order.
func (jsonSerde[T]) WeirEncoding() (family, layout string) {
	t := reflect.TypeFor[T]()
	if _, custom := any(new(T)).(json.Marshaler); custom || t.Kind() != reflect.Struct || reflect.PointerTo(t).Implements(textMarshaler) {
		return "JSON", ""
	}
	var names []string
	for field := range t.Fields() {
		tag := field.Tag.Get("json")
		switch name, options, _ := strings.Cut(tag, ","); {
		case field.Anonymous:
			return "JSON", ""
		case !field.IsExported() || tag == "-" || strings.Contains(options, "omit"):
		case name == "":
			names = append(names, field.Name)
		default:
			names = append(names, name)
		}
	}
	return "JSON", strings.Join(names, ", ")
}

var textMarshaler = reflect.TypeFor[encoding.TextMarshaler]()
