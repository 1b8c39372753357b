package kstream

import (
	"slices"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/table"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
)

// Contributions are the streams of a [Cogroup], each with its way to add a value.
type Contributions[K, A any] struct {
	first  contribution[K, A]
	others []contribution[K, A]
}

type contribution[K, A any] func(initial func() A) foldInput[K, A]

// And returns the streams of both.
func (c Contributions[K, A]) And(more Contributions[K, A]) Contributions[K, A] {
	c.others = slices.Concat(c.others, []contribution[K, A]{more.first}, more.others)
	return c
}

// Contribute pairs a stream with the function that adds its values to an
// accumulator. Add may change the one that it is given, and returns the new one.
func Contribute[K, V, A any](g Grouped[K, V], add func(key K, value V, acc A) (A, error)) Contributions[K, A] {
	return Contributions[K, A]{first: func(initial func() A) foldInput[K, A] {
		in := inputOf(g, func(_ *operator.Codec[A], m *operator.Message[K, V], acc *table.Accumulator[A]) (err error) {
			if acc.Rows == 0 {
				acc.Value = initial()
			}
			acc.Value, err = add(m.Key, m.Value, acc.Value)
			return operator.FromUser(err)
		})
		in.lacksAdd = add == nil
		return in
	}}
}

// Cogroup is [Aggregate] for several streams, whose values may be of different
// types. Each key has one accumulator, in one store. The streams meet as the sides of
// a ktable.Join do.
//
// For windows, give every stream the same [WindowBy]. They share one watermark.
func Cogroup[K, A any](streams Contributions[K, A], name string, accumulators serde.Serde[A], initial func() A, opts ...topology.Option) topology.Table[K, A] {
	return cogroup("Cogroup", streams, name, accumulators, initial, opts)
}

func cogroup[K, A any](op string, streams Contributions[K, A], name string, accumulators serde.Serde[A], initial func() A, opts []topology.Option) topology.Table[K, A] {
	inputs := make([]foldInput[K, A], 1+len(streams.others))
	for i, start := range append([]contribution[K, A]{streams.first}, streams.others...) {
		if start != nil {
			inputs[i] = start(initial)
		}
	}
	out := fold(&plan.Node{Op: op, Name: name}, inputs, accumulators, nil, opts)
	out.Builder.Require(out.Node, "the serde", accumulators != nil)
	out.Builder.Require(out.Node, "the initial function", initial != nil)
	return foldedTable(out)
}
