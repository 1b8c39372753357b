package flow

import (
	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/internal/graph"
)

// Repartition declares n as the step that moves a stream's records to the
// partitions of their keys.
func Repartition[K, V any](in graph.Edge[K, V], n *graph.Node) graph.Edge[K, V] {
	n.Kind, n.Keys = graph.Shuffle, in.Keys
	n.Send = func(scope *graph.Scope) error {
		keys, values := Keys[K](scope), Values(scope, in.Values, scope.Topic())
		shuffle := scope.Task.Shuffle(scope.Topic())
		Listen(scope, func(m *Message[K, V]) (err error) {
			scope.Enter()
			row := engine.Row{Time: m.Time, Headers: m.Headers}
			if !m.NullKey {
				row.Key, err = keys.Encode(m.Key)
			}
			if !m.NullValue && err == nil {
				row.Value, err = values.Reuse(m.Value, m.Raw)
			}
			if err != nil {
				return err
			}
			return shuffle.Write(&row)
		})
		return nil
	}
	n.Wire = func(scope *graph.Scope) error {
		keys, values := Keys[K](scope), Values(scope, in.Values, scope.Topic())
		out := NewPipe[K, V](scope)
		var m Message[K, V]
		scope.Task.OnRow(scope.Topic(), scope.Label, func(row *engine.Row) error {
			if err := m.decode(keys, row.Key, values, row.Value); err != nil {
				return err
			}
			m.Time, m.Headers = row.Time, row.Headers
			return out.Send(&m)
		})
		return nil
	}
	in.Rekeyed = false
	return in.At(in.Then(n))
}
