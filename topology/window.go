package topology

import (
	"time"

	"github.com/weirstreams/weir/internal/operator/window"
	"github.com/weirstreams/weir/internal/plan"
)

// Windowed is a key in one window. The times are whole milliseconds in UTC, so
// keys that weir made can be compared with ==. End is outside a tumbling, hopping or
// calendar window, and inside a sliding window or a session.
type Windowed[K any] struct {
	Key        K
	Start, End time.Time
}

// Windows say how event time is cut into windows. See kstream.WindowBy.
type Windows plan.Opaque[window.Windows]

// Tumbling windows have one size and follow each other, from the Unix epoch on.
func Tumbling(size time.Duration) Windows { return Hopping(size, size) }

// Hopping windows have one size, and one starts at each multiple of advance from
// the Unix epoch. A record is in all that cover its time.
func Hopping(size, advance time.Duration) Windows {
	return Windows(plan.Hide(window.Windows{Kind: window.HoppingWindows, Size: size, Advance: advance}))
}

// Days are the calendar days of a time zone. A day begins when the zone's clocks first
// read its midnight or later, so one in which they change is shorter or longer than 24
// hours. For a window's date, use key.Start.In(zone).
//
// The zone must not be time.Local, which may differ between instances.
func Days(zone *time.Location) Windows {
	return Windows(plan.Hide(window.Windows{Kind: window.CalendarWindows, Period: window.Day, Zone: zone}))
}

// Weeks are seven [Days], from the given day of the week.
func Weeks(zone *time.Location, first time.Weekday) Windows {
	return Windows(plan.Hide(window.Windows{Kind: window.CalendarWindows, Period: window.Week, Zone: zone, FirstDay: first}))
}

// Months are the [Days] of each calendar month.
func Months(zone *time.Location) Windows {
	return Windows(plan.Hide(window.Windows{Kind: window.CalendarWindows, Period: window.Month, Zone: zone}))
}

// WithOffset returns the windows with their starts moved later by offset, or earlier if
// it is negative. It replaces any offset that they had.
//
// For [Days], [Weeks] and [Months] it goes by the zone's clocks: with 6 hours, days
// start at 06:00 all year. Sliding windows and sessions take none.
func (w Windows) WithOffset(offset time.Duration) Windows {
	windows := plan.Opaque[window.Windows](w).Reveal()
	windows.Offset = offset
	return Windows(plan.Hide(windows))
}

// Sliding windows hold each distinct set of a key's records that a window of this
// size can. One ends at each record, and one starts a millisecond after it. A new
// one starts as a copy of the one before, so an accumulator must not depend on the
// Start or End of its key.
func Sliding(size time.Duration) Windows {
	return Windows(plan.Hide(window.Windows{Kind: window.SlidingWindows, Size: size}))
}

// Sessions run from a key's record to its last before a silence of more than gap.
// A session that grows or merges is deleted, and a new one takes its place.
func Sessions(gap time.Duration) Windows {
	return Windows(plan.Hide(window.Windows{Kind: window.SessionWindows, Size: gap}))
}
