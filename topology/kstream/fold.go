package kstream

import (
	"bytes"
	"cmp"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
)

// A foldInput is one stream of an aggregate, with the type of its values hidden.
type foldInput[K, A any] struct {
	builder  *plan.Builder
	node     *plan.Node
	keys     serde.Serde[K]
	windows  *windowing[K]
	lacksAdd bool
	commutes bool // the order of its records makes no difference

	// listen has the step take the stream, which is its parent with that index.
	listen func(scope *plan.Scope, parent int, values *operator.Codec[A], into addToTable[K, A])
}

// A merger combines two sessions' accumulators.
type merger[K, A any] func(values *operator.Codec[A], key K, earlier, later A) (A, error)

type addToTable[K, A any] func(id []byte, r *operator.Addition[K, A]) (taken bool, err error)

func inputOf[K, V, A any](g Grouped[K, V], add func(*operator.Codec[A], *operator.Message[K, V], *operator.Accumulator[A]) error) foldInput[K, A] {
	in := foldInput[K, A]{builder: g.in.Builder, node: g.in.Node, keys: g.in.Keys, windows: g.windows}
	in.listen = func(scope *plan.Scope, parent int, values *operator.Codec[A], into addToTable[K, A]) {
		keys, admission := operator.Keys[K](scope), operator.NewAdmission(scope)
		apply := func(m *operator.Message[K, V], acc *operator.Accumulator[A]) error {
			watch := operator.WatchValue(scope, &m.Value)
			err := watch.End(add(values, m, acc))
			acc.Rows++
			return err
		}
		again := repeater(scope, g.in.Values, keys, apply)
		var current *operator.Message[K, V]
		r := &operator.Addition[K, A]{
			Fold:  func(acc *operator.Accumulator[A]) error { return apply(current, acc) },
			Again: func(id []byte) (operator.Fold[A], int) { return again(id, current) },
		}
		take := func(m *operator.Message[K, V]) (bool, error) {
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
			gate.takers = append(gate.takers, func(m *operator.Message[K, V]) (bool, error) {
				taken, err := take(m)
				if !taken {
					gate.watermark = r.Watermark
				}
				return taken, err
			})
			return
		}
		operator.ListenToSide(scope, parent, func(m *operator.Message[K, V]) (err error) {
			if !dropsNull(scope, m) {
				_, err = take(m)
			}
			return err
		})
	}
	return in
}

func dropsNull[K, V any](scope *plan.Scope, m *operator.Message[K, V]) bool {
	if m.NullKey {
		scope.Drop(operator.NoKey)
	} else if m.NullValue {
		scope.Drop(operator.NoValue)
	}
	return m.NullKey || m.NullValue
}

// fold declares n as the aggregate of some streams. With no merge for sessions, it
// takes one as an option.
func fold[K, A any](n *plan.Node, inputs []foldInput[K, A], values serde.Serde[A], merge merger[K, A], opts []topology.Option) plan.Edge[K, A] {
	b := declareFold(n, inputs)
	n.Reading = operator.ReadAggregate[K](values)
	w := inputs[0].windows
	if w != nil {
		n.Wraps, n.Keys, n.Settings, n.Retimes = true, inputs[0].keys, w.Settings(), w.Final
		n.Reading.Windows = w.Windowing
		how := plan.Time{Ordered: !inputs[0].commutes}
		if w.Final {
			how.Hold = w.EarliestResult
		}
		n.Time = w.Declare(how)
	}
	if merge == nil && w != nil && w.Kind == operator.SessionWindows {
		merge = mergeOption[K, A](b, n, opts)
	} else {
		plan.Options(b, n, opts)
	}
	n.Wire = func(scope *plan.Scope) error {
		codec, into, err := openFold(scope, values, w, merge)
		if err != nil {
			return err
		}
		for i, in := range inputs {
			in.listen(scope, i, codec, into)
		}
		return nil
	}
	return plan.Edge[K, A]{Builder: b, Node: n, Keys: inputs[0].keys, Values: values}
}

func declareFold[K, A any](n *plan.Node, inputs []foldInput[K, A]) (b *plan.Builder) {
	n.Kind, n.Table, n.Stores, n.EveryUpdate = plan.Root, true, true, true
	for _, in := range inputs {
		b, n.Parents = cmp.Or(b, in.builder), append(n.Parents, in.node)
	}
	b.Claim(b.Add(n))
	first := inputs[0].windows
	for i, in := range inputs {
		if in.builder != b {
			in.builder.Errorf(n, plan.MixedBuilders)
		}
		b.Require(n, "the add function", !in.lacksAdd)
		if (in.windows == nil) != (first == nil) || first != nil && !in.windows.Equal(first.Windowing) {
			b.Errorf(n, "streams 1 and %d are not windowed alike; give every WindowBy the same windows and options", i+1)
		}
	}
	return b
}

func mergeOption[K, A any](b *plan.Builder, n *plan.Node, opts []topology.Option) merger[K, A] {
	given, ok := plan.Options(b, n, opts, mergeSessions)[mergeSessions]
	merge, fits := given.(func(K, A, A) (A, error))
	switch {
	case !ok:
		b.Errorf(n, "it cannot merge sessions; add the option kstream.MergeSessions")
	case !fits:
		b.Errorf(n, "MergeSessions has a %T; it needs a %T", given, merge)
	default:
		b.Require(n, "the function of MergeSessions", merge != nil)
	}
	return func(_ *operator.Codec[A], key K, earlier, later A) (A, error) { return merge(key, earlier, later) }
}

func openFold[K, A any](scope *plan.Scope, values serde.Serde[A], w *windowing[K], merge merger[K, A]) (*operator.Codec[A], addToTable[K, A], error) {
	if w == nil {
		table, err := operator.NewAggregate[K](scope, values)
		return table.Values, table.Add, err
	}
	table, err := operator.NewWindowTable[K](scope, values, w.Windowing)
	if err != nil {
		return nil, nil, err
	}
	table.SetSpan = w.setSpan
	table.Merge = func(key K, earlier, later A) (A, error) { return merge(table.Values, key, earlier, later) }
	return table.Values, table.Add, nil
}

func foldedTable[K, A any](e plan.Edge[K, A]) topology.Table[K, A] {
	return topology.Table[K, A](plan.Hide(e))
}

// repeater returns the maker of folds that apply a message once more. They start
// from its bytes, since an accumulator may have kept the value itself and changed
// it since. A message whose bytes are not known has no such fold.
func repeater[K, V, A any](scope *plan.Scope, valueSerde serde.Serde[V], keys *operator.Codec[K],
	apply func(*operator.Message[K, V], *operator.Accumulator[A]) error,
) func(id []byte, m *operator.Message[K, V]) (operator.Fold[A], int) {
	if valueSerde == nil {
		return func([]byte, *operator.Message[K, V]) (operator.Fold[A], int) { return nil, 0 }
	}
	values := operator.Values(scope, valueSerde, scope.Changelog())
	return func(id []byte, m *operator.Message[K, V]) (operator.Fold[A], int) {
		if m.Raw == nil {
			return nil, 0
		}
		id, raw := bytes.Clone(id), bytes.Clone(m.Raw)
		return func(acc *operator.Accumulator[A]) (err error) {
			m := operator.Message[K, V]{Raw: raw}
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
