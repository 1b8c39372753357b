package kstream

import (
	"cmp"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/table"
	"github.com/weirstreams/weir/internal/operator/window"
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

	listen table.StreamFolder[K, A]
}

func inputOf[K, V, A any](g Grouped[K, V], add func(*operator.Codec[A], *operator.Message[K, V], *table.Accumulator[A]) error) foldInput[K, A] {
	return foldInput[K, A]{builder: g.in.Builder, node: g.in.Node, keys: g.in.Keys, windows: g.windows, listen: table.FolderOf(g.in.Values, add)}
}

// fold declares n as the aggregate of some streams. With no merge for sessions, it
// takes one as an option.
func fold[K, A any](n *plan.Node, inputs []foldInput[K, A], values serde.Serde[A], merge window.Merger[K, A], opts []topology.Option) plan.Edge[K, A] {
	b := declareFold(n, inputs)
	n.Reading = operator.ReadAggregate[K](values)
	w := inputs[0].windows
	if w != nil {
		n.WrapsKeys, n.Keys, n.Settings, n.Retimes = true, inputs[0].keys, w.Settings(), w.Final
		n.Reading.Windows = w.Windowing
		how := plan.Time{Ordered: !inputs[0].commutes}
		if w.Final {
			how.Hold = w.EarliestResult
		}
		n.Time = w.Declare(how)
	}
	if merge == nil && w != nil && w.Kind == window.SessionWindows {
		merge = mergeOption[K, A](b, n, opts)
	} else {
		plan.Options(b, n, opts)
	}
	var streams []table.StreamFolder[K, A]
	for _, in := range inputs {
		streams = append(streams, in.listen)
	}
	n.Wire = func(s *plan.Scope) error { return table.WireFold(s, values, streams) }
	if w != nil {
		n.Wire = func(s *plan.Scope) error { return window.WireFold(s, values, streams, w.Windowing, w.setSpan, merge) }
	}
	return plan.Edge[K, A]{Builder: b, Node: n, Keys: inputs[0].keys, Values: values}
}

func declareFold[K, A any](n *plan.Node, inputs []foldInput[K, A]) (b *plan.Builder) {
	n.Kind, n.Table, n.Stores, n.EveryUpdate, n.Folds = plan.Root, true, true, true, true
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

func mergeOption[K, A any](b *plan.Builder, n *plan.Node, opts []topology.Option) window.Merger[K, A] {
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

func foldedTable[K, A any](e plan.Edge[K, A]) topology.Table[K, A] {
	return topology.Table[K, A](plan.Hide(e))
}
