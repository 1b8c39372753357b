package operator

import (
	"encoding/binary"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

const tagSerial = 'n'

// Serials numbers the records that a step keeps, so that two with one key and time
// stay apart, and in their order of arrival.
type Serials struct {
	scope  *plan.Scope
	last   int64
	stored []byte
}

// OpenSerials goes on from the last number that the step's store has seen.
func OpenSerials(scope *plan.Scope) (s *Serials, err error) {
	s = &Serials{scope: scope}
	stored, err := scope.Store().Get([]byte{tagSerial})
	if stored != nil && err == nil {
		s.last, _, err = CutStamp(stored)
	}
	return s, err
}

// SerialSize is the length of what Append adds.
const SerialSize = 8

// Append adds the next number, in bytes that sort as numbers do.
func (s *Serials) Append(dst []byte) ([]byte, error) {
	s.last++
	s.stored = AppendStamp(s.stored[:0], s.last)
	return binary.BigEndian.AppendUint64(dst, uint64(s.last)), PutRow(s.scope, []byte{tagSerial}, s.stored)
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

// Withdraw takes an entry out and returns its value, which is nil if it was not there.
func (a *Agenda) Withdraw(time int64, id []byte) ([]byte, error) {
	stored, err := a.scope.Store().Get(a.keyOf(time, id))
	if stored == nil || err != nil {
		return nil, err
	}
	_, value, err := CutStamp(stored)
	if err != nil {
		return nil, err
	}
	value = append([]byte{}, value...)
	return value, a.Remove(time, id)
}

// ListenToSide is Listen for either parent of a join.
func ListenToSide[K, V any](scope *plan.Scope, parent int, take func(*Message[K, V]) error) {
	as[*Pipe[K, V]](scope.Parent(parent)).add(scope, take)
}
