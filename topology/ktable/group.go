package ktable

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/table"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
)

// Grouped is a table's rows sorted into groups, ready to be collected or
// aggregated. A group that loses its last row is deleted from the result.
type Grouped[G, V any] struct{ in plan.Edge[G, V] }

// GroupBy puts each row in the group that f picks, or in none if f returns
// false. The name is that of its internal topic, and of the store in which it
// keeps each row's group: a row leaves the group that it was really sent to,
// whatever f would say of it now.
//
// A row that moves between partitions may for a moment show in both groups, or
// in neither.
func GroupBy[K, V, G any](t topology.Table[K, V], name string, keys serde.Serde[G], f func(K, V) (G, bool), opts ...topology.Option) Grouped[G, V] {
	in := edge(t)
	n := in.Then(&plan.Node{Op: "GroupBy", Name: name, Kind: plan.Shuffle, Table: true, Stores: true, Keys: keys})
	in.Builder.Claim(n)
	in.Builder.Require(n, "the key serde", keys != nil)
	in.Builder.Require(n, "the function", f != nil)
	plan.Options(in.Builder, n, opts)
	n.Send, n.Wire = func(s *plan.Scope) error { return table.WireRegrouper(s, in.Values, f) }, func(s *plan.Scope) error { return operator.WireRows(s, whyEveryChange, false) }
	return Grouped[G, V]{plan.Edge[G, V]{Builder: in.Builder, Node: n, Keys: keys, Values: in.Values}}
}

const whyEveryChange = "the row will be subtracted from its group when it next changes, so leaving this change out would make the aggregate wrong for good; " +
	"fix the function and start again. To leave rows out, refuse them in a ktable.MapValues or ktable.Filter before the GroupBy"

// consume declares a table that is built from the changes to the groups.
func consume[G, V any](g Grouped[G, V], n *plan.Node) {
	n.Kind, n.Table, n.Stores = plan.Root, true, true
	g.in.Builder.Claim(g.in.Then(n))
}

// Count counts the rows of each group, in a store with the given name.
func Count[G, V any](g Grouped[G, V], name string, opts ...topology.Option) topology.Table[G, int64] {
	return fold(g, &plan.Node{Op: "Count", Name: name, Wire: table.WireCount[G]}, serde.Int64(), opts)
}

// Aggregate folds each group's values into an accumulator that initial starts,
// in a store with the given name. A value is added when its row joins the group
// and subtracted when it leaves; for an edit, the old one is subtracted and then
// the new one added. Both functions may change the accumulator that they are
// given, and return the new one.
//
// The accumulator is written whole at each commit that changes it. For a list
// of the values, use [Collect].
//
// An error from add or subtract stops the app whatever its failure policy, since
// a value that was left out would still be subtracted later.
func Aggregate[G, V, A any](g Grouped[G, V], name string, accumulators serde.Serde[A], initial func() A,
	add, subtract func(key G, value V, acc A) (A, error), opts ...topology.Option,
) topology.Table[G, A] {
	n := &plan.Node{Op: "Aggregate", Name: name, ReadsOld: true, Wire: func(s *plan.Scope) error {
		return table.WireGroupAggregate(s, g.in.Values, accumulators, initial, add, subtract)
	}}
	out := fold(g, n, accumulators, opts)
	b := g.in.Builder
	g.in.RequireValues(n, "ktable")
	b.Require(n, "the serde", accumulators != nil)
	b.Require(n, "the initial function", initial != nil)
	b.Require(n, "the add function", add != nil)
	b.Require(n, "the subtract function", subtract != nil)
	return out
}

func fold[G, V, A any](g Grouped[G, V], n *plan.Node, accumulators serde.Serde[A], opts []topology.Option) topology.Table[G, A] {
	consume(g, n)
	n.Reading = operator.ReadAggregate[G](accumulators)
	plan.Options(g.in.Builder, n, opts)
	return asTable(plan.Edge[G, A]{Builder: g.in.Builder, Node: n, Keys: g.in.Keys, Values: accumulators})
}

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
	n.Wire, n.Reading = func(s *plan.Scope) error { return table.WireCollect[G](s, g.in.Values, compare) }, table.ReadCollected[G](g.in.Values, compare)
	return asTable(plan.Edge[G, []V]{Builder: b, Node: n, Keys: g.in.Keys, Values: operator.ListSerde[V]{Items: g.in.Values}})
}

const orderBy = "OrderBy"

// OrderBy makes [Collect] sort each list by compare. Values that it finds equal
// stay in the order of their keys.
func OrderBy[V any](compare func(a, b V) int) topology.Option {
	return topology.Option(plan.Hide(plan.Option{Name: orderBy, Value: compare}))
}
