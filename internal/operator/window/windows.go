package window

import (
	"fmt"
	"math"
	"time"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// A Kind is a way to cut time into windows.
type Kind int

// The kinds. Tumbling windows are hopping ones that advance by their size.
const (
	HoppingWindows Kind = iota + 1
	SlidingWindows
	SessionWindows
	CalendarWindows
)

const (
	// latestWindowTime leaves room to add any few durations to a time.
	latestWindowTime = 1 << 62

	// mostHops bounds the windows of one record, which no commit can split.
	mostHops = 100_000
)

// Windows are as the user asked for them. The Size of sessions is their gap.
type Windows struct {
	Kind          Kind
	Size, Advance time.Duration
	Offset        time.Duration

	// These are for the calendar.
	Period   Period
	FirstDay time.Weekday
	Zone     *time.Location

	// Regrouped says that each record is a final result of these same windows, dated
	// at its window's start. It belongs to that window alone, which is complete once
	// the watermark has reached the start of the next.
	Regrouped bool
}

// A Windowing is all that decides what a table of windows holds. Its spans are
// in milliseconds.
type Windowing struct {
	Kind          Kind
	Size, Advance int64
	Offset        int64     // of hopping windows; not negative, and less than Advance
	Calendar      *Calendar // of calendar windows, which have no Size or Advance
	Regrouped     bool      // as in Windows
	Final         bool      // a window shows only once it has closed
	operator.Timing
}

// WindowingOf checks the windows and the options that a step was given.
func WindowingOf(b *plan.Builder, n *plan.Node, w Windows, options map[string]any) Windowing {
	checked := Windowing{Kind: w.Kind, Regrouped: w.Regrouped, Timing: operator.TimingOf(b, n, options)}
	offset := operator.Millis(b, n, "the offset", w.Offset, math.MinInt64)
	if w.Offset != 0 && (w.Kind == SlidingWindows || w.Kind == SessionWindows) {
		b.Errorf(n, "sliding windows and sessions start where the records are, so they take no offset; remove it")
	}
	switch w.Kind {
	case HoppingWindows:
		checked.Size = operator.Millis(b, n, "the size", w.Size, time.Millisecond)
		checked.Advance = checked.Size
		if w.Advance != w.Size {
			checked.Advance = operator.Millis(b, n, "the advance", w.Advance, time.Millisecond)
		}
		if w.Advance > w.Size {
			b.Errorf(n, "the advance is %v, which would leave gaps; it must be at most the size, %v", w.Advance, w.Size)
		} else if hops := checked.Size / checked.Advance; hops > mostHops && w.Advance > 0 {
			b.Errorf(n, "each record would be in %d windows, and %d is the most; choose a larger advance, or sliding windows", hops, mostHops)
		}
		checked.Offset = offset - floorTo(offset, checked.Advance)
	case CalendarWindows:
		var err error
		if checked.Calendar, err = NewCalendar(w); err != nil {
			b.Errorf(n, "%v", err)
		}
	case SlidingWindows:
		checked.Size = operator.Millis(b, n, "the size", w.Size, 0)
	case SessionWindows:
		checked.Size = operator.Millis(b, n, "the gap", w.Size, 0)
	default:
		b.Errorf(n, "the windows are the zero value; make them with topology.Tumbling, Hopping, Sliding, Sessions, Days, Weeks or Months")
	}
	return checked
}

// Settings gives what no later release may change. The words go into the manifest.
func (w Windowing) Settings() (text string) {
	switch w.Kind {
	case HoppingWindows:
		text = fmt.Sprintf("windows of %d ms every %d ms", w.Size, w.Advance)
		if w.Offset != 0 {
			text += fmt.Sprintf(", offset %d ms", w.Offset)
		}
	case CalendarWindows:
		text = fmt.Sprint(w.Calendar)
	case SlidingWindows:
		text = fmt.Sprintf("sliding windows of %d ms", w.Size)
	case SessionWindows:
		text = fmt.Sprintf("sessions with a gap of %d ms", w.Size)
	}
	if w.Final {
		text += ", final results"
	}
	return text
}

// Equal is ==, but for calendars, which may be alike without being the same.
func (w Windowing) Equal(other Windowing) bool {
	alike := w.Settings() == other.Settings()
	other.Calendar = w.Calendar
	return alike && w == other
}

// Regroup returns the windows in which to gather this one's final results under other
// keys. They must be hopping or calendar windows.
func (w Windowing) Regroup() Windows {
	again := Windows{Kind: w.Kind, Regrouped: true}
	if c := w.Calendar; c != nil {
		again.Period, again.FirstDay, again.Zone, again.Offset = c.period, c.first, c.zone, duration(c.offset)
	} else {
		again.Size, again.Advance, again.Offset = duration(w.Size), duration(w.Advance), duration(w.Offset)
	}
	return again
}

func duration(millis int64) time.Duration { return time.Duration(millis) * time.Millisecond }

// fixed reports whether the windows lie where they do whatever the records.
func (w Windowing) fixed() bool { return w.Kind == HoppingWindows || w.Kind == CalendarWindows }

// firstEndingAfter returns the earliest fixed window that ends after a time. The first
// of all is the last to start by the epoch, so that every record has a window.
func (w Windowing) firstEndingAfter(at int64) operator.Span {
	at = min(max(0, at), latestWindowTime)
	if w.Kind == CalendarWindows {
		return w.Calendar.WindowAt(at)
	}
	return w.lastStartingBy(max(0, at-w.Size+w.Advance))
}

// lastStartingBy returns the latest hopping window that covers a time, which is not negative.
func (w Windowing) lastStartingBy(at int64) operator.Span {
	start := at - (at+w.Advance-w.Offset)%w.Advance
	return operator.Span{Start: start, End: start + w.Size}
}

// wait returns how far the watermark must be past a window's end for it to be closed.
func (w Windowing) wait(grace int64) int64 {
	switch w.Kind {
	case SlidingWindows:
		return grace + 1
	case SessionWindows:
		return grace + w.Size + 1
	default:
		if w.Regrouped {
			return grace - (w.Size - w.Advance)
		}
		return grace
	}
}

// EarliestResult returns a time that no final result still to come is dated before,
// once the windows that a watermark closes have been emitted. A result has the time
// of its window's latest record. It never falls as the watermark rises.
func (w Windowing) EarliestResult(watermark int64) int64 {
	closed := task.Plus(watermark, -w.wait(w.Grace)) // every open window ends later
	if closed == task.NoTime || closed == task.Never {
		return closed
	}
	switch w.Kind {
	case SlidingWindows:
		return max(0, task.Plus(closed, 1-w.Size))
	case SessionWindows:
		return max(0, closed+1) // a session ends with its latest record
	default:
		return max(0, w.firstEndingAfter(closed).Start)
	}
}
