package operator

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// A key in a store, and so in its changelog, starts with one of these tags.
const (
	tagHeld = 'h' // a key that failed to settle
	tagOwed = 'o' // a page of keys whose changes have yet to flow downstream
	tagRow  = 'r'
	tagDue  = 't' // an entry of an Agenda
)

// A value in a store starts with a stamp: this version, and a time.
const storedFormat = 1

// RowKey returns the store key for a key's canonical bytes, reusing buffer.
func RowKey(buffer, id []byte) []byte { return append(append(buffer[:0], tagRow), id...) }

// RowID is the inverse of RowKey.
func RowID(key []byte) []byte { return key[1:] }

// GroupKey returns what the store keys of a group's rows start with, and those
// of no other group, reusing buffer.
func GroupKey(buffer, id []byte) []byte { return task.AppendField(append(buffer[:0], tagRow), id) }

// ProtectRow lets a write to the step's store be undone. It is given the value
// that the write will replace, or nil.
func ProtectRow(scope *plan.Scope, key, old []byte) {
	if scope.Task.Undoable() {
		key, old := bytes.Clone(key), bytes.Clone(old)
		scope.Task.OnUndo(func() error {
			scope.Store().Put(key, old)
			return nil
		})
	}
}

// PutRow writes to the step's store in a way that can be undone. A nil value
// deletes. The value must not be one that the store has just returned.
func PutRow(scope *plan.Scope, key, value []byte) error {
	if scope.Task.Undoable() {
		old, err := scope.Store().Get(key)
		if err != nil {
			return err
		}
		ProtectRow(scope, key, old)
	}
	scope.Store().Put(key, value)
	return nil
}

// AppendOrderedTime adds eight bytes that sort as times do.
func AppendOrderedTime(dst []byte, time int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(time)^1<<63)
}

// OrderedTime reads what AppendOrderedTime wrote.
func OrderedTime(src []byte) int64 { return int64(binary.BigEndian.Uint64(src) ^ 1<<63) }

// AppendStamp starts a stored value.
func AppendStamp(dst []byte, time int64) []byte {
	return binary.AppendVarint(append(dst, storedFormat), time)
}

// CutStamp returns the time of a stored value, and what follows it.
func CutStamp(src []byte) (time int64, rest []byte, err error) {
	if err := task.CheckFormat(src, storedFormat); err != nil {
		return 0, nil, fmt.Errorf("stored value: %w", err)
	}
	return cutVarint(src[1:])
}

func cutVarint(src []byte) (v int64, rest []byte, err error) {
	v, n := binary.Varint(src)
	if n <= 0 {
		return 0, nil, fmt.Errorf("stored value: %w", task.ErrMalformed)
	}
	return v, src[n:], nil
}

// cutChange reads a change, whose value is nil for a deletion.
func cutChange(stored []byte) (time int64, value []byte, err error) {
	if time, stored, err = CutStamp(stored); err == nil {
		value, _, err = task.CutField(stored)
	}
	return time, value, err
}
