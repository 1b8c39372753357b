package kstream

import (
	"github.com/weirstreams/weir/internal/flow"
	"github.com/weirstreams/weir/internal/graph"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
)

// WithKeySerde says how later steps store and repartition keys that a step such
// as [Map] has made.
func WithKeySerde[K, V any](s topology.Stream[K, V], keys serde.Serde[K]) topology.Stream[K, V] {
	out := passOn(edge(s), "WithKeySerde", keys != nil)
	out.Keys = keys
	return stream(out)
}

// WithValueSerde says how later steps store and repartition the values.
func WithValueSerde[K, V any](s topology.Stream[K, V], values serde.Serde[V]) topology.Stream[K, V] {
	out := passOn(edge(s), "WithValueSerde", values != nil)
	out.Values = values
	return stream(out)
}

// passOn declares a step that only forgets how the values were encoded.
func passOn[K, V any](in graph.Edge[K, V], op string, hasSerde bool) graph.Edge[K, V] {
	n := step(in, op, true, func(_ *graph.Scope, m *flow.Message[K, V], out *outlet[K, V]) error {
		next := *m
		next.Raw = nil
		return out.give(next)
	})
	n.Hidden = true
	in.Builder.Require(n, "the serde", hasSerde)
	return in.At(n)
}
