package operator

import (
	"cmp"
	"encoding/binary"
	"fmt"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/state"
)

// A key in a store, and so in its changelog, starts with a tag. This one is for rows, and
// each part that shares a step's store declares its own.
const tagRow = 'r'

// A value in a store starts with a stamp: this version, and a time.
const storedFormat = 1

// RowKey returns the store key for a key's canonical bytes, reusing buffer.
func RowKey(buffer, id []byte) []byte { return append(append(buffer[:0], tagRow), id...) }

// RowID is the inverse of RowKey.
func RowID(key []byte) []byte { return key[1:] }

// GroupKey returns what the store keys of a group's rows start with, and those
// of no other group, reusing buffer.
func GroupKey(buffer, id []byte) []byte { return task.AppendField(append(buffer[:0], tagRow), id) }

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
	return CutVarint(src[1:])
}

// CutVarint reads a number of a stored value.
func CutVarint(src []byte) (v int64, rest []byte, err error) {
	v, n := binary.Varint(src)
	if n <= 0 {
		return 0, nil, fmt.Errorf("stored value: %w", task.ErrMalformed)
	}
	return v, src[n:], nil
}

// CutChange reads a change, whose value is nil for a deletion.
func CutChange(stored []byte) (time int64, value []byte, err error) {
	time, _, err = CutRecord(stored, &value)
	return time, value, err
}

// CutRecord returns the time of a stored value, reads the fields after it, and returns the rest.
func CutRecord(src []byte, fields ...*[]byte) (time int64, rest []byte, err error) {
	if time, src, err = CutStamp(src); err == nil {
		rest, err = task.CutFields(src, fields...)
	}
	return time, rest, err
}

// ScanChanges visits what CutChange reads under a timed key and the later ones of its id.
func ScanChanges(store *state.Store, from []byte, visit func(keyTime, time int64, value []byte) error) error {
	prefix := from[:len(from)-8]
	return store.ScanFrom(prefix, from, func(key, stored []byte) error {
		time, value, err := CutChange(stored)
		if err != nil || len(key) != len(from) {
			return cmp.Or(err, task.ErrMalformed)
		}
		return visit(OrderedTime(key[len(prefix):]), time, value)
	})
}

// A Span is the start and the end of a window.
type Span struct{ Start, End int64 }

// Append puts the end first, so that a key's windows sort in the order of closing.
func (s Span) Append(dst []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, uint64(s.End)), uint64(s.Start))
}

// SpanSize is the length of an encoded Span. The canonical bytes of a windowed
// key are those of the key within, and then its Span.
const SpanSize = 16

// CutSpan takes apart the canonical bytes of a windowed key.
func CutSpan(id []byte) (inner []byte, s Span, err error) {
	at := len(id) - SpanSize
	if at < 0 {
		return nil, s, fmt.Errorf("a windowed key of %d bytes: %w", len(id), task.ErrMalformed)
	}
	return id[:at], Span{End: int64(binary.BigEndian.Uint64(id[at:])), Start: int64(binary.BigEndian.Uint64(id[at+8:]))}, nil
}

// IsWindow reports whether the id of a WindowTable's accumulator is that of a window.
func IsWindow(id []byte) bool {
	_, s, err := CutSpan(id)
	return err == nil && s != SlidingBase
}

// SlidingBase stands in for the sliding window before the first that is open. It cannot be
// that window itself, which expires, and to which a late record must not be added.
var SlidingBase = Span{-1, -1}
