package kstream

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/topology"
)

// Merge gives the records of all the streams, each stream's in their order. The
// result has the first key serde and the first value serde that any of them has.
//
// The streams' topics may differ in partition count and partitioner. So unless the
// streams are branches of one, a later step that needs each key in one partition
// repartitions them, as after a change of keys. [MergeInPlace] spares that.
func Merge[K, V any](s topology.Stream[K, V], others ...topology.Stream[K, V]) topology.Stream[K, V] {
	return merge(s, others, false)
}

// MergeInPlace is [Merge] for topics with one partition count, partitioner and key
// schema id. Later steps read them where they lie, with no repartition.
// Each record is checked, and one that lies in
// another partition than its key's others stops the app.
func MergeInPlace[K, V any](s topology.Stream[K, V], others ...topology.Stream[K, V]) topology.Stream[K, V] {
	return merge(s, others, true)
}

func merge[K, V any](s topology.Stream[K, V], others []topology.Stream[K, V], inPlace bool) topology.Stream[K, V] {
	edges := []plan.Edge[K, V]{edge(s)}
	for _, other := range others {
		edges = append(edges, edge(other))
	}
	return stream(operator.Merge(edges, inPlace))
}

// FromAll reads several topics as one stream. It is [From] for each, with its own
// serdes, and then [Merge].
func FromAll[K, V any](b *topology.Builder, topics []topology.Topic[K, V], opts ...topology.Option) topology.Stream[K, V] {
	if len(topics) == 0 {
		builder := (*plan.Builder)(b)
		n := builder.Add(&plan.Node{Op: "FromAll", Kind: plan.Source})
		builder.Errorf(n, "the list of topics is empty")
		return stream(operator.Repartition(plan.Edge[K, V]{Builder: builder, Node: n}, &plan.Node{Optional: true}))
	}
	streams := make([]topology.Stream[K, V], len(topics))
	for i, topic := range topics {
		streams[i] = From(b, topic, opts...)
	}
	if len(streams) == 1 {
		return streams[0]
	}
	return Merge(streams[0], streams[1:]...)
}
