package ktable

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/serde"
)

// A copied table keeps in its own store those of its parent's rows that a step
// lets through.
type copied[K, V any] struct {
	scope  *plan.Scope
	root   *operator.Root[K]
	values *operator.Codec[V]

	key, value []byte
}

// open makes the step give the table.
func (c *copied[K, V]) open(scope *plan.Scope, values serde.Serde[V]) (err error) {
	c.scope, c.values = scope, operator.Values(scope, values, scope.Changelog())
	c.root, err = operator.NewRoot[K](scope, c.load)
	return err
}

// get returns bytes that last until the store is next used.
func (c *copied[K, V]) get(id []byte) (row rawRow, err error) {
	c.scope.Enter()
	c.key = operator.RowKey(c.key, id)
	stored, err := c.root.History.Get(c.key)
	if stored != nil && err == nil {
		row.time, row.value, err = operator.CutStamp(stored)
	}
	return row, err
}

// set replaces a row, and passes the change on. The key may be nil.
func (c *copied[K, V]) set(id []byte, key *K, existed bool, row rawRow) error {
	var stored []byte
	if row.value != nil {
		c.value = append(operator.AppendStamp(c.value[:0], row.time), row.value...)
		stored = c.value
	} else if !existed {
		return nil
	}
	c.key = operator.RowKey(c.key, id)
	if err := c.root.History.Before(c.key, row.time); err != nil {
		return err
	}
	if err := operator.PutRow(c.scope, c.key, stored); err != nil {
		return err
	}
	return c.root.Touch(id, key, existed, row.time)
}

func (c *copied[K, V]) load(id []byte, row *operator.Row[V]) error {
	stored, err := c.get(id)
	if stored.value == nil || err != nil {
		return err
	}
	row.Present, row.Time = true, stored.time
	row.Value, err = c.values.Decode(stored.value)
	return err
}
