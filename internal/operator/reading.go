package operator

import (
	"bytes"
	"errors"
	"reflect"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/state"
)

// A layout takes a row's encoded value, or nil, out of what is stored for it.
type layout func(stored []byte) (time int64, value []byte, err error)

// NewReading describes a table whose rows load finds.
func NewReading[K, V any](values serde.Serde[V], load func(*state.Snapshot, []byte, int) ([]byte, int64, error)) *plan.Reading {
	return &plan.Reading{KeyType: reflect.TypeFor[K](), ValueType: reflect.TypeFor[V](), Values: values, Load: load}
}

// ReadStamped describes a table that stores each value after its stamp.
func ReadStamped[K, V any](values serde.Serde[V]) *plan.Reading {
	return NewReading[K](values, layout(CutStamp).load)
}

// ReadChanges describes a table that stores what CutChange reads.
func ReadChanges[K, V any](values serde.Serde[V]) *plan.Reading {
	return NewReading[K](values, layout(CutChange).load)
}

// ReadAggregate describes the table of an Aggregate or a WindowTable.
func ReadAggregate[K, A any](values serde.Serde[A]) *plan.Reading {
	return NewReading[K](values, layout(accumulatedValue).load)
}

func (cut layout) load(p *state.Snapshot, key []byte, _ int) (value []byte, time int64, err error) {
	stored, err := p.Get(key)
	if stored == nil || err != nil {
		return nil, 0, err
	}
	time, value, err = cut(stored)
	return bytes.Clone(value), time, err
}

func accumulatedValue(stored []byte) (time int64, value []byte, err error) {
	if time, stored, err = CutStamp(stored); err == nil {
		_, value, err = CutVarint(stored)
	}
	return time, value, err
}

// A StoreReader calls visit for each row of a store, in the store's order. Steps give
// theirs to the test driver.
type StoreReader[K, V any] func(visit func(K, V)) error

// ErrNoRow tells Expose that what is stored is no row of the table.
var ErrNoRow = errors.New("no row")

// Expose lets the test driver read the step's store. Read is given the id and the stored
// value of each row, which are its to keep.
func Expose[K, V any](scope *plan.Scope, read func(id, stored []byte) (K, V, error)) {
	if !scope.UnderTest() {
		return
	}
	scope.Expose(StoreReader[K, V](func(visit func(K, V)) error {
		rows, err := rowsOf(scope)
		for i := 0; i < len(rows) && err == nil; i++ {
			var key K
			var value V
			if key, value, err = read(rows[i].id, rows[i].stored); err == nil {
				visit(key, value)
			} else if errors.Is(err, ErrNoRow) {
				err = nil
			}
		}
		return err
	}))
}

type inspectedRow struct{ id, stored []byte }

// rowsOf gives a group of stored rows as one, since it is one row of its table.
func rowsOf(scope *plan.Scope) (rows []inspectedRow, err error) {
	err = scope.Store.Scan(RowKey(nil, nil), func(key, value []byte) (err error) {
		id := RowID(key)
		if scope.ReadsRows {
			id, _, err = task.CutField(id) // it is a GroupKey
		}
		if (len(rows) == 0 || !bytes.Equal(id, rows[len(rows)-1].id)) && (!scope.WrapsKeys || IsWindow(id)) {
			rows = append(rows, inspectedRow{bytes.Clone(id), bytes.Clone(value)})
		}
		return err
	})
	return rows, err
}
