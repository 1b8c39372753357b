package kstream

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/topology"
)

// Peek shows each record to f and passes it on, for logs and metrics. A record with
// a null value is passed on unseen.
//
// What f does is no part of a transaction: after a crash it sees some records again.
func Peek[K, V any](s topology.Stream[K, V], f func(K, V)) topology.Stream[K, V] {
	in := edge(s)
	return stream(in.At(step(in, "Peek", f != nil, func(scope *plan.Scope, m *operator.Message[K, V], out *outlet[K, V]) error {
		if !m.NullValue && !scope.Task.Scouting() {
			f(m.Key, m.Value)
		}
		return out.Send(m)
	})))
}

// ForEach ends a stream in a call of f for each record. A record with a null value
// is dropped and counted.
//
// A record is committed only after f has returned for it, so f gets each at least
// once, and after a crash some again. It holds up its task; see [MapConcurrent] for
// slow calls.
func ForEach[K, V any](s topology.Stream[K, V], f func(K, V) error) {
	step(edge(s), "ForEach", f != nil, withValue(func(_ *plan.Scope, m *operator.Message[K, V], _ *outlet[K, V]) error {
		return operator.FromUser(f(m.Key, m.Value))
	}))
}
