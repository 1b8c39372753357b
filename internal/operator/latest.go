package operator

import "github.com/weirstreams/weir/internal/plan"

// ToTable declares n as the table of a stream's latest value for each key. The
// stream must be in its keys' partitions.
func ToTable[K, V any](in plan.Edge[K, V], n *plan.Node) plan.Edge[K, V] {
	n.Kind, n.Table, n.Reading = plan.Root, true, ReadStamped[K](in.Values)
	n.Wire = func(scope *plan.Scope) error {
		var table latest[V] = &passing[V]{}
		root, err := NewRoot[K](scope, func(id []byte, row *Row[V]) error { return table.load(id, row) })
		if err != nil {
			return err
		}
		if scope.Stored {
			table = &kept[V]{scope: scope, history: root.History, values: Values(scope, in.Values, scope.Changelog())}
		}
		keys, admission := Keys[K](scope), NewAdmission(scope)
		Listen(scope, func(m *Message[K, V]) error {
			if m.NullKey {
				scope.Drop(NoKey)
				return nil
			}
			id, err := keys.Encode(m.Key)
			if err == nil {
				err = admission.Check(id, m.Time)
			}
			if err != nil {
				return err
			}
			existed, err := table.put(id, Row[V]{Value: m.Value, Present: !m.NullValue, Time: m.Time, Raw: m.Raw})
			if err != nil || !existed && m.NullValue {
				return err
			}
			return root.Touch(id, &m.Key, existed, m.Time)
		})
		return nil
	}
	return in.At(in.Then(n))
}

type latest[V any] interface {
	put(id []byte, row Row[V]) (existed bool, err error)
	load(id []byte, row *Row[V]) error
}

// kept is a table that a join looks up.
type kept[V any] struct {
	scope      *plan.Scope
	history    *History
	values     *Codec[V]
	key, value []byte
}

func (t *kept[V]) put(id []byte, row Row[V]) (existed bool, err error) {
	t.key = RowKey(t.key, id)
	if err := t.history.Before(t.key, row.Time); err != nil {
		return false, err
	}
	store := t.scope.Store()
	old, err := store.Get(t.key)
	if err == nil {
		ProtectRow(t.scope, t.key, old)
	}
	switch {
	case err != nil:
		return false, err
	case row.Present:
		encoded, err := t.values.Reuse(row.Value, row.Raw)
		if err != nil {
			return false, err
		}
		t.value = append(AppendStamp(t.value[:0], row.Time), encoded...)
		store.Put(t.key, t.value)
	case old != nil:
		store.Put(t.key, nil)
	}
	return old != nil, nil
}

func (t *kept[V]) load(id []byte, row *Row[V]) error {
	t.key = RowKey(t.key, id)
	stored, err := t.history.Get(t.key)
	if stored == nil || err != nil {
		return err
	}
	if row.Time, row.Raw, err = CutStamp(stored); err != nil {
		return err
	}
	row.Present = true
	row.Value, err = t.values.Decode(row.Raw)
	return err
}

// passing is a table that nothing looks up. It holds a row only while the row
// settles, so it cannot know whether there was one before.
type passing[V any] struct{ row Row[V] }

func (t *passing[V]) put(_ []byte, row Row[V]) (existed bool, err error) {
	t.row = row
	return true, nil
}

func (t *passing[V]) load(_ []byte, row *Row[V]) error {
	*row = t.row
	return nil
}
