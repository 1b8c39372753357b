package kstream

import (
	"github.com/weirstreams/weir/internal/flow"
	"github.com/weirstreams/weir/internal/graph"
	"github.com/weirstreams/weir/topology"
)

// From reads a topic as a stream.
func From[K, V any](b *topology.Builder, topic topology.Topic[K, V], opts ...topology.Option) topology.Stream[K, V] {
	out := flow.From((*graph.Builder)(b), graph.Opaque[graph.Topic[K, V]](topic).Reveal())
	graph.Options(out.Builder, out.Node.Parents[0], opts)
	return stream(out)
}

// To writes a stream to a topic. By default, the app creates one that is missing.
func To[K, V any](s topology.Stream[K, V], topic topology.Topic[K, V], opts ...topology.Option) {
	in := edge(s)
	graph.Options(in.Builder, flow.To(in, graph.Opaque[graph.Topic[K, V]](topic).Reveal(), false), opts)
}

func edge[K, V any](s topology.Stream[K, V]) graph.Edge[K, V] {
	return graph.Opaque[graph.Edge[K, V]](s).Reveal()
}

func stream[K, V any](e graph.Edge[K, V]) topology.Stream[K, V] {
	return topology.Stream[K, V](graph.Hide(e))
}
