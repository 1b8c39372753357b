package operator

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// A reader calls visit for each row of a store, in the store's order.
type reader[K, V any] func(visit func(K, V)) error

// Expose lets the test driver read a store that is no table's. Read is given the id
// and the stored value of each row, which are its to keep.
func Expose[K, V any](scope *plan.Scope, read func(id, stored []byte) (K, V, error)) {
	if !scope.Watched() {
		return
	}
	scope.Task.Expose(scope.Name, reader[K, V](func(visit func(K, V)) error {
		rows, err := rowsOf(scope)
		for i := 0; i < len(rows) && err == nil; i++ {
			var key K
			var value V
			if key, value, err = read(rows[i].id, rows[i].stored); err == nil {
				visit(key, value)
			}
		}
		return err
	}))
}

// exposeTable lets the test driver read a step's table, if it gives one. That goes
// through the step's own Cell, so the driver need not know each store's format.
func exposeTable(scope *plan.Scope) {
	if scope.Step != nil && scope.Stored && scope.Kind == plan.Root && scope.Watched() {
		scope.Task.Expose(scope.Name, scope)
	}
}

// Inspect calls visit for each row that one task has of a named store.
func Inspect[K, V any](task *task.Task, name string, visit func(K, V)) error {
	switch exposed := task.Exposed(name).(type) {
	case nil:
		return fmt.Errorf("store %q holds a step's working state, which is no table; read the step's output instead", name)
	case reader[K, V]:
		return exposed(visit)
	case *plan.Scope:
		if cell, ok := exposed.Provided().(*Cell[K, V]); ok {
			return inspectTable(exposed, cell, visit)
		}
	}
	return fmt.Errorf("store %q does not have keys of type %v and values of type %v; give the types that its step has", name, reflect.TypeFor[K](), reflect.TypeFor[V]())
}

func inspectTable[K, V any](scope *plan.Scope, cell *Cell[K, V], visit func(K, V)) error {
	ids, err := tableIDs(scope)
	if err != nil {
		return err
	}
	for _, id := range ids {
		key, err := cell.Settler.keys.Decode(id)
		if err != nil {
			return err
		}
		row, err := cell.Lookup(id, key)
		if err != nil {
			return err
		}
		if row.Present {
			visit(key, row.Value)
		}
	}
	return nil
}

func tableIDs(scope *plan.Scope) (ids [][]byte, err error) {
	rows, err := rowsOf(scope)
	for _, row := range rows {
		if scope.ReadsRows && err == nil {
			row.id, _, err = task.CutField(row.id) // it is a GroupKey
		}
		if !scope.Wraps || !bytes.HasSuffix(row.id, slidingBase.Append(nil)) {
			ids = append(ids, row.id)
		}
	}
	return slices.CompactFunc(ids, bytes.Equal), err
}

type inspectedRow struct{ id, stored []byte }

func rowsOf(scope *plan.Scope) (rows []inspectedRow, err error) {
	err = scope.Store().Scan(RowKey(nil, nil), func(key, value []byte) error {
		rows = append(rows, inspectedRow{bytes.Clone(RowID(key)), bytes.Clone(value)})
		return nil
	})
	return rows, err
}
