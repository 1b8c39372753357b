package nest

import (
	"slices"

	"github.com/weirstreams/weir/apps/weir/internal/scalar"
)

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
			values = append(values, f.In(list[i].Row))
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
