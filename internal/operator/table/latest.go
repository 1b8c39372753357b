package table

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/serde"
)

// ToTable declares n as the table of a stream's latest value for each key. The
// stream must be in its keys' partitions.
func ToTable[K, V any](in plan.Edge[K, V], n *plan.Node) plan.Edge[K, V] {
	n.Kind, n.Table, n.Reading = plan.Root, true, operator.ReadStamped[K](in.Values)
	n.KeepsLatest = true
	n.Wire = func(scope *plan.Scope) error {
		put, err := openLatest[K](scope, in.Values)
		keys, entryCheck := operator.Keys[K](scope), operator.NewEntryCheck(scope)
		operator.Listen(scope, func(m *operator.Message[K, V]) error {
			if scope.Task.Inputs.Superseded() {
				return nil
			}
			if m.NullKey {
				scope.Drop(operator.NoKey)
				return nil
			}
			id, err := keys.Encode(m.Key)
			if err == nil {
				err = entryCheck.Check(id, m.Time)
			}
			if err != nil {
				return err
			}
			return put(id, m)
		})
		return err
	}
	return in.At(in.Then(n))
}

// openLatest makes the step give a table, and returns the function that changes it.
func openLatest[K, V any](scope *plan.Scope, values serde.Serde[V]) (func(id []byte, m *operator.Message[K, V]) error, error) {
	if !scope.Stored {
		// It holds a row only while that is flushed, so it cannot know whether there was one before.
		var latest Row[V]
		root, err := NewRoot[K](scope, func(_ []byte, row *Row[V]) error {
			*row = latest
			return nil
		})
		return func(id []byte, m *operator.Message[K, V]) error {
			latest = Row[V]{Value: m.Value, Present: !m.NullValue, Time: m.Time, Raw: m.Raw}
			return root.Touch(id, &m.Key, true, m.Time)
		}, err
	}
	rows := &storedRows[K, V]{}
	return func(id []byte, m *operator.Message[K, V]) error {
		before, err := rows.get(id)
		now := RawRow{Time: m.Time}
		if !m.NullValue && err == nil {
			now.Value, err = rows.values.Reuse(m.Value, m.Raw)
		}
		if err != nil {
			return err
		}
		return rows.set(id, &m.Key, before.Value != nil, now)
	}, rows.open(scope, values)
}

// A RawRow is an encoded row, or with no Value the lack of one.
type RawRow struct {
	Value []byte
	Time  int64
}

// storedRows is a table that keeps each row in its step's store, after a stamp.
type storedRows[K, V any] struct {
	scope  *plan.Scope
	root   *Root[K]
	values *operator.Codec[V]

	key, value []byte
}

// open makes the step give the table.
func (c *storedRows[K, V]) open(scope *plan.Scope, values serde.Serde[V]) (err error) {
	c.scope, c.values = scope, operator.Values(scope, values, scope.Changelog())
	c.root, err = NewRoot[K](scope, c.load)
	return err
}

// get returns bytes that last until the store is next used.
func (c *storedRows[K, V]) get(id []byte) (row RawRow, err error) {
	c.scope.Enter()
	c.key = operator.RowKey(c.key, id)
	stored, err := c.root.History.Get(c.key)
	if stored != nil && err == nil {
		row.Time, row.Value, err = operator.CutStamp(stored)
	}
	return row, err
}

// set replaces a row, and passes the change on. The key may be nil.
func (c *storedRows[K, V]) set(id []byte, key *K, existed bool, row RawRow) error {
	c.key = operator.RowKey(c.key, id)
	if err := c.root.History.Before(c.key, row.Time); err != nil || row.Value == nil && !existed {
		return err
	}
	var stored []byte
	if row.Value != nil {
		c.value = append(operator.AppendStamp(c.value[:0], row.Time), row.Value...)
		stored = c.value
	}
	c.scope.Store.Put(c.key, stored)
	return c.root.Touch(id, key, existed, row.Time)
}

func (c *storedRows[K, V]) load(id []byte, row *Row[V]) error {
	stored, err := c.get(id)
	if stored.Value == nil || err != nil {
		return err
	}
	row.Present, row.Time, row.Raw = true, stored.Time, stored.Value
	row.Value, err = c.values.Decode(stored.Value)
	return err
}

// WireMaterialize sets up a step that keeps its parent's rows in its store, and gives nothing.
func WireMaterialize[K, V any](scope *plan.Scope, valueSerde serde.Serde[V]) error {
	keys, values := operator.Keys[K](scope), operator.Values(scope, valueSerde, scope.Changelog())
	var rowKey, stored []byte
	Parent[K, V](scope, 0).OnChange(scope, func(key *Key[K], row *Row[V]) error {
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
