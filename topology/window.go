package topology

import (
	"time"

	"github.com/weirstreams/weir/internal/flow"
	"github.com/weirstreams/weir/internal/graph"
)

// Windowed is a key in one window. The times are whole milliseconds in UTC, so
// keys that weir made can be compared with ==. End is outside a tumbling or hopping
// window, and inside a sliding window or a session.
type Windowed[K any] struct {
	Key        K
	Start, End time.Time
}

// Windows say how event time is cut into windows. See kstream.WindowBy.
type Windows graph.Opaque[flow.Windows]

// Tumbling windows have one size and follow each other, from the Unix epoch on.
func Tumbling(size time.Duration) Windows { return Hopping(size, size) }

// Hopping windows have one size, and one starts at each multiple of advance from
// the Unix epoch. A record is in all that cover its time.
func Hopping(size, advance time.Duration) Windows {
	return Windows(graph.Hide(flow.Windows{Kind: flow.HoppingWindows, Size: size, Advance: advance}))
}

// Sliding windows hold each distinct set of a key's records that a window of this
// size can. One ends at each record, and one starts a millisecond after it. A new
// one starts as a copy of the one before, so an accumulator must not depend on the
// Start or End of its key.
func Sliding(size time.Duration) Windows {
	return Windows(graph.Hide(flow.Windows{Kind: flow.SlidingWindows, Size: size}))
}

// Sessions run from a key's record to its last before a silence of more than gap.
// A session that grows or merges is deleted, and a new one takes its place.
func Sessions(gap time.Duration) Windows {
	return Windows(graph.Hide(flow.Windows{Kind: flow.SessionWindows, Size: gap}))
}
