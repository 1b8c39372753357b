package kstream

import (
	"time"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/topology"
)

// From reads a topic as a stream.
func From[K, V any](b *topology.Builder, topic topology.Topic[K, V], opts ...topology.Option) topology.Stream[K, V] {
	out := operator.From((*plan.Builder)(b), plan.Opaque[plan.Topic[K, V]](topic).Reveal())
	plan.Options(out.Builder, out.Node.Parents[0], opts)
	return stream(out)
}

// To writes a stream to a topic. By default, the app creates one that is missing.
func To[K, V any](s topology.Stream[K, V], topic topology.Topic[K, V], opts ...topology.Option) {
	in := edge(s)
	plan.Options(in.Builder, operator.To(in, plan.Opaque[plan.Topic[K, V]](topic).Reveal(), false), opts)
}

func edge[K, V any](s topology.Stream[K, V]) plan.Edge[K, V] {
	return plan.Opaque[plan.Edge[K, V]](s).Reveal()
}

func stream[K, V any](e plan.Edge[K, V]) topology.Stream[K, V] {
	return topology.Stream[K, V](plan.Hide(e))
}

// Route writes each record to the topic that choose returns for it, with that
// topic's serdes and partitioner, which must be the same whenever its name is.
//
// Route creates no topic, and one that does not exist stops the app whatever its
// failure policy. The topic may not be one that the topology reads.
func Route[K, V any](s topology.Stream[K, V], choose func(topology.Record[K, V]) (topology.Topic[K, V], error), opts ...topology.Option) {
	in := edge(s)
	n := operator.Route(in, func(m *operator.Message[K, V]) (plan.Topic[K, V], error) {
		topic, err := choose(topology.Record[K, V]{
			Key: m.Key, Value: m.Value, NullKey: m.NullKey, NullValue: m.NullValue,
			Time: time.UnixMilli(m.Time), Headers: task.ConvertHeaders[topology.Header](m.Headers),
		})
		return plan.Opaque[plan.Topic[K, V]](topic).Reveal(), err
	})
	in.Builder.Require(n, "the function", choose != nil)
	plan.Options(in.Builder, n, opts)
}
