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
	n.Send, n.Wire = table.WireRegrouper(in.Values, f), operator.WireRows(whyEveryChange, false)
	return Grouped[G, V]{plan.Edge[G, V]{Builder: in.Builder, Node: n, Keys: keys, Values: in.Values}}
}

const whyEveryChange = "the row will be subtracted from its group when it next changes, so leaving this change out would make the aggregate wrong for good; " +
	"fix the function and start again. To leave rows out, refuse them in a ktable.MapValues or ktable.Filter before the GroupBy"

// consume declares a table that is built from the changes to the groups.
func consume[G, V any](g Grouped[G, V], n *plan.Node) {
	n.Kind, n.Table, n.Stores = plan.Root, true, true
	g.in.Builder.Claim(g.in.Then(n))
}
