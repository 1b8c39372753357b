package table

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
)

// Derive declares a table whose rows follow from those present in another.
func Derive[K, V, W any](in plan.Edge[K, V], op string, f func(key K, from *Row[V], to *Row[W]) error) *plan.Node {
	return in.Then(&plan.Node{Op: op, Table: true, Wire: func(scope *plan.Scope) error {
		parent := Table[K, V](scope, 0)
		scope.Provide(&Cell[K, W]{
			Settler: parent.Settler, Changed: parent.Changed, Existed: parent.Existed,
			Load: func(key *Key[K], to *Row[W]) error {
				from, err := parent.Row(key)
				to.Time = from.Time
				if err != nil || !from.Present {
					return err
				}
				scope.Enter()
				watch := operator.WatchValue(scope, &from.Value)
				return watch.End(f(key.Value, from, to))
			},
		})
		return nil
	}})
}

// ToStream declares n as the step that gives a table's changes as a stream.
func ToStream[K, V any](in plan.Edge[K, V], n *plan.Node) plan.Edge[K, V] {
	n.Wire = func(scope *plan.Scope) error {
		out := operator.NewPipe[K, V](scope)
		Table[K, V](scope, 0).OnChange(func(key *Key[K], row *Row[V]) error {
			return out.Give(operator.Message[K, V]{Key: key.Value, Value: row.Value, NullValue: !row.Present, Time: row.Time, Headers: scope.Task.Trace(), Raw: row.Raw})
		})
		return nil
	}
	return in.At(in.Then(n))
}
