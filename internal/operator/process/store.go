package process

import (
	"bytes"
	"slices"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/state"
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

// A scan reads ahead a few rows at first, as many loops end early, and then more.
const (
	fewestAhead    = 4
	mostAhead      = 512
	mostBytesAhead = 1 << 20
)

// Bounds are those of a scan. Both ends count, and nil is none.
type Bounds[K any] struct {
	First, Last *K
	Prefix      bool // the keys must start with First
}

// A scan copies rows in batches, since the store cannot be used during one of its own.
type scan struct {
	prefix, next []byte
	last         []byte // nil for no bound
	ahead        []storedRow
	batch        int
}

func (s *scan) readAhead(store *state.Store) error {
	size := 0
	err := store.ScanFrom(s.prefix, s.next, func(key, value []byte) error {
		if s.last != nil && bytes.Compare(key, s.last) > 0 {
			return state.ErrStopScan
		}
		s.ahead = append(s.ahead, storedRow{bytes.Clone(key), bytes.Clone(value)})
		size += len(key) + len(value)
		if len(s.ahead) == s.batch || size >= mostBytesAhead {
			return state.ErrStopScan
		}
		return nil
	})
	s.batch = min(2*s.batch, mostAhead)
	return err
}

// written forgets the rows that were read ahead, if a write falls among them.
func (s *scan) written(key []byte) {
	if len(s.ahead) > 0 && bytes.Compare(key, s.next) >= 0 && bytes.Compare(key, s.ahead[len(s.ahead)-1].key) <= 0 {
		s.ahead, s.batch = nil, fewestAhead
	}
}

type storedRow struct{ key, value []byte }

// Each yields the rows within some bounds, as part of a call.
func (o *Store[K, V]) Each(c *Call, within Bounds[K], yield func(K, V) bool) {
	sc := &scan{prefix: operator.RowKey(nil, nil), next: operator.RowKey(nil, nil), batch: fewestAhead}
	c.Try(func() (err error) {
		if within.First != nil {
			sc.next, err = o.rowOf(nil, *within.First)
		}
		if within.Last != nil && err == nil {
			sc.last, err = o.rowOf(nil, *within.Last)
		}
		if within.Prefix && err == nil {
			sc.prefix, err = bytes.Clone(sc.next), o.keys.CheckPrefixes()
		}
		return err
	})
	o.scans = append(o.scans, sc)
	defer func() { o.scans = slices.DeleteFunc(o.scans, func(other *scan) bool { return other == sc }) }()
	var key K
	var value V
	var more bool
	read := func() (err error) {
		key, value, more, err = o.next(sc)
		return err
	}
	for c.Try(read) && more {
		if !yield(key, value) {
			return
		}
	}
}

func (o *Store[K, V]) next(sc *scan) (key K, value V, more bool, err error) {
	if len(sc.ahead) == 0 {
		if err := sc.readAhead(o.own.Store); err != nil || len(sc.ahead) == 0 {
			return key, value, false, err
		}
	}
	r := sc.ahead[0]
	sc.ahead, sc.next = sc.ahead[1:], append(append(sc.next[:0], r.key...), 0)
	key, value, err = o.decodeRow(operator.RowID(r.key), r.value)
	return key, value, true, err
}
