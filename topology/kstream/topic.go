package kstream

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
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
