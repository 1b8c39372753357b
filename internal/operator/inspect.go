package operator

import (
	"bytes"
	"errors"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// A StoreReader calls visit for each row of a store, in the store's order. Steps give
// theirs to the test driver.
type StoreReader[K, V any] func(visit func(K, V)) error

// ErrNoRow tells Expose that what is stored is no row of the table.
var ErrNoRow = errors.New("no row")

// Expose lets the test driver read the step's store. Read is given the id and the stored
// value of each row, which are its to keep.
func Expose[K, V any](scope *plan.Scope, read func(id, stored []byte) (K, V, error)) {
	if !scope.Watched() {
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
		if (len(rows) == 0 || !bytes.Equal(id, rows[len(rows)-1].id)) && (!scope.Wraps || IsWindow(id)) {
			rows = append(rows, inspectedRow{bytes.Clone(id), bytes.Clone(value)})
		}
		return err
	})
	return rows, err
}
