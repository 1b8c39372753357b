package ktable

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
)

// Filter keeps the rows for which keep returns true. A row that no longer
// passes is deleted.
func Filter[K, V any](t topology.Table[K, V], keep func(K, V) bool) topology.Table[K, V] {
	in := edge(t)
	n := derive(in, "Filter", func(key K, from, to *operator.Row[V]) error {
		if keep(key, from.Value) {
			*to = *from
		}
		return nil
	})
	in.Builder.Require(n, "the function", keep != nil)
	return table(in.At(n))
}

// MapValues replaces each row's value. The result is not stored: f runs again
// whenever a join looks the row up.
func MapValues[K, V, W any](t topology.Table[K, V], f func(K, V) (W, error)) topology.Table[K, W] {
	in := edge(t)
	n := derive(in, "MapValues", func(key K, from *operator.Row[V], to *operator.Row[W]) (err error) {
		to.Present = true
		to.Value, err = f(key, from.Value)
		return operator.FromUser(err)
	})
	in.Builder.Require(n, "the function", f != nil)
	return table(plan.Edge[K, W]{Builder: in.Builder, Node: n, Keys: in.Keys})
}

// WithValueSerde says how later steps store and repartition values that a step
// such as [MapValues] or [Join] has made.
func WithValueSerde[K, V any](t topology.Table[K, V], values serde.Serde[V]) topology.Table[K, V] {
	out := edge(t)
	out.Node = derive(out, "WithValueSerde", func(_ K, from, to *operator.Row[V]) error {
		to.Value, to.Present = from.Value, true
		return nil
	})
	out.Node.Hidden, out.Values = true, values
	out.Builder.Require(out.Node, "the serde", values != nil)
	return table(out)
}

// derive declares a table whose rows follow from those present in another.
func derive[K, V, W any](in plan.Edge[K, V], op string, f func(key K, from *operator.Row[V], to *operator.Row[W]) error) *plan.Node {
	return in.Then(&plan.Node{Op: op, Table: true, Wire: func(scope *plan.Scope) error {
		parent := operator.Table[K, V](scope, 0)
		scope.Provide(&operator.Cell[K, W]{
			Settler: parent.Settler, Changed: parent.Changed, Existed: parent.Existed,
			Load: func(to *operator.Row[W]) error {
				from, err := parent.Row()
				to.Time = from.Time
				if err != nil || !from.Present {
					return err
				}
				scope.Enter()
				watch := operator.WatchValue(scope, &from.Value)
				return watch.End(f(parent.Settler.Key, from, to))
			},
		})
		return nil
	}})
}
