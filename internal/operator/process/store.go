package process

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
)

// A Store is a store in one task.
type Store[K, V any] struct {
	own    *plan.Scope
	keys   *operator.StoreKeys[K]
	values *operator.Codec[V]
	scans  []*scan // those under way

	keyCheck *task.KeyCheck

	row, value []byte
}

func (o *Store[K, V]) rowOf(buffer []byte, key K) ([]byte, error) {
	id, err := o.keys.Encode(key)
	return operator.RowKey(buffer, id), err
}

// Get returns a key's value, and whether it has one.
func (o *Store[K, V]) Get(key K) (value V, found bool, err error) {
	var stored []byte
	if o.row, err = o.rowOf(o.row, key); err == nil {
		stored, err = o.own.Store.Get(o.row)
	}
	if stored != nil && err == nil {
		value, err = o.decode(stored)
	}
	return value, stored != nil && err == nil, operator.WithKey(o.own.Task, key, err)
}

// Write sets a key's value, or deletes the key if that is not present.
func (o *Store[K, V]) Write(key K, value V, present bool) (err error) {
	var stored []byte
	if o.row, err = o.rowOf(o.row, key); present && err == nil {
		o.value, err = o.values.Append(operator.AppendStamp(o.value[:0], 0), value)
		stored = o.value
	}
	if err == nil {
		err = o.keyCheck.Check(len(operator.RowID(o.row)))
	}
	if err != nil {
		return operator.WithKey(o.own.Task, key, err)
	}
	for _, s := range o.scans {
		s.written(o.row)
	}
	o.own.Store.Put(o.row, stored)
	return nil
}

func (o *Store[K, V]) decodeRow(id, stored []byte) (key K, value V, err error) {
	if key, err = o.keys.Decode(id); err != nil {
		return key, value, err
	}
	if value, err = o.decode(stored); err != nil {
		err = operator.WithKey(o.own.Task, key, err)
	}
	return key, value, err
}

func (o *Store[K, V]) decode(stored []byte) (value V, err error) {
	if _, stored, err = operator.CutStamp(stored); err != nil {
		return value, err
	}
	return o.values.Decode(stored)
}

// NewStore opens the store of a step.
func NewStore[K, V any](own *plan.Scope, keys serde.Serde[K], values serde.Serde[V]) *Store[K, V] {
	o := &Store[K, V]{own: own, keys: operator.NewStoreKeys(own, keys), values: operator.Values(own, values, own.Changelog()), keyCheck: keyCheckOf(own)}
	operator.Expose(own, o.decodeRow)
	return o
}

func keyCheckOf(own *plan.Scope) *task.KeyCheck {
	return own.Task.Outputs.CheckKeys([]string{own.Changelog()})
}
