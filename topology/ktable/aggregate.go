package ktable

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/table"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
)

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
	n := &plan.Node{Op: "Aggregate", Name: name, ReadsOld: true, Wire: table.WireGroupAggregate(g.in.Values, accumulators, initial, add, subtract)}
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
