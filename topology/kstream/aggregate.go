package kstream

import (
	"bytes"

	"github.com/weirstreams/weir/internal/flow"
	"github.com/weirstreams/weir/internal/graph"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
)

// Grouped is a stream with each key's records in one partition, ready to be
// aggregated. Aggregates drop a record whose key or value is null, and count it.
type Grouped[K, V any] struct{ in graph.Edge[K, V] }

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

func group[K, V any](in graph.Edge[K, V], op, name string, opts []topology.Option) Grouped[K, V] {
	if in.Rekeyed {
		in = repartition(in, op, name)
	} else {
		in = in.At(step(in, op, true, func(_ *graph.Scope, m *flow.Message[K, V], out *outlet[K, V]) error { return out.Send(m) }))
		in.Node.Name = name
	}
	in.Builder.Claim(in.Node)
	graph.Options(in.Builder, in.Node, opts)
	return Grouped[K, V]{in}
}

// Count counts the records of each key, in a store with the given name.
func Count[K, V any](g Grouped[K, V], name string, opts ...topology.Option) topology.Table[K, int64] {
	table, _ := fold(g, "Count", name, serde.Int64(), opts, func(_ *flow.Codec[int64], _ *flow.Message[K, V], acc *flow.Accumulator[int64]) error {
		acc.Value++
		return nil
	})
	return table
}

// Reduce combines the values of each key, in their order of arrival, in a store
// with the given name. The first value starts the result. F may change the
// result that it is given, and returns the new one.
func Reduce[K, V any](g Grouped[K, V], name string, f func(key K, result, value V) (V, error), opts ...topology.Option) topology.Table[K, V] {
	table, n := fold(g, "Reduce", name, g.in.Values, opts, func(values *flow.Codec[V], m *flow.Message[K, V], acc *flow.Accumulator[V]) error {
		// F may return the value itself, which it would then be free to change.
		value, err := values.Copy(m.Value, m.Raw)
		if err == nil && acc.Rows > 0 {
			value, err = f(m.Key, acc.Value, value)
			err = flow.FromUser(err)
		}
		acc.Value = value
		return err
	})
	g.in.Builder.Require(n, "the function", f != nil)
	g.in.RequireValues(n, "kstream")
	return table
}

// Aggregate folds the values of each key, in their order of arrival, into an
// accumulator that initial starts, in a store with the given name. Add may change
// the accumulator that it is given, and returns the new one.
func Aggregate[K, V, A any](g Grouped[K, V], name string, accumulators serde.Serde[A], initial func() A,
	add func(key K, value V, acc A) (A, error), opts ...topology.Option,
) topology.Table[K, A] {
	table, n := fold(g, "Aggregate", name, accumulators, opts, func(_ *flow.Codec[A], m *flow.Message[K, V], acc *flow.Accumulator[A]) (err error) {
		if acc.Rows == 0 {
			acc.Value = initial()
		}
		acc.Value, err = add(m.Key, m.Value, acc.Value)
		return flow.FromUser(err)
	})
	g.in.Builder.Require(n, "the serde", accumulators != nil)
	g.in.Builder.Require(n, "the initial function", initial != nil)
	g.in.Builder.Require(n, "the add function", add != nil)
	return table
}

func fold[K, V, A any](g Grouped[K, V], op, name string, values serde.Serde[A], opts []topology.Option,
	add func(*flow.Codec[A], *flow.Message[K, V], *flow.Accumulator[A]) error,
) (topology.Table[K, A], *graph.Node) {
	b := g.in.Builder
	n := g.in.Then(&graph.Node{Op: op, Name: name, Kind: graph.Root, Table: true, Stores: true, EveryUpdate: true})
	b.Claim(n)
	graph.Options(b, n, opts)
	n.Wire = func(scope *graph.Scope) error {
		table, err := flow.NewAggregate[K](scope, values)
		keys := flow.Keys[K](scope)
		apply := func(m *flow.Message[K, V], acc *flow.Accumulator[A]) error {
			watch := flow.WatchValue(scope, &m.Value)
			err := watch.End(add(table.Values, m, acc))
			acc.Rows++
			return err
		}
		again := repeater(scope, g.in.Values, keys, apply)
		flow.Listen(scope, func(m *flow.Message[K, V]) error {
			switch {
			case m.NullKey:
				scope.Drop(flow.NoKey)
				return nil
			case m.NullValue:
				scope.Drop(flow.NoValue)
				return nil
			}
			id, err := keys.Encode(m.Key)
			if err != nil {
				return err
			}
			if scope.Task.Undoable() {
				if err := table.Protect(id, m.Time, func() (flow.Fold[A], int) { return again(id, m) }); err != nil {
					return flow.WithKey(scope.Task, m.Key, err)
				}
			}
			return table.Update(id, &m.Key, m.Time, len(m.Raw), func(acc *flow.Accumulator[A]) error { return apply(m, acc) })
		})
		return err
	}
	return topology.Table[K, A](graph.Hide(graph.Edge[K, A]{Builder: b, Node: n, Keys: g.in.Keys, Values: values})), n
}

// repeater returns the maker of folds that apply a message once more. They start
// from its bytes, since an accumulator may have kept the value itself and changed
// it since. A message whose bytes are not known has no such fold.
func repeater[K, V, A any](scope *graph.Scope, valueSerde serde.Serde[V], keys *flow.Codec[K],
	apply func(*flow.Message[K, V], *flow.Accumulator[A]) error,
) func(id []byte, m *flow.Message[K, V]) (flow.Fold[A], int) {
	if valueSerde == nil {
		return func([]byte, *flow.Message[K, V]) (flow.Fold[A], int) { return nil, 0 }
	}
	values := flow.Values(scope, valueSerde, scope.Changelog())
	return func(id []byte, m *flow.Message[K, V]) (flow.Fold[A], int) {
		if m.Raw == nil {
			return nil, 0
		}
		id, raw := bytes.Clone(id), bytes.Clone(m.Raw)
		return func(acc *flow.Accumulator[A]) (err error) {
			m := flow.Message[K, V]{Raw: raw}
			if m.Key, err = keys.Decode(id); err != nil {
				return err
			}
			if m.Value, err = values.Decode(raw); err != nil {
				return err
			}
			return apply(&m, acc)
		}, len(id) + len(raw)
	}
}
