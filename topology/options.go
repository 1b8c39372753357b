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

// Revision tells weir that a step's function has changed, which it cannot see for itself. When a
// release gives the step another number, all that depends on it is computed again: outputs from
// the stores, and stores from those before them or from the inputs. A step without it is at 0.
//
// For a function of a step that takes no options, give it to the next step that does.
func Revision(n int) Option {
	return Option(plan.Hide(plan.Option{Name: plan.RevisionOption, Value: n}))
}

// FromNow starts a step that a release adds with the records that are read from then on. Without
// it the step is first given all that came before, and the release is refused if that is gone.
// On a table's output that has been written, it lets a change apply only to the rows that change
// from then on, if the others cannot be computed again.
func FromNow() Option { return Option(plan.Hide(plan.Option{Name: plan.FromNowOption})) }
