package operator

import (
	"encoding/binary"
	"fmt"

	"github.com/weirstreams/weir/internal/task"
)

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

// As a window slides over a key's records, what it holds changes only where one
// enters or leaves, and those are just the places at which a sliding window starts.
// So a new window holds what the one before it does, and no record is stored. The
// empty windows are listed too, though they have no accumulator.
//
// The base stands in for the window before the first that is open. It cannot be
// that window itself, which expires, and to which a tardy record must not be added.
var SlidingBase = Span{-1, -1}
