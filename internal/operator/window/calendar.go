package window

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/weirstreams/weir/internal/operator"
)

// A Period is a unit of the calendar.
type Period string

// The periods.
const (
	Day   Period = "day"
	Week  Period = "week"
	Month Period = "month"
)

const (
	dayMillis = 24 * 60 * 60 * 1000

	// cacheStep is a quarter of an hour, on which every zone's days begin today.
	cacheStep = 15 * 60 * 1000
)

// A Calendar cuts time into the days, weeks or months of a zone. It is safe for
// concurrent use.
//
// A period begins at the first instant at which the zone's clocks read its starting
// time or later, and ends where the next begins. So the periods neither overlap nor
// leave gaps, whether clocks skip that time, read it twice, or go back across it. A
// period that they skip altogether is empty, and has no window.
//
// A wall time is what the clocks read, in milliseconds, counted as if that were UTC.
type Calendar struct {
	period Period
	first  time.Weekday // of a week
	zone   *time.Location
	offset int64 // of the starting time from midnight, by the clocks

	// recent saves the look-ups in the zone's rules. Tasks share it, and may be at
	// different times.
	recent [64]atomic.Pointer[operator.Span]
}

// NewCalendar checks windows of the kind CalendarWindows.
func NewCalendar(w Windows) (*Calendar, error) {
	const loadOne = `give time.UTC, or a zone from time.LoadLocation, such as "Europe/Berlin"`
	shortest := duration(map[Period]int64{Day: 1, Week: 7, Month: 28}[w.Period] * dayMillis)
	switch {
	case w.Zone == nil:
		return nil, errors.New("the time zone is nil; " + loadOne)
	case isLocal(w.Zone):
		return nil, errors.New("the time zone is the machine's own, which may differ between instances; " + loadOne)
	case w.FirstDay < time.Sunday || w.FirstDay > time.Saturday:
		return nil, fmt.Errorf("the first day of the week is %d; give one from time.Sunday to time.Saturday", w.FirstDay)
	case w.Offset.Abs() >= shortest:
		return nil, fmt.Errorf("the offset is %v; for a %s it must be less than %v either way", w.Offset, w.Period, shortest)
	}
	if _, east := time.Unix(0, 0).In(w.Zone).Zone(); max(east, -east) >= dayMillis/1000 {
		return nil, fmt.Errorf("the time zone is %d seconds from UTC, which is a day or more; time.FixedZone takes seconds", east)
	}
	return &Calendar{period: w.Period, first: w.FirstDay, zone: w.Zone, offset: w.Offset.Milliseconds()}, nil
}

// isLocal lets UTC pass in a program that has set time.Local to it.
func isLocal(zone *time.Location) bool {
	return zone == time.Local && zone != time.UTC || zone.String() == "Local" || zone.String() == "localtime"
}

// String tells any two calendars apart. The words go into the manifest.
func (c *Calendar) String() string {
	text := fmt.Sprintf("calendar %ss", c.period)
	if c.period == Week {
		text += " from " + c.first.String()
	}
	text += " in " + zoneName(c.zone)
	if c.offset != 0 {
		text += fmt.Sprintf(", offset %d ms", c.offset)
	}
	return text
}

// zoneName goes by the offset if that is fixed, as such a zone may be given any name.
func zoneName(zone *time.Location) string {
	epoch := time.Unix(0, 0).In(zone)
	if start, end := epoch.ZoneBounds(); !start.IsZero() || !end.IsZero() {
		return zone.String()
	}
	if _, east := epoch.Zone(); east != 0 {
		return fmt.Sprintf("UTC%+d s", east)
	}
	return "UTC"
}

// WindowAt returns the window of a time from 0 to LatestWindowTime.
func (c *Calendar) WindowAt(at int64) operator.Span {
	slot := &c.recent[at/cacheStep%int64(len(c.recent))]
	if s := slot.Load(); s != nil && s.Start <= at && at < s.End {
		return *s
	}
	east, _ := c.rule(at)
	start := c.periodOf(time.UnixMilli(at + east - c.offset).UTC())
	s := operator.Span{End: c.firstReading(start.UnixMilli() + c.offset)}
	// Where the clocks have gone back, they may have been in a later period before.
	for s.End <= at {
		start = c.after(start)
		s = operator.Span{Start: s.End, End: c.firstReading(start.UnixMilli() + c.offset)}
	}
	slot.Store(&s)
	return s
}

// Has reports whether a span is one of the windows.
func (c *Calendar) Has(s operator.Span) bool {
	return s.Start <= latestWindowTime && c.WindowAt(max(0, s.Start)) == s
}

// periodOf returns the midnight with which the period of a wall time begins.
func (c *Calendar) periodOf(wall time.Time) time.Time {
	year, month, day := wall.Date()
	switch c.period {
	case Week:
		day -= int(wall.Weekday()-c.first+7) % 7
	case Month:
		day = 1
	case Day:
	}
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
}

func (c *Calendar) after(start time.Time) time.Time {
	switch c.period {
	case Week:
		return start.AddDate(0, 0, 7)
	case Month:
		return start.AddDate(0, 1, 0)
	default:
		return start.AddDate(0, 0, 1)
	}
}

// firstReading returns the first instant at which the clocks read a wall time or
// later. For one that is skipped or repeated, time.Date promises neither side.
func (c *Calendar) firstReading(wall int64) int64 {
	for at := wall - dayMillis; ; { // no zone is a day ahead of UTC
		east, until := c.rule(at)
		if first := max(at, wall-east); first < until {
			return first
		}
		at = until
	}
}

// rule returns how far the clocks are ahead of UTC at an instant, and a later instant
// before which that does not change.
func (c *Calendar) rule(at int64) (east, until int64) {
	local := time.UnixMilli(at).In(c.zone)
	_, seconds := local.Zone()
	if _, end := local.ZoneBounds(); end.After(local) {
		return int64(seconds) * 1000, end.UnixMilli()
	}
	// Either the rule never ends, or this is the last day of a leap year, for which
	// ZoneBounds may give an end that has passed.
	return int64(seconds) * 1000, floorTo(at, dayMillis) + dayMillis
}

// floorTo returns the greatest multiple of step that is no more than n.
func floorTo(n, step int64) int64 { return n - (n%step+step)%step }
