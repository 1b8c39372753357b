package operator

import (
	"reflect"
	"slices"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/serde"
)

// Merge declares the stream of the records of one or more others. It has the first
// key serde and the first value serde that any of them has. In place, streams that
// have kept their keys are held to one placement, as the sides of a join are.
func Merge[K, V any](streams []plan.Edge[K, V], inPlace bool) plan.Edge[K, V] {
	n := &plan.Node{Op: "Merge", Kind: plan.Merge}
	inPlace = inPlace && !slices.ContainsFunc(streams, func(in plan.Edge[K, V]) bool { return in.Rekeyed })
	var out plan.Edge[K, V]
	for _, in := range streams {
		n.Parents = append(n.Parents, in.Node)
		n.Rekeys = n.Rekeys || !inPlace && !plan.PlacedAlike(streams[0].Node, in.Node)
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
	n.Wire = func(scope *plan.Scope) error {
		merged := NewPipe[K, V](scope)
		for i, in := range streams {
			take := merged.Send
			if !sameSerde(in.Values, out.Values) {
				take = func(m *Message[K, V]) error {
					next := *m
					next.Raw = nil
					return merged.Give(next)
				}
			}
			ListenToSide(scope, i, take)
		}
		return nil
	}
	return out.At(out.Builder.Add(n))
}

func sameSerde[T any](a, b serde.Serde[T]) bool { return reflect.ValueOf(a).Comparable() && a == b }
