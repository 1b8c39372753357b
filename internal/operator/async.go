package operator

import (
	"context"
	"slices"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// opConcurrent is the operator that makes async calls.
const opConcurrent = "MapConcurrent"

// Prefetchable reports whether a node's records can be worked out ahead of their turn:
// they come from one topic, through steps that keep nothing.
func Prefetchable(n *plan.Node) bool {
	switch {
	case n == nil || n.Kind == plan.Source || n.Kind == plan.Shuffle && !n.Optional:
		return true
	case n.Optional:
	case n.Kind != plan.Plain || len(n.Parents) != 1 || n.Table || n.Stores || n.EveryUpdate || n.Op == opConcurrent:
		return false
	}
	return Prefetchable(n.Parents[0])
}

func leadsToAsyncCall(s *plan.Step) bool { return slices.ContainsFunc(s.Children, onWayToAsyncCall) }

func onWayToAsyncCall(s *plan.Step) bool {
	return !s.Shuffled && Prefetchable(s.Parents[0]) && (s.Op == opConcurrent || leadsToAsyncCall(s))
}

// MapConcurrent declares the step that replaces each value by an async call. Its input
// must be Prefetchable, and all tasks share the limit.
func MapConcurrent[K, V, W any](in plan.Edge[K, V], name string, limit int, f func(context.Context, K, V) (W, error)) *plan.Node {
	slots := make(chan struct{}, limit)
	return in.Then(&plan.Node{Op: opConcurrent, Name: name, Wire: func(scope *plan.Scope) error {
		keys, caller, out := canonicalKeys(scope, in.Keys, scope.Changelog()), scope.Task.Calls.Caller(slots), NewPipe[K, W](scope)
		Listen(scope, func(m *Message[K, V]) (err error) {
			scope.Enter()
			if m.NullValue {
				return out.Send(&Message[K, W]{Key: m.Key, NullKey: m.NullKey, NullValue: true, Time: m.Time, Headers: m.Headers})
			}
			var id []byte
			if !m.NullKey {
				if id, err = keys.Encode(m.Key); err != nil {
					return err
				}
			}
			return caller.Call(id, func() task.Job { return slowJob(scope, *m, f, out) })
		})
		return nil
	}})
}

func slowJob[K, V, W any](scope *plan.Scope, m Message[K, V], f func(context.Context, K, V) (W, error), out *Pipe[K, W]) task.Job {
	next := Message[K, W]{Key: m.Key, NullKey: m.NullKey, Time: m.Time, Headers: m.Headers}
	watch := WatchValue(scope, &m.Value)
	return task.Job{
		Work: func(ctx context.Context) (err error) {
			next.Value, err = f(task.TraceContext(ctx, m.Headers), m.Key, m.Value)
			return err
		},
		Then: func() error {
			if err := watch.End(nil); err != nil {
				return err
			}
			return out.Send(&next)
		},
	}
}
