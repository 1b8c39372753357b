package ktable

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/topology"
)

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
	n.Wire = func(scope *plan.Scope) error {
		parent, keys, values := operator.Table[K, V](scope, 0), operator.Keys[K](scope), operator.Values(scope, in.Values, scope.Changelog())
		var key, stored []byte
		parent.OnChange(func(_ K, row *operator.Row[V]) error {
			scope.Enter()
			key = operator.RowKey(key, parent.Settler.ID)
			if !row.Present {
				return operator.PutRow(scope, key, nil)
			}
			encoded, err := values.Reuse(row.Value, row.Raw)
			if err != nil {
				return err
			}
			stored = append(operator.AppendStamp(stored[:0], row.Time), encoded...)
			return operator.PutRow(scope, key, stored)
		})
		operator.Expose(scope, func(id, stored []byte) (key K, value V, err error) {
			if key, err = keys.Decode(id); err == nil {
				_, stored, err = operator.CutStamp(stored)
			}
			if err == nil {
				value, err = values.Decode(stored)
			}
			return key, value, err
		})
		return nil
	}
}
