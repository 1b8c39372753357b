package kstream

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/table"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
)

// Grouped is a stream with each key's records in one partition, ready to be
// aggregated. Aggregates drop a record whose key or value is null, and count it.
type Grouped[K, V any] struct {
	in      plan.Edge[K, V]
	windows *windowing[K] // nil unless it comes from WindowBy
}

// GroupByKey groups a stream by the keys that it has. If a step has changed
// them, the records go through an internal topic with the given name.
func GroupByKey[K, V any](s topology.Stream[K, V], name string, opts ...topology.Option) Grouped[K, V] {
	return group(edge(s), "GroupByKey", name, opts)
}

// GroupBy is [Rekey] followed by [GroupByKey].
func GroupBy[K, V, G any](s topology.Stream[K, V], name string, keys serde.Serde[G], f func(K, V) (G, bool), opts ...topology.Option) Grouped[G, V] {
	rekeyed := rekey(edge(s), "GroupBy", keys, f)
	rekeyed.Node.Name, rekeyed.Node.Hidden = name, true
	return group(rekeyed, "GroupBy", name, opts)
}

func group[K, V any](in plan.Edge[K, V], op, name string, opts []topology.Option) Grouped[K, V] {
	if in.Rekeyed {
		in = repartition(in, op, name)
	} else {
		in = in.At(operator.Stateless(in, op, true, func(_ *plan.Scope, m *operator.Message[K, V], out *operator.Pipe[K, V]) error { return out.Send(m) }))
		in.Node.Name = name
	}
	in.Builder.Claim(in.Node)
	plan.Options(in.Builder, in.Node, opts)
	return Grouped[K, V]{in: in}
}

// Count counts the records of each key, in a store with the given name.
func Count[K, V any](g Grouped[K, V], name string, opts ...topology.Option) topology.Table[K, int64] {
	in := inputOf(g, func(_ *operator.Codec[int64], _ *operator.Message[K, V], acc *table.Accumulator[int64]) error {
		acc.Value++
		return nil
	})
	sum := func(_ *operator.Codec[int64], _ K, earlier, later int64) (int64, error) { return earlier + later, nil }
	in.commutes = true
	return foldedTable(fold(&plan.Node{Op: "Count", Name: name}, []foldInput[K, int64]{in}, serde.Int64(), sum, opts))
}

// Reduce combines the values of each key, in their order of arrival, in a store
// with the given name. The first value starts the result. F may change the
// result that it is given, and returns the new one. It also merges sessions, and is
// then given the later one as the value.
func Reduce[K, V any](g Grouped[K, V], name string, f func(key K, result, value V) (V, error), opts ...topology.Option) topology.Table[K, V] {
	in := inputOf(g, func(values *operator.Codec[V], m *operator.Message[K, V], acc *table.Accumulator[V]) error {
		// F may return the value itself, which it would then be free to change.
		value, err := values.Copy(m.Value, m.Raw)
		if err == nil && acc.Rows > 0 {
			value, err = f(m.Key, acc.Value, value)
			err = operator.FromUser(err)
		}
		acc.Value = value
		return err
	})
	merge := func(_ *operator.Codec[V], key K, earlier, later V) (V, error) { return f(key, earlier, later) }
	out := fold(&plan.Node{Op: "Reduce", Name: name}, []foldInput[K, V]{in}, g.in.Values, merge, opts)
	g.in.Builder.Require(out.Node, "the function", f != nil)
	g.in.RequireValues(out.Node, "kstream")
	return foldedTable(out)
}

// Aggregate folds the values of each key, in their order of arrival, into an
// accumulator that initial starts, in a store with the given name. Add may change
// the accumulator that it is given, and returns the new one. Over sessions it needs
// the option [MergeSessions].
func Aggregate[K, V, A any](g Grouped[K, V], name string, accumulators serde.Serde[A], initial func() A,
	add func(key K, value V, acc A) (A, error), opts ...topology.Option,
) topology.Table[K, A] {
	return cogroup("Aggregate", Contribute(g, add), name, accumulators, initial, opts)
}
