package flow

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/internal/graph"
)

// A WindowKind is a way to cut time into windows.
type WindowKind int

// The kinds. Tumbling windows are hopping ones that advance by their size.
const (
	HoppingWindows WindowKind = iota + 1
	SlidingWindows
	SessionWindows
)

const (
	// LatestWindowTime leaves room to add any few durations to a time.
	LatestWindowTime = 1 << 62

	// mostHops bounds the windows of one record, which no commit can split.
	mostHops = 100_000
)

// Windows are as the user asked for them. The Size of sessions is their gap.
type Windows struct {
	Kind          WindowKind
	Size, Advance time.Duration
}

// A Windowing is all that decides what a table of windows holds. Its spans are
// in milliseconds.
type Windowing struct {
	Kind          WindowKind
	Size, Advance int64
	Final         bool // a window shows only once it has closed
	Timing
}

// WindowingOf checks the windows and the options that a step was given.
func WindowingOf(b *graph.Builder, n *graph.Node, w Windows, options map[string]any) Windowing {
	checked := Windowing{Kind: w.Kind, Timing: TimingOf(b, n, options)}
	switch w.Kind {
	case HoppingWindows:
		checked.Size = Millis(b, n, "the size", w.Size, time.Millisecond)
		if checked.Advance = checked.Size; w.Advance != w.Size {
			checked.Advance = Millis(b, n, "the advance", w.Advance, time.Millisecond)
		}
		if w.Advance > w.Size {
			b.Errorf(n, "the advance is %v, which would leave gaps; it must be at most the size, %v", w.Advance, w.Size)
		} else if hops := checked.Size / checked.Advance; hops > mostHops && w.Advance > 0 {
			b.Errorf(n, "each record would be in %d windows, and %d is the most; choose a larger advance, or sliding windows", hops, mostHops)
		}
	case SlidingWindows:
		checked.Size = Millis(b, n, "the size", w.Size, 0)
	case SessionWindows:
		checked.Size = Millis(b, n, "the gap", w.Size, 0)
	default:
		b.Errorf(n, "the windows are the zero value; make them with topology.Tumbling, Hopping, Sliding or Sessions")
	}
	return checked
}

// Settings gives what no later release may change. The grace is part of that, as
// a longer one would open again, empty, the windows that have expired. The words go
// into the manifest.
func (w Windowing) Settings() (text string) {
	switch w.Kind {
	case HoppingWindows:
		text = fmt.Sprintf("windows of %d ms every %d ms", w.Size, w.Advance)
	case SlidingWindows:
		text = fmt.Sprintf("sliding windows of %d ms", w.Size)
	case SessionWindows:
		text = fmt.Sprintf("sessions with a gap of %d ms", w.Size)
	}
	if text += fmt.Sprintf(", grace %d ms", w.Grace); w.Final {
		text += ", final results"
	}
	return text
}

// wait returns how far stream time must be past a window's end for it to be closed.
func (w Windowing) wait() int64 {
	switch w.Kind {
	case SlidingWindows:
		return w.Grace + 1
	case SessionWindows:
		return w.Grace + w.Size + 1
	default:
		return w.Grace
	}
}

// EarliestResult returns a time that no final result still to come is dated before,
// once the windows that a watermark closes have been emitted. A result has the time
// of its window's latest record. It never falls as the watermark rises.
func (w Windowing) EarliestResult(watermark int64) int64 {
	closed := engine.Plus(watermark, -w.wait()) // every open window ends later
	if closed == engine.NoTime || closed == engine.Never {
		return closed
	}
	switch w.Kind {
	case SlidingWindows:
		return max(0, engine.Plus(closed, 1-w.Size))
	case SessionWindows:
		return max(0, closed+1) // a session ends with its latest record
	default:
		return max(0, engine.Plus(closed, w.Advance-w.Size)) / w.Advance * w.Advance
	}
}

// A Span is the start and the end of a window.
type Span struct{ Start, End int64 }

// SpanSize is the length of an encoded Span. The canonical bytes of a windowed
// key are those of the key within, and then its Span.
const SpanSize = 16

// Append puts the end first, so that a key's windows sort in the order of closing.
func (s Span) Append(dst []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, uint64(s.End)), uint64(s.Start))
}

// CutSpan takes apart the canonical bytes of a windowed key.
func CutSpan(id []byte) (inner []byte, s Span, err error) {
	at := len(id) - SpanSize
	if at < 0 {
		return nil, s, fmt.Errorf("a windowed key of %d bytes: %w", len(id), engine.ErrMalformed)
	}
	return id[:at], Span{End: int64(binary.BigEndian.Uint64(id[at:])), Start: int64(binary.BigEndian.Uint64(id[at+8:]))}, nil
}
