package kstream

import (
	"bytes"
	"cmp"

	"github.com/weirstreams/weir/internal/flow"
	"github.com/weirstreams/weir/internal/graph"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
)

// A foldInput is one stream of an aggregate, with the type of its values hidden.
type foldInput[K, A any] struct {
	builder  *graph.Builder
	node     *graph.Node
	keys     serde.Serde[K]
	windows  *windowing[K]
	lacksAdd bool
	commutes bool // the order of its records makes no difference

	// listen has the step take the stream, which is its parent with that index.
	listen func(scope *graph.Scope, parent int, values *flow.Codec[A], into addToTable[K, A])
}

// A merger combines two sessions' accumulators.
type merger[K, A any] func(values *flow.Codec[A], key K, earlier, later A) (A, error)

type addToTable[K, A any] func(id []byte, r *flow.Addition[K, A]) (taken bool, err error)

func inputOf[K, V, A any](g Grouped[K, V], add func(*flow.Codec[A], *flow.Message[K, V], *flow.Accumulator[A]) error) foldInput[K, A] {
	in := foldInput[K, A]{builder: g.in.Builder, node: g.in.Node, keys: g.in.Keys, windows: g.windows}
	in.listen = func(scope *graph.Scope, parent int, values *flow.Codec[A], into addToTable[K, A]) {
		keys, admission := flow.Keys[K](scope), flow.NewAdmission(scope)
		apply := func(m *flow.Message[K, V], acc *flow.Accumulator[A]) error {
			watch := flow.WatchValue(scope, &m.Value)
			err := watch.End(add(values, m, acc))
			acc.Rows++
			return err
		}
		again := repeater(scope, g.in.Values, keys, apply)
		var current *flow.Message[K, V]
		r := &flow.Addition[K, A]{
			Fold:  func(acc *flow.Accumulator[A]) error { return apply(current, acc) },
			Again: func(id []byte) (flow.Fold[A], int) { return again(id, current) },
		}
		take := func(m *flow.Message[K, V]) (bool, error) {
			id, err := keys.Encode(m.Key)
			if err == nil {
				err = admission.Check(id, m.Time)
			}
			if err != nil {
				return false, err
			}
			current, r.Key, r.Time, r.Size = m, &m.Key, m.Time, len(m.Raw)
			return into(id, r)
		}
		if gate, ok := scope.Parent(parent).(*windowGate[K, V]); ok {
			gate.takers = append(gate.takers, func(m *flow.Message[K, V]) (bool, error) {
				taken, err := take(m)
				if !taken {
					gate.watermark = r.Watermark
				}
				return taken, err
			})
			return
		}
		flow.ListenToSide(scope, parent, func(m *flow.Message[K, V]) (err error) {
			if !dropsNull(scope, m) {
				_, err = take(m)
			}
			return err
		})
	}
	return in
}

func dropsNull[K, V any](scope *graph.Scope, m *flow.Message[K, V]) bool {
	if m.NullKey {
		scope.Drop(flow.NoKey)
	} else if m.NullValue {
		scope.Drop(flow.NoValue)
	}
	return m.NullKey || m.NullValue
}

// fold declares n as the aggregate of some streams. With no merge for sessions, it
// takes one as an option.
func fold[K, A any](n *graph.Node, inputs []foldInput[K, A], values serde.Serde[A], merge merger[K, A], opts []topology.Option) graph.Edge[K, A] {
	b := declareFold(n, inputs)
	n.Reading = flow.ReadAggregate[K](values)
	w := inputs[0].windows
	if w != nil {
		n.Wraps, n.Keys, n.Settings, n.Retimes = true, inputs[0].keys, w.Settings(), w.Final
		n.Reading.Windows = w.Windowing
		how := graph.Time{Ordered: !inputs[0].commutes}
		if w.Final {
			how.Hold = w.EarliestResult
		}
		n.Time = w.Declare(how)
	}
	if merge == nil && w != nil && w.Kind == flow.SessionWindows {
		merge = mergeOption[K, A](b, n, opts)
	} else {
		graph.Options(b, n, opts)
	}
	n.Wire = func(scope *graph.Scope) error {
		codec, into, err := openFold(scope, values, w, merge)
		if err != nil {
			return err
		}
		for i, in := range inputs {
			in.listen(scope, i, codec, into)
		}
		return nil
	}
	return graph.Edge[K, A]{Builder: b, Node: n, Keys: inputs[0].keys, Values: values}
}

func declareFold[K, A any](n *graph.Node, inputs []foldInput[K, A]) (b *graph.Builder) {
	n.Kind, n.Table, n.Stores, n.EveryUpdate = graph.Root, true, true, true
	for _, in := range inputs {
		b, n.Parents = cmp.Or(b, in.builder), append(n.Parents, in.node)
	}
	b.Claim(b.Add(n))
	first := inputs[0].windows
	for i, in := range inputs {
		if in.builder != b {
			in.builder.Errorf(n, graph.MixedBuilders)
		}
		b.Require(n, "the add function", !in.lacksAdd)
		if (in.windows == nil) != (first == nil) || first != nil && !in.windows.Equal(first.Windowing) {
			b.Errorf(n, "streams 1 and %d are not windowed alike; give every WindowBy the same windows and options", i+1)
		}
	}
	return b
}

func mergeOption[K, A any](b *graph.Builder, n *graph.Node, opts []topology.Option) merger[K, A] {
	given, ok := graph.Options(b, n, opts, mergeSessions)[mergeSessions]
	merge, fits := given.(func(K, A, A) (A, error))
	switch {
	case !ok:
		b.Errorf(n, "it cannot merge sessions; add the option kstream.MergeSessions")
	case !fits:
		b.Errorf(n, "MergeSessions has a %T; it needs a %T", given, merge)
	default:
		b.Require(n, "the function of MergeSessions", merge != nil)
	}
	return func(_ *flow.Codec[A], key K, earlier, later A) (A, error) { return merge(key, earlier, later) }
}

func openFold[K, A any](scope *graph.Scope, values serde.Serde[A], w *windowing[K], merge merger[K, A]) (*flow.Codec[A], addToTable[K, A], error) {
	if w == nil {
		table, err := flow.NewAggregate[K](scope, values)
		return table.Values, table.Add, err
	}
	table, err := flow.NewWindowTable[K](scope, values, w.Windowing)
	if err != nil {
		return nil, nil, err
	}
	table.SetSpan = w.setSpan
	table.Merge = func(key K, earlier, later A) (A, error) { return merge(table.Values, key, earlier, later) }
	return table.Values, table.Add, nil
}

func foldedTable[K, A any](e graph.Edge[K, A]) topology.Table[K, A] {
	return topology.Table[K, A](graph.Hide(e))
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
