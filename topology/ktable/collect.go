package ktable

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/table"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/topology"
)

// Collect gives the list of each group's values. Its store, which has the given
// name, holds a row for each value, so adding one costs the same however many
// the group has.
//
// A list is in the order of the keys that its rows had before [GroupBy]: strings
// bytewise, numbers by value, structs field by field. The option [OrderBy] gives
// another order.
//
// The lists carry a serde made from that of the values, so they can be regrouped
// and collected in their turn.
func Collect[G, V any](g Grouped[G, V], name string, opts ...topology.Option) topology.Table[G, []V] {
	b, n := g.in.Builder, &plan.Node{Op: "Collect", Name: name, ReadsRows: true}
	var compare func(a, b V) int
	consume(g, n)
	g.in.RequireValues(n, "ktable")
	if order, ok := plan.Options(b, n, opts, orderBy)[orderBy]; ok {
		compare, _ = order.(func(a, b V) int)
		if compare == nil {
			b.Errorf(n, "OrderBy needs a %T that is not nil, and was given a %T", compare, order)
		}
	}
	n.Wire, n.Reading = table.WireCollect[G](g.in.Values, compare), table.ReadCollected[G](g.in.Values, compare)
	return asTable(plan.Edge[G, []V]{Builder: b, Node: n, Keys: g.in.Keys, Values: operator.ListSerde[V]{Items: g.in.Values}})
}

const orderBy = "OrderBy"

// OrderBy makes [Collect] sort each list by compare. Values that it finds equal
// stay in the order of their keys.
func OrderBy[V any](compare func(a, b V) int) topology.Option {
	return topology.Option(plan.Hide(plan.Option{Name: orderBy, Value: compare}))
}
