package operator

import (
	"encoding/binary"
	"fmt"

	"github.com/weirstreams/weir/internal/task"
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

func CutVarint(src []byte) (v int64, rest []byte, err error) {
	v, n := binary.Varint(src)
	if n <= 0 {
		return 0, nil, fmt.Errorf("stored value: %w", task.ErrMalformed)
	}
	return v, src[n:], nil
}

// CutChange reads a change, whose value is nil for a deletion.
func CutChange(stored []byte) (time int64, value []byte, err error) {
	if time, stored, err = CutStamp(stored); err == nil {
		value, _, err = task.CutField(stored)
	}
	return time, value, err
}

// AppendWaitingHeaders adds the headers of a record that waits in a store. They come last.
func AppendWaitingHeaders(dst []byte, headers []task.Header) []byte {
	for _, h := range headers {
		dst = task.AppendField(task.AppendField(dst, []byte(h.Key)), h.Value)
	}
	return dst
}

// WaitingHeaders reads what AppendWaitingHeaders wrote.
func WaitingHeaders(src []byte) (headers []task.Header, err error) {
	for len(src) > 0 {
		var key, value []byte
		if key, src, err = task.CutField(src); err == nil {
			value, src, err = task.CutField(src)
		}
		if err != nil {
			return nil, err
		}
		headers = append(headers, task.Header{Key: string(key), Value: value})
	}
	return headers, nil
}
