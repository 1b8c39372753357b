package kstream

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
)

// WithKeySerde says how later steps store and repartition keys that a step such
// as [Map] has made.
func WithKeySerde[K, V any](s topology.Stream[K, V], keys serde.Serde[K]) topology.Stream[K, V] {
	out := passOn(edge(s), "WithKeySerde", keys != nil, func(scope *plan.Scope, m *operator.Message[K, V]) (err error) {
		if !m.NullKey {
			m.Key, err = operator.CopyKey(scope, keys, m.Key)
		}
		return err
	})
	out.Keys = keys
	return stream(out)
}

// WithValueSerde says how later steps store and repartition the values.
func WithValueSerde[K, V any](s topology.Stream[K, V], values serde.Serde[V]) topology.Stream[K, V] {
	out := passOn(edge(s), "WithValueSerde", values != nil, func(scope *plan.Scope, m *operator.Message[K, V]) (err error) {
		if !m.NullValue {
			m.Value, err = operator.Values(scope, values, scope.Changelog()).Copy(m.Value, nil)
		}
		return err
	})
	out.Values = values
	return stream(out)
}

// passOn declares a step that only forgets how the values were encoded. In the test
// driver it also passes each record through the serde.
func passOn[K, V any](in plan.Edge[K, V], op string, hasSerde bool, relay func(*plan.Scope, *operator.Message[K, V]) error) plan.Edge[K, V] {
	n := operator.Stateless(in, op, true, func(scope *plan.Scope, m *operator.Message[K, V], out *operator.Pipe[K, V]) error {
		next := *m
		next.Raw = nil
		if scope.Watched() {
			relayed := next // a copy, so that next stays off the heap
			if err := relay(scope, &relayed); err != nil {
				return err
			}
			next = relayed
		}
		return out.Give(next)
	})
	n.Hidden = true
	in.Builder.Require(n, "the serde", hasSerde)
	return in.At(n)
}
