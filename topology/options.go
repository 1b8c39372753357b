package topology

import (
	"time"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/table"
	"github.com/weirstreams/weir/internal/plan"
)

// Grace makes a window or a join wait this much event time for records that are
// out of order. Windows and joins of two streams must be given one, which may be 0.
// A later release may change it. That applies from then on, and reopens no closed window.
func Grace(d time.Duration) Option {
	return Option(plan.Hide(plan.Option{Name: operator.Grace, Value: d}))
}

// MaxTimeJump bounds how far one record may move the event time of the input partitions
// that feed a step. Without it, one record that is dated too late, though not ahead of the
// wall clock, makes those after it late. The record itself keeps its time. A partition's
// first record sets the time, whatever it is.
func MaxTimeJump(d time.Duration) Option {
	return Option(plan.Hide(plan.Option{Name: operator.MaxTimeJump, Value: d}))
}

// AdvanceWhenIdle lets a step's watermark follow the wall clock once none of its input
// partitions has had a record for this long, so that the last windows close. Results then
// depend on when records arrive, and not only on their times.
func AdvanceWhenIdle(after time.Duration) Option {
	return Option(plan.Hide(plan.Option{Name: operator.AdvanceWhenIdle, Value: after}))
}

// Versioned makes a table go by its records' times, and not by their order. A
// key's row is its version with the latest time, and a stream that is joined to
// the table sees the version that held at each record's own time.
//
// Versions are kept for this much of the table's time, and for as long as a stream that
// looks the table up is further behind. A write that is older is dropped and counted, and
// a lookup that is older finds a key's latest version or none. With it, a table also takes
// [MaxTimeJump].
func Versioned(history time.Duration) Option {
	return Option(plan.Hide(plan.Option{Name: table.Versioned, Value: history}))
}
