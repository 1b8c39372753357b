package kstream

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/topology"
)

// Branch splits a stream in two: the records for which match returns true, and the
// rest, which includes those with a null value. For more branches, split the rest
// again; each record then takes the first that fits.
func Branch[K, V any](s topology.Stream[K, V], match func(K, V) bool) (matched, rest topology.Stream[K, V]) {
	in := edge(s)
	fork := in.At(in.Then(&plan.Node{Op: "Branch", Picks: true, Wire: func(scope *plan.Scope) error {
		sides := branchSides[K, V]{}
		scope.Provide(sides)
		operator.Listen(scope, func(m *operator.Message[K, V]) error {
			scope.Enter()
			watch := operator.WatchValue(scope, &m.Value)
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
		return stream(fork.At(fork.Then(&plan.Node{Op: "Branch", Hidden: true, Wire: func(scope *plan.Scope) error {
			scope.Parent(0).(branchSides[K, V])[matches] = operator.NewPipe[K, V](scope)
			return nil
		}})))
	}
	return side(true), side(false)
}

// branchSides holds the pipe for each answer.
type branchSides[K, V any] map[bool]*operator.Pipe[K, V]
