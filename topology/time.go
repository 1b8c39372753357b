package topology

import (
	"time"

	"github.com/weirstreams/weir/internal/flow"
	"github.com/weirstreams/weir/internal/graph"
)

// Grace makes a window or a join wait this much stream time for records that are
// out of order. Windows and joins of two streams must be given one, which may be 0.
func Grace(d time.Duration) Option {
	return Option(graph.Hide(graph.Option{Name: flow.Grace, Value: d}))
}

// MaxTimeJump bounds how far one record may move a step's stream time. Without
// it, one record dated next year closes every window, and all that follow it are
// late. The record itself keeps its time. The first record that a step ever sees
// sets the time, whatever it is.
func MaxTimeJump(d time.Duration) Option {
	return Option(graph.Hide(graph.Option{Name: flow.MaxTimeJump, Value: d}))
}

// AdvanceWhenIdle lets a step's stream time follow the wall clock once its task
// has had no input for this long, so that the last windows of a quiet partition
// close. Results then depend on when records arrive, and not only on their times.
func AdvanceWhenIdle(after time.Duration) Option {
	return Option(graph.Hide(graph.Option{Name: flow.AdvanceWhenIdle, Value: after}))
}
