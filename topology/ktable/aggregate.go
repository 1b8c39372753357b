package ktable

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
)

// Count counts the rows of each group, in a store with the given name.
func Count[G, V any](g Grouped[G, V], name string, opts ...topology.Option) topology.Table[G, int64] {
	return fold(g, &plan.Node{Op: "Count", Name: name}, serde.Int64(), opts, func(*plan.Scope, string) folder[G, int64] {
		return func(_ G, change *task.Row, acc *operator.Accumulator[int64]) error {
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
	n := &plan.Node{Op: "Aggregate", Name: name, ReadsOld: true}
	out := fold(g, n, accumulators, opts, func(scope *plan.Scope, topic string) folder[G, A] {
		values := operator.Values(scope, g.in.Values, topic)
		apply := func(f func(G, V, A) (A, error), key G, encoded []byte, acc *A) error {
			if encoded == nil {
				return nil
			}
			value, err := values.Decode(encoded)
			if err != nil {
				return err
			}
			*acc, err = f(key, value, *acc)
			return operator.FromUser(err)
		}
		return func(key G, change *task.Row, acc *operator.Accumulator[A]) error {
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
type folder[G, A any] func(key G, change *task.Row, acc *operator.Accumulator[A]) error

// growth returns the number of rows that a change adds to its group.
func growth(change *task.Row) (rows int64) {
	if change.Value != nil {
		rows++
	}
	if change.Old != nil {
		rows--
	}
	return rows
}

func fold[G, V, A any](g Grouped[G, V], n *plan.Node, accumulators serde.Serde[A], opts []topology.Option,
	newFolder func(scope *plan.Scope, topic string) folder[G, A],
) topology.Table[G, A] {
	consume(g, n, func(scope *plan.Scope, topic string) (func(*task.Row) error, error) {
		aggregate, err := operator.NewAggregate[G](scope, accumulators)
		keys, apply := operator.Keys[G](scope), newFolder(scope, topic)
		var key G
		return func(change *task.Row) (err error) {
			if key, err = keys.Decode(change.Key); err != nil {
				return err
			}
			return aggregate.Update(change.Key, &key, change.Time, len(change.Value), func(acc *operator.Accumulator[A]) error {
				err := apply(key, change, acc)
				acc.Rows += growth(change)
				return err
			})
		}, err
	})
	n.Reading = operator.ReadAggregate[G](accumulators)
	plan.Options(g.in.Builder, n, opts)
	return table(plan.Edge[G, A]{Builder: g.in.Builder, Node: n, Keys: g.in.Keys, Values: accumulators})
}
