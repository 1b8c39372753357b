package kstream

import (
	"time"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/window"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
)

const (
	finalResults  = "FinalResults"
	mergeSessions = "MergeSessions"
)

// WindowBy sorts each key's records into windows by their event time. [Count],
// [Reduce], [Aggregate], [Top] and [Cogroup] then give a table with a row for each key and
// window. A window closes once the aggregate's watermark has passed its end and
// the grace, and then leaves the store; no tombstone is written for it.
//
// A record that no open window takes is dropped and counted; see [Late]. So is one
// from before 1970.
//
// It must be given a [topology.Grace]. It also takes the options [FinalResults],
// [topology.MaxTimeJump] and [topology.AdvanceWhenIdle].
func WindowBy[K, V any](g Grouped[K, V], windows topology.Windows, opts ...topology.Option) Grouped[topology.Windowed[K], V] {
	b := g.in.Builder
	n := g.in.Then(&plan.Node{Op: "WindowBy", EveryUpdate: true, Wire: func(s *plan.Scope) error { return window.WireGate[K, V](s, keyWithin[K]) }})
	if g.windows != nil {
		b.Errorf(n, "its input is already windowed; aggregate that, and group the result's stream")
	}
	options := plan.Options(b, n, opts, finalResults, operator.Grace, operator.MaxTimeJump, operator.AdvanceWhenIdle)
	operator.RequireGrace(b, n, options)
	w := &windowing[topology.Windowed[K]]{
		Windowing: window.WindowingOf(b, n, plan.Opaque[window.Windows](windows).Reveal(), options),
		innerKeys: g.in.Keys,
		setSpan: func(key *topology.Windowed[K], s operator.Span) {
			key.Start, key.End = time.UnixMilli(s.Start).UTC(), time.UnixMilli(s.End).UTC()
		},
	}
	_, w.Final = options[finalResults]
	keys := topology.WindowedSerde(g.in.Keys, topology.Sessions(0)) // which writes any window
	return Grouped[topology.Windowed[K], V]{plan.Edge[topology.Windowed[K], V]{Builder: b, Node: n, Keys: keys, Values: g.in.Values}, w}
}

func keyWithin[K any](key *topology.Windowed[K]) *K { return &key.Key }

// FinalResults makes each window appear in the table once, when it closes, and not
// with each change. It is an option of [WindowBy].
func FinalResults() topology.Option {
	return topology.Option(plan.Hide(plan.Option{Name: finalResults}))
}

// MergeSessions tells [Aggregate] or [Cogroup] how to combine two sessions that a
// record has bridged, and they need it for [topology.Sessions]. The key is that of
// the new session. Merge may change both accumulators, and returns the new one.
func MergeSessions[K, A any](merge func(key topology.Windowed[K], earlier, later A) (A, error)) topology.Option {
	return topology.Option(plan.Hide(plan.Option{Name: mergeSessions, Value: merge}))
}

// Late gives the records that came too late for the aggregates of a [WindowBy], as
// they were. They are counted as dropped all the same.
func Late[K, V any](g Grouped[topology.Windowed[K], V]) topology.Stream[K, V] {
	n := g.in.Then(&plan.Node{Op: "Late", Wire: func(s *plan.Scope) error { return window.WireLate[K, V](s, keyWithin[K]) }})
	out := plan.Edge[K, V]{Builder: g.in.Builder, Node: n, Values: g.in.Values}
	if g.windows == nil {
		out.Builder.Errorf(n, "its input has no windows to be late for; give it the result of WindowBy")
	} else {
		out.Keys, _ = g.windows.innerKeys.(serde.Serde[K])
	}
	return stream(out)
}

// A windowing is what WindowBy tells the aggregates, which know a windowed key only
// as their K.
type windowing[K any] struct {
	window.Windowing
	innerKeys any
	setSpan   func(*K, operator.Span)
}
