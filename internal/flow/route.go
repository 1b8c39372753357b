package flow

import (
	"fmt"

	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/internal/graph"
)

// Route declares that each record of a stream is written to the topic chosen for it.
func Route[K, V any](in graph.Edge[K, V], choose func(*Message[K, V]) (graph.Topic[K, V], error)) *graph.Node {
	return in.Then(&graph.Node{Op: "Route", Kind: graph.Router, Picks: true, Wire: func(scope *graph.Scope) error {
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

func openRoute[K, V any](task *engine.Task, topic graph.Topic[K, V]) (engine.Sink, error) {
	switch {
	case !graph.LegalName(topic.Name):
		return engine.Sink{}, FromUser(fmt.Errorf("the function chose topic %s, whose name must be %s", engine.Quote([]byte(topic.Name)), graph.NameRule))
	case topic.Keys == nil || topic.Values == nil || topic.Partitioner.Place == nil:
		return engine.Sink{}, fmt.Errorf("the function chose topic %q with a nil serde or partitioner", topic.Name)
	}
	return task.Route(topic.Name, topic.Partitioner)
}
