package kstream

import (
	"time"

	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/internal/flow"
	"github.com/weirstreams/weir/internal/graph"
	"github.com/weirstreams/weir/topology"
)

// Route writes each record to the topic that choose returns for it, with that
// topic's serdes and partitioner, which must be the same whenever its name is.
//
// Route creates no topic, and one that does not exist stops the app whatever its
// failure policy. The topic may not be one that the topology reads.
func Route[K, V any](s topology.Stream[K, V], choose func(topology.Record[K, V]) (topology.Topic[K, V], error), opts ...topology.Option) {
	in := edge(s)
	n := flow.Route(in, func(m *flow.Message[K, V]) (graph.Topic[K, V], error) {
		topic, err := choose(topology.Record[K, V]{
			Key: m.Key, Value: m.Value, NullKey: m.NullKey, NullValue: m.NullValue,
			Time: time.UnixMilli(m.Time), Headers: engine.ConvertHeaders[topology.Header](m.Headers),
		})
		return graph.Opaque[graph.Topic[K, V]](topic).Reveal(), err
	})
	in.Builder.Require(n, "the function", choose != nil)
	graph.Options(in.Builder, n, opts)
}
