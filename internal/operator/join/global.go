package join

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
)

// WireGlobal sets up the join of a stream to a global table.
func WireGlobal[K, V, G, T, W any](global plan.Edge[G, T], left bool, pick func(K, V) (G, bool), f func(K, V, T, bool) (W, error)) func(*plan.Scope) error {
	return func(scope *plan.Scope) error {
		rows, out := operator.OpenGlobal(scope, global), operator.NewPipe[K, W](scope)
		take := func(m *operator.Message[K, V]) (err error) {
			var row T
			var found bool
			if key, ok := pick(m.Key, m.Value); ok {
				row, found, err = rows.Lookup(key)
			} else if !left {
				scope.Drop(operator.NoKey)
			}
			if err != nil || !found && !left {
				return err
			}
			value, err := f(m.Key, m.Value, row, found)
			if err != nil {
				return operator.FromUser(err)
			}
			return out.Give(operator.Message[K, W]{Key: m.Key, NullKey: m.NullKey, Value: value, Time: m.Time, Headers: m.Headers})
		}
		operator.Listen(scope, func(m *operator.Message[K, V]) error {
			if m.NullValue {
				scope.Drop(operator.NoValue)
				return nil
			}
			scope.Enter()
			watch := operator.WatchValue(scope, &m.Value)
			return watch.End(take(m))
		})
		return nil
	}
}
