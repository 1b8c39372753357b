package ktable

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/table"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
)

// Filter keeps the rows for which keep returns true. A row that no longer
// passes is deleted.
func Filter[K, V any](t topology.Table[K, V], keep func(K, V) bool, opts ...topology.Option) topology.Table[K, V] {
	in := edge(t)
	n := table.Derive(in, "Filter", func(key K, from, to *table.Row[V]) error {
		if keep(key, from.Value) {
			*to = *from
		}
		return nil
	})
	in.Builder.Require(n, "the function", keep != nil)
	plan.Options(in.Builder, n, opts)
	return asTable(in.At(n))
}

// MapValues replaces each row's value. The result is not stored: f runs again
// whenever a join looks the row up.
func MapValues[K, V, W any](t topology.Table[K, V], f func(K, V) (W, error), opts ...topology.Option) topology.Table[K, W] {
	in := edge(t)
	n := table.Derive(in, "MapValues", func(key K, from *table.Row[V], to *table.Row[W]) (err error) {
		to.Present = true
		to.Value, err = f(key, from.Value)
		return operator.FromUser(err)
	})
	in.Builder.Require(n, "the function", f != nil)
	plan.Options(in.Builder, n, opts)
	return asTable(plan.Edge[K, W]{Builder: in.Builder, Node: n, Keys: in.Keys})
}

// WithValueSerde says how later steps store and repartition values that a step
// such as [MapValues] or [Join] has made.
func WithValueSerde[K, V any](t topology.Table[K, V], values serde.Serde[V]) topology.Table[K, V] {
	out := edge(t)
	out.Node = table.Derive(out, "WithValueSerde", func(_ K, from, to *table.Row[V]) error {
		to.Value, to.Present = from.Value, true
		return nil
	})
	out.Node.Hidden, out.Values = true, values
	out.Builder.Require(out.Node, "the serde", values != nil)
	return asTable(out)
}

// SkipUnchanged passes on only the changes that give a row another value than it
// last passed on, which it keeps in a store with the given name. A row whose update
// is skipped keeps its earlier timestamp.
//
// Values are compared as their serde keeps them: fields that it does not write
// play no part, nor does the order in which it writes a map.
func SkipUnchanged[K, V any](t topology.Table[K, V], name string, opts ...topology.Option) topology.Table[K, V] {
	in := edge(t)
	// The node is a Join so that the table upstream has a store. One without replaces
	// a key's outputs when the key changes again in a commit, and an update that was
	// skipped would replace them with nothing.
	changes := in.Then(&plan.Node{Op: "SkipUnchanged", Kind: plan.Join, Table: true, Hidden: true, Wire: func(scope *plan.Scope) error {
		scope.Provide(scope.Parent(0))
		return nil
	}})
	n := in.At(changes).Then(&plan.Node{Op: "SkipUnchanged", Name: name, Kind: plan.Root, Table: true, Stores: true, FollowsParent: true})
	n.Reading = operator.ReadStamped[K](in.Values)
	in.Builder.Claim(n)
	in.RequireValues(n, "ktable")
	plan.Options(in.Builder, n, opts)
	n.Wire = func(s *plan.Scope) error { return table.WireSkipUnchanged[K](s, in.Values) }
	return asTable(in.At(n))
}

// Materialize keeps a table's rows in a store with the given name, where package
// query can read them. It is for a table that has no store of its own, such as a
// join's result. The store holds what [To] would leave in a compacted topic, so a
// window stays for good; to keep windows for a while, use [Expire] instead.
func Materialize[K, V any](t topology.Table[K, V], name string, opts ...topology.Option) {
	in := edge(t)
	n := in.Then(&plan.Node{Op: "Materialize", Name: name, Table: true, Stores: true, Reading: operator.ReadStamped[K](in.Values)})
	in.Builder.Claim(n)
	in.RequireValues(n, "ktable")
	plan.Options(in.Builder, n, opts)
	n.Wire = func(s *plan.Scope) error { return table.WireMaterialize[K](s, in.Values) }
}
