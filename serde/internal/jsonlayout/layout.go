package jsonlayout

import (
	"encoding"
	"encoding/json"
	"reflect"
	"strings"
)

// Of gives the words for the manifest. Its layout is the names that every value of a
// plain struct has, in order.
func Of[T any]() (family, layout string) {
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
