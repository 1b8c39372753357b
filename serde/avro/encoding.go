package avro

import (
	"slices"
	"strconv"
	"strings"

	"github.com/weirstreams/weir/internal/avrowire"
)

// encodingOf returns words for the manifest, which must never change. They leave out
// all that leaves no trace in the bytes, such as names, the nesting of records, and
// the widening of an int.
func encodingOf(s *schema) (family, layout string) {
	if s.root.Kind == avrowire.Bytes || s.root.Kind == avrowire.Fixed {
		return "", "" // as keys, these are whatever bytes the user gives
	}
	return "Avro", strings.Join(wireTypes(s.root, nil), ", ")
}

func wireTypes(n *avrowire.Type, within []*avrowire.Type) (types []string) {
	switch n.Kind {
	case avrowire.Null:
		return nil
	case avrowire.Record:
		if slices.Contains(within, n) {
			return nil
		}
		for _, f := range n.Fields {
			types = append(types, wireTypes(f.Type, append(within, n))...)
		}
		return types
	case avrowire.Fixed:
		return []string{"fixed " + strconv.Itoa(n.Size)}
	}
	// A union or an enum may gain a branch or a symbol and keep its bytes.
	return []string{map[avrowire.Kind]string{
		avrowire.Boolean: "boolean", avrowire.Int: "integer", avrowire.Long: "integer", avrowire.Enum: "integer", avrowire.Float: "float", avrowire.Double: "double",
		avrowire.Bytes: "string", avrowire.String: "string", avrowire.Array: "array", avrowire.Map: "map", avrowire.Union: "union",
	}[n.Kind]}
}
