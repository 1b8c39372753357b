package avro

import (
	"slices"
	"strconv"
	"strings"
)

// encodingOf returns words for the manifest, which must never change. They leave out
// all that leaves no trace in the bytes, such as names, the nesting of records, and
// the widening of an int.
func encodingOf(s *schema) (family, layout string) {
	if s.root.kind == kindBytes || s.root.kind == kindFixed {
		return "", "" // as keys, these are whatever bytes the user gives
	}
	return "Avro", strings.Join(wireTypes(s.root, nil), ", ")
}

func wireTypes(n *node, within []*node) (types []string) {
	switch n.kind {
	case kindNull:
		return nil
	case kindRecord:
		if slices.Contains(within, n) {
			return nil
		}
		for _, f := range n.fields {
			types = append(types, wireTypes(f.node, append(within, n))...)
		}
		return types
	case kindFixed:
		return []string{"fixed " + strconv.Itoa(n.size)}
	}
	// A union or an enum may gain a branch or a symbol and keep its bytes.
	return []string{map[kind]string{
		kindBoolean: "boolean", kindInt: "integer", kindLong: "integer", kindEnum: "integer", kindFloat: "float", kindDouble: "double",
		kindBytes: "string", kindString: "string", kindArray: "array", kindMap: "map", kindUnion: "union",
	}[n.kind]}
}
