package ktable

import (
	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/internal/flow"
	"github.com/weirstreams/weir/internal/graph"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
)

// Count counts the rows of each group, in a store with the given name.
func Count[G, V any](g Grouped[G, V], name string, opts ...topology.Option) topology.Table[G, int64] {
	return fold(g, &graph.Node{Op: "Count", Name: name}, serde.Int64(), opts, func(*graph.Scope, string) folder[G, int64] {
		return func(_ G, change *engine.Row, acc *flow.Accumulator[int64]) error {
			acc.Value = acc.Rows + growth(change)
			return nil
		}
	})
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
	n := &graph.Node{Op: "Aggregate", Name: name, ReadsOld: true}
	out := fold(g, n, accumulators, opts, func(scope *graph.Scope, topic string) folder[G, A] {
		values := flow.Values(scope, g.in.Values, topic)
		apply := func(f func(G, V, A) (A, error), key G, encoded []byte, acc *A) error {
			if encoded == nil {
				return nil
			}
			value, err := values.Decode(encoded)
			if err != nil {
				return err
			}
			*acc, err = f(key, value, *acc)
			return flow.FromUser(err)
		}
		return func(key G, change *engine.Row, acc *flow.Accumulator[A]) error {
			if acc.Rows == 0 {
				acc.Value = initial()
			}
			if err := apply(subtract, key, change.Old, &acc.Value); err != nil {
				return err
			}
			return apply(add, key, change.Value, &acc.Value)
		}
	})
	b := g.in.Builder
	g.in.RequireValues(n, "ktable")
	b.Require(n, "the serde", accumulators != nil)
	b.Require(n, "the initial function", initial != nil)
	b.Require(n, "the add function", add != nil)
	b.Require(n, "the subtract function", subtract != nil)
	return out
}

// A folder applies a change to the value of a group's accumulator.
type folder[G, A any] func(key G, change *engine.Row, acc *flow.Accumulator[A]) error

// growth returns the number of rows that a change adds to its group.
func growth(change *engine.Row) (rows int64) {
	if change.Value != nil {
		rows++
	}
	if change.Old != nil {
		rows--
	}
	return rows
}

func fold[G, V, A any](g Grouped[G, V], n *graph.Node, accumulators serde.Serde[A], opts []topology.Option,
	newFolder func(scope *graph.Scope, topic string) folder[G, A],
) topology.Table[G, A] {
	consume(g, n, func(scope *graph.Scope, topic string) (func(*engine.Row) error, error) {
		aggregate, err := flow.NewAggregate[G](scope, accumulators)
		keys, apply := flow.Keys[G](scope), newFolder(scope, topic)
		var key G
		return func(change *engine.Row) (err error) {
			if key, err = keys.Decode(change.Key); err != nil {
				return err
			}
			return aggregate.Update(change.Key, &key, change.Time, len(change.Value), func(acc *flow.Accumulator[A]) error {
				err := apply(key, change, acc)
				acc.Rows += growth(change)
				return err
			})
		}, err
	})
	n.Reading = flow.ReadAggregate[G](accumulators)
	graph.Options(g.in.Builder, n, opts)
	return table(graph.Edge[G, A]{Builder: g.in.Builder, Node: n, Keys: g.in.Keys, Values: accumulators})
}
