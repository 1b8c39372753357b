package operator

import (
	"fmt"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// Route declares that each record of a stream is written to the topic chosen for it.
func Route[K, V any](in plan.Edge[K, V], choose func(*Message[K, V]) (plan.Topic[K, V], error)) *plan.Node {
	return in.Then(&plan.Node{Op: "Route", Kind: plan.Router, Picks: true, Wire: func(scope *plan.Scope) error {
		writers := map[string]func(*Message[K, V]) error{}
		Listen(scope, func(m *Message[K, V]) error {
			scope.Enter()
			watch := WatchValue(scope, &m.Value)
			topic, err := choose(m)
			if err = watch.End(FromUser(err)); err != nil {
				return err
			}
			if writers[topic.Name] == nil {
				sink, err := openRoute(scope.Task, topic)
				if err != nil {
					return err
				}
				writers[topic.Name] = writeTo(scope, topic, sink)
			}
			return writers[topic.Name](m)
		})
		return nil
	}})
}

func openRoute[K, V any](t *task.Context, topic plan.Topic[K, V]) (task.Sink, error) {
	switch {
	case !plan.LegalName(topic.Name):
		return task.Sink{}, FromUser(fmt.Errorf("the function chose topic %s, whose name must be %s", task.Quote([]byte(topic.Name)), plan.NameRule))
	case topic.Keys == nil || topic.Values == nil || topic.Partitioner.Place == nil:
		return task.Sink{}, fmt.Errorf("the function chose topic %q with a nil serde or partitioner", topic.Name)
	}
	return t.Outputs.Route(topic.Name, topic.Partitioner)
}
