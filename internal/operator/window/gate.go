package window

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
)

// timeOutOfRange is the reason for dropping a record that no window can hold.
const timeOutOfRange = "time out of range"

// WireGate sets up the step that puts keys of type K within windowed ones, of type W.
func WireGate[K, V, W any](scope *plan.Scope, within func(*W) *K) error {
	gate := &gate[W, V]{}
	scope.Provide(gate)
	var next operator.Message[W, V]
	operator.Listen(scope, func(m *operator.Message[K, V]) error {
		if operator.DropsNull(scope, m) {
			return nil
		}
		if m.Time < 0 || m.Time > latestWindowTime {
			scope.Drop(timeOutOfRange)
			return nil
		}
		*within(&next.Key), next.Value, next.Time, next.Headers, next.Raw = m.Key, m.Value, m.Time, m.Headers, m.Raw
		return gate.send(scope, &next)
	})
	return nil
}

// WireLate sets up the stream of the records that the aggregates after a gate did not take.
func WireLate[K, V, W any](scope *plan.Scope, within func(*W) *K) error {
	gate, _ := scope.Parent(0).(*gate[W, V])
	out := operator.NewPipe[K, V](scope)
	gate.late = append(gate.late, func(m *operator.Message[W, V]) error {
		return out.Give(operator.Message[K, V]{Key: *within(&m.Key), Value: m.Value, Time: m.Time, Headers: m.Headers, Raw: m.Raw})
	})
	return nil
}

// A gate hands records to the aggregates. Those say which are late, since
// that depends on the sessions that are open.
type gate[W, V any] struct {
	takers []func(*operator.Message[W, V]) (taken bool, watermark int64, err error)
	late   []func(*operator.Message[W, V]) error
}

// Listen adds an aggregate.
func (g *gate[W, V]) Listen(take func(*operator.Message[W, V]) (bool, int64, error)) {
	g.takers = append(g.takers, take)
}

func (g *gate[W, V]) send(scope *plan.Scope, m *operator.Message[W, V]) error {
	late, lateAt := false, int64(0)
	for _, take := range g.takers {
		taken, watermark, err := take(m)
		if err != nil {
			return err
		}
		if !taken {
			late, lateAt = true, watermark
		}
	}
	if !late {
		return nil
	}
	scope.DropLate(m.Time, lateAt)
	for _, take := range g.late {
		if err := take(m); err != nil {
			return err
		}
	}
	return nil
}
