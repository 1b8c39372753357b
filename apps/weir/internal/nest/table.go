package nest

import (
	"errors"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/weirstreams/weir/apps/weir/internal/avroconv"
	"github.com/weirstreams/weir/apps/weir/internal/record"
	"github.com/weirstreams/weir/apps/weir/internal/scalar"
	"github.com/weirstreams/weir/apps/weir/internal/spec"
	"github.com/weirstreams/weir/internal/avrowire"
)

// A table is a topic at one place in the join.
type table struct {
	index  int
	given  *spec.Table
	topic  *record.Topic
	watch  *watch
	fields []string        // all if there are none
	kept   []*record.Field // those of the fields that no nest fills
	keep   func(record.Row) (bool, error)
	nests  []*nest
}

// A nest is a table whose rows go in a field of another's, its owner.
type nest struct {
	*table
	spec  *spec.Nest
	ref   *record.Ref // in the owner's rows for a lookup, and otherwise in the nest's
	order []*record.Field
}

// admit returns a node with no Body for a row that is left out. It does all that can fail
// for a row, as the steps that filter and group have no way to.
func (t *table) admit(key scalar.Key, n node, within *nest) (node, error) {
	if n.Body == nil {
		return node{}, nil
	}
	if (len(t.nests) > 0 || len(t.fields) > 0) && !isRecord(n) {
		return node{}, errors.New("the row is no record or JSON object, so it has no fields to keep or to fill")
	}
	if keep, err := t.keep(n.Row); !keep || err != nil {
		return node{}, err
	}
	if within != nil && !within.spec.Lookup {
		if _, _, err := within.ref.Of(key, n.Row); err != nil {
			return node{}, err
		}
	}
	for _, inner := range t.nests {
		if inner.spec.Lookup {
			if _, _, err := inner.ref.Of(key, n.Row); err != nil {
				return node{}, err
			}
		}
	}
	return n, nil
}

func isRecord(n node) bool {
	if n.Schema != nil {
		return n.Schema.Kind == avrowire.Record
	}
	return n.Body[0] == '{'
}

// meet adds the schemas of a family's rows to those of their tables.
func (t *table) meet(n *node, met [][]*record.Schema) {
	if !slices.Contains(met[t.index], n.Schema) {
		met[t.index] = append(met[t.index], n.Schema)
	}
	for i, inner := range t.nests {
		for j := range n.parts[i] {
			inner.meet(&n.parts[i][j], met)
		}
	}
}

// appendJSON writes a row with its members as they came, so no number is ever rounded.
func (t *table) appendJSON(dst []byte, n *node) []byte {
	if len(t.nests) == 0 && len(t.fields) == 0 {
		return n.AppendJSON(dst)
	}
	dst = append(dst, '{')
	gjson.ParseBytes(n.AppendJSON(nil)).ForEach(func(name, value gjson.Result) bool {
		filled := slices.ContainsFunc(t.nests, func(inner *nest) bool { return inner.fills(n.Schema, name.Str) })
		kept := len(t.fields) == 0 || slices.ContainsFunc(t.kept, func(f *record.Field) bool { return f.Name(n.Schema) == name.Str })
		if kept && !filled {
			dst = append(avroconv.AppendMember(dst, name.Str), value.Raw...)
		}
		return true
	})
	for i, inner := range t.nests {
		dst = inner.appendPartJSON(avroconv.AppendMember(dst, inner.spec.As.Text), n.parts[i])
	}
	return append(dst, '}')
}

// fills reports whether the nest takes the place of a member of its owner's JSON.
func (n *nest) fills(owner *record.Schema, member string) bool {
	if member == n.spec.As.Text || owner == nil || !n.spec.ReplacesForeignKey() {
		return member == n.spec.As.Text
	}
	return owner.Index(n.spec.As.Text) == owner.Index(member)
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

// sorted returns a collection in the nest's order. It comes in that of its rows' keys,
// which is kept among equals. Each row's fields are read once, which ktable.OrderBy would
// do for each comparison.
func (n *nest) sorted(list []node) []node {
	if len(n.order) == 0 || len(list) < 2 {
		return list
	}
	terms := len(n.order)
	values, places := make([]scalar.Value, 0, len(list)*terms), make([]int, len(list))
	for i := range list {
		for _, f := range n.order {
			values = append(values, f.Operand(list[i].Row))
		}
		places[i] = i
	}
	slices.SortFunc(places, func(a, b int) int {
		for i, term := range n.spec.OrderBy {
			if order, _ := scalar.Compare(values[a*terms+i], values[b*terms+i]); order != 0 && term.Descending {
				return -order
			} else if order != 0 {
				return order
			}
		}
		return a - b
	})
	sorted := make([]node, len(list))
	for i, place := range places {
		sorted[i] = list[place]
	}
	return sorted
}
