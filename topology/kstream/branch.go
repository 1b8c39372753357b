package kstream

import (
	"github.com/weirstreams/weir/internal/flow"
	"github.com/weirstreams/weir/internal/graph"
	"github.com/weirstreams/weir/topology"
)

// Branch splits a stream in two: the records for which match returns true, and the
// rest, which includes those with a null value. For more branches, split the rest
// again; each record then takes the first that fits.
func Branch[K, V any](s topology.Stream[K, V], match func(K, V) bool) (matched, rest topology.Stream[K, V]) {
	in := edge(s)
	fork := in.At(in.Then(&graph.Node{Op: "Branch", Picks: true, Wire: func(scope *graph.Scope) error {
		sides := branchSides[K, V]{}
		scope.Provide(sides)
		flow.Listen(scope, func(m *flow.Message[K, V]) error {
			scope.Enter()
			watch := flow.WatchValue(scope, &m.Value)
			matches := !m.NullValue && match(m.Key, m.Value)
			if err := watch.End(nil); err != nil {
				return err
			}
			return sides[matches].Send(m)
		})
		return nil
	}}))
	in.Builder.Require(fork.Node, "the function", match != nil)

	side := func(matches bool) topology.Stream[K, V] {
		return stream(fork.At(fork.Then(&graph.Node{Op: "Branch", Hidden: true, Wire: func(scope *graph.Scope) error {
			scope.Parent(0).(branchSides[K, V])[matches] = flow.NewPipe[K, V](scope)
			return nil
		}})))
	}
	return side(true), side(false)
}

// branchSides holds the pipe for each answer.
type branchSides[K, V any] map[bool]*flow.Pipe[K, V]
