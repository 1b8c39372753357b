package flow

import (
	"reflect"
	"slices"

	"github.com/weirstreams/weir/internal/graph"
	"github.com/weirstreams/weir/serde"
)

// Merge declares the stream of the records of one or more others. It has the first
// key serde and the first value serde that any of them has. In place, streams that
// have kept their keys are held to one placement, as the sides of a join are.
func Merge[K, V any](streams []graph.Edge[K, V], inPlace bool) graph.Edge[K, V] {
	n := &graph.Node{Op: "Merge", Kind: graph.Merge}
	inPlace = inPlace && !slices.ContainsFunc(streams, func(in graph.Edge[K, V]) bool { return in.Rekeyed })
	var out graph.Edge[K, V]
	for _, in := range streams {
		n.Parents = append(n.Parents, in.Node)
		n.Rekeys = n.Rekeys || !inPlace && !graph.PlacedAlike(streams[0].Node, in.Node)
		out.Rekeyed = out.Rekeyed || in.Rekeyed || n.Rekeys
		if out.Builder == nil {
			out.Builder = in.Builder
		}
		if out.Keys == nil {
			out.Keys = in.Keys
		}
		if out.Values == nil {
			out.Values = in.Values
		}
	}
	n.Wire = func(scope *graph.Scope) error {
		merged := NewPipe[K, V](scope)
		for i, in := range streams {
			take := merged.Send
			if !sameSerde(in.Values, out.Values) {
				var next Message[K, V]
				take = func(m *Message[K, V]) error {
					next = *m
					next.Raw = nil
					return merged.Send(&next)
				}
			}
			ListenToSide(scope, i, take)
		}
		return nil
	}
	return out.At(out.Builder.Add(n))
}

func sameSerde[T any](a, b serde.Serde[T]) bool { return reflect.ValueOf(a).Comparable() && a == b }
