package ktable

import (
	"github.com/weirstreams/weir/internal/flow"
	"github.com/weirstreams/weir/internal/graph"
	"github.com/weirstreams/weir/topology"
)

// Materialize keeps a table's rows in a store with the given name, where package
// query can read them. It is for a table that has no store of its own, such as a
// join's result. The store holds what [To] would leave in a compacted topic, so a
// window stays for good; to keep windows for a while, use [Expire] instead.
func Materialize[K, V any](t topology.Table[K, V], name string, opts ...topology.Option) {
	in := edge(t)
	n := in.Then(&graph.Node{Op: "Materialize", Name: name, Table: true, Stores: true, Reading: flow.ReadStamped[K](in.Values)})
	in.Builder.Claim(n)
	in.RequireValues(n, "ktable")
	graph.Options(in.Builder, n, opts)
	n.Wire = func(scope *graph.Scope) error {
		parent, keys, values := flow.Table[K, V](scope, 0), flow.Keys[K](scope), flow.Values(scope, in.Values, scope.Changelog())
		var key, stored []byte
		parent.OnChange(func(_ K, row *flow.Row[V]) error {
			scope.Enter()
			if key = flow.RowKey(key, parent.Settler.ID); !row.Present {
				return flow.PutRow(scope, key, nil)
			}
			encoded, err := values.Reuse(row.Value, row.Raw)
			if err != nil {
				return err
			}
			stored = append(flow.AppendStamp(stored[:0], row.Time), encoded...)
			return flow.PutRow(scope, key, stored)
		})
		flow.Expose(scope, func(id, stored []byte) (key K, value V, err error) {
			if key, err = keys.Decode(id); err == nil {
				_, stored, err = flow.CutStamp(stored)
			}
			if err == nil {
				value, err = values.Decode(stored)
			}
			return key, value, err
		})
		return nil
	}
}
