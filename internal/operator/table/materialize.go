package table

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/serde"
)

// WireMaterialize sets up a step that keeps its parent's rows in its store, and gives nothing.
func WireMaterialize[K, V any](valueSerde serde.Serde[V]) func(*plan.Scope) error {
	return func(scope *plan.Scope) error {
		keys, values := operator.Keys[K](scope), operator.Values(scope, valueSerde, scope.Changelog())
		var rowKey, stored []byte
		Table[K, V](scope, 0).OnChange(func(key *Key[K], row *Row[V]) error {
			scope.Enter()
			rowKey = operator.RowKey(rowKey, key.ID)
			if !row.Present {
				scope.Store.Put(rowKey, nil)
				return nil
			}
			encoded, err := values.Reuse(row.Value, row.Raw)
			if err == nil {
				stored = append(operator.AppendStamp(stored[:0], row.Time), encoded...)
				scope.Store.Put(rowKey, stored)
			}
			return err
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
