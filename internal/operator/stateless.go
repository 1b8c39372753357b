package operator

import (
	"reflect"
	"slices"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/serde"
)

// A Handler is what a stateless step does with each message.
type Handler[K, V, L, W any] func(*plan.Scope, *Message[K, V], *Pipe[L, W]) error

// Stateless declares a step that keeps nothing.
func Stateless[K, V, L, W any](in plan.Edge[K, V], op string, hasFunc bool, handle Handler[K, V, L, W]) *plan.Node {
	n := in.Then(&plan.Node{Op: op, Wire: func(scope *plan.Scope) error {
		out, muted := NewPipe[L, W](scope), scope.Muted()
		Listen(scope, func(m *Message[K, V]) error {
			if muted {
				return nil
			}
			scope.Enter()
			watch := WatchValue(scope, &m.Value)
			return watch.End(handle(scope, m, out))
		})
		return nil
	}})
	in.Builder.Require(n, "the function", hasFunc)
	return n
}

// WithValue drops the messages whose value is null, and counts them.
func WithValue[K, V, L, W any](handle Handler[K, V, L, W]) Handler[K, V, L, W] {
	return func(scope *plan.Scope, m *Message[K, V], out *Pipe[L, W]) error {
		if m.NullValue {
			scope.Drop(NoValue)
			return nil
		}
		return handle(scope, m, out)
	}
}

// DropsNull counts a message whose key or value is null as dropped, and reports whether it is one.
func DropsNull[K, V any](scope *plan.Scope, m *Message[K, V]) bool {
	if m.NullKey {
		scope.Drop(NoKey)
	} else if m.NullValue {
		scope.Drop(NoValue)
	}
	return m.NullKey || m.NullValue
}

// GivePair sends on a key and a value that a function has made of a message.
func GivePair[K, V, L, W any](o *Pipe[L, W], from *Message[K, V], key L, value W) error {
	null := from.NullKey && IsZeroOf[K](key)
	return o.Give(Message[L, W]{Key: key, NullKey: null, Value: value, Time: from.Time, Headers: from.Headers})
}

// Branch declares the split of a stream in two.
func Branch[K, V any](in plan.Edge[K, V], match func(K, V) bool) (matched, rest plan.Edge[K, V]) {
	fork := in.At(in.Then(&plan.Node{Op: "Branch", Picks: true, Wire: func(scope *plan.Scope) error {
		sides := branchSides[K, V]{}
		scope.Provide(sides)
		Listen(scope, func(m *Message[K, V]) error {
			scope.Enter()
			watch := WatchValue(scope, &m.Value)
			matches := !m.NullValue && match(m.Key, m.Value)
			if err := watch.End(nil); err != nil {
				return err
			}
			return sides[matches].Send(m)
		})
		return nil
	}}))
	in.Builder.Require(fork.Node, "the function", match != nil)

	side := func(matches bool) plan.Edge[K, V] {
		return fork.At(fork.Then(&plan.Node{Op: "Branch", Hidden: true, Wire: func(scope *plan.Scope) error {
			scope.Parent(0).(branchSides[K, V])[matches] = NewPipe[K, V](scope)
			return nil
		}}))
	}
	return side(true), side(false)
}

// branchSides holds the pipe for each answer.
type branchSides[K, V any] map[bool]*Pipe[K, V]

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
