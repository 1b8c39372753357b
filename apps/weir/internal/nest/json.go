package nest

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/weirstreams/weir/apps/weir/internal/avroconv"
)

// appendJSON writes a row with its members as they came, so no number is ever rounded.
func (t *table) appendJSON(dst []byte, n *node) []byte {
	if len(t.nests) == 0 && len(t.fields) == 0 {
		return n.AppendJSON(dst)
	}
	dst = append(dst, '{')
	gjson.ParseBytes(n.AppendJSON(nil)).ForEach(func(name, value gjson.Result) bool {
		filled := slices.ContainsFunc(t.nests, func(inner *nest) bool { return inner.spec.As.Text == name.Str })
		if !filled && (len(t.fields) == 0 || slices.Contains(t.fields, name.Str)) {
			dst = append(avroconv.AppendMember(dst, name.Str), value.Raw...)
		}
		return true
	})
	for i, inner := range t.nests {
		dst = inner.appendPartJSON(avroconv.AppendMember(dst, inner.spec.As.Text), n.parts[i])
	}
	return append(dst, '}')
}

func (n *nest) appendPartJSON(dst []byte, part []node) []byte {
	switch {
	case n.spec.Lookup && len(part) == 0:
		return append(dst, "null"...)
	case n.spec.Lookup:
		return n.appendJSON(dst, &part[0])
	}
	dst, part = append(dst, '['), n.sorted(part)
	for i := range part {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = n.appendJSON(dst, &part[i])
	}
	return append(dst, ']')
}
