package window

import (
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/task"
)

// The model watches the zone's clocks tick, and begins a window whenever they show a
// later period than they ever have.
func TestCalendarWindowsBeginWhenTheClocksFirstShowTheirPeriod(t *testing.T) {
	const tick = 30 * time.Second // Monrovia was 44½ minutes behind
	for _, c := range []struct{ zone, date, what string }{
		{"Europe/Berlin", "2024-03-31", "23 hours"},
		{"Europe/Berlin", "2024-10-27", "25 hours"},
		{"America/Sao_Paulo", "2017-10-15", "no midnight"},
		{"America/Sao_Paulo", "2018-02-18", "back from midnight"},
		{"America/Asuncion", "2023-10-01", "no midnight on the first of a month"},
		{"America/Havana", "2020-11-01", "two midnights on the first of a month"},
		{"America/St_Johns", "2009-11-01", "back across midnight"},
		{"Antarctica/Casey", "2010-03-05", "back three hours across midnight"},
		{"Pacific/Apia", "2011-12-30", "a skipped day"},
		{"Pacific/Kiritimati", "1994-12-31", "a skipped last day of a month"},
		{"Australia/Lord_Howe", "2024-04-07", "half an hour"},
		{"Africa/Monrovia", "1972-01-07", "part of a minute"},
		{"America/New_York", "2040-12-31", "the end of a leap year, under a rule and not a list"},
		{"Asia/Kathmandu", "1970-01-01", "the epoch, to the east"},
		{"America/Los_Angeles", "1970-01-01", "the epoch, to the west"},
	} {
		zone, err := time.LoadLocation(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		date, _ := time.Parse(time.DateOnly, c.date)
		for _, w := range []Windows{
			{Period: Day},
			{Period: Day, Offset: 150 * time.Minute},
			{Period: Day, Offset: -30 * time.Minute},
			{Period: Week, FirstDay: date.Weekday()},
			{Period: Week, FirstDay: (date.Weekday() + 1) % 7, Offset: -7 * time.Hour},
			{Period: Month},
			{Period: Month, Offset: 14 * 24 * time.Hour},
		} {
			w.Zone = zone
			shown := func(at time.Time) int {
				_, east := at.In(zone).Zone()
				wall := at.UTC().Add(time.Duration(east)*time.Second - w.Offset)
				days := int(wall.Unix()/86400+1000*7) + int(time.Thursday-w.FirstDay)
				if wall.Unix() < 0 && wall.Unix()%86400 != 0 {
					days--
				}
				switch w.Period {
				case Week:
					return days / 7
				case Month:
					return wall.Year()*12 + int(wall.Month())
				default:
					return days
				}
			}
			reach := map[Period]int{Day: 3, Week: 9, Month: 34}[w.Period]
			var starts []int64
			from, until := date.AddDate(0, 0, -reach), date.AddDate(0, 0, reach)
			for at, latest := from, shown(from); at.Before(until); at = at.Add(tick) {
				if period := shown(at); period > latest {
					starts, latest = append(starts, at.UnixMilli()), period
				}
			}
			if len(starts) < 2 {
				t.Fatalf("%s: the model found no whole window", c.what)
			}
			warm, _ := NewCalendar(w)
			for i := range len(starts) - 1 {
				want := operator.Span{Start: starts[i], End: starts[i+1]}
				times := []int64{want.End - 1}
				for at := want.Start; at < want.End; at += 47 * 60 * 1000 {
					times = append(times, at)
				}
				for _, at := range times {
					if at < 0 {
						continue
					}
					cold := Calendar{period: warm.period, first: warm.first, zone: zone, offset: warm.offset}
					if got := cold.WindowAt(at); got != want || warm.WindowAt(at) != want || !warm.Has(want) {
						t.Fatalf("%s: %v at %d: got %v and %v, want %v", c.what, warm, at, got, warm.WindowAt(at), want)
					}
				}
			}
		}
	}
}

func TestACalendarReachesTheLatestTime(t *testing.T) {
	zone, _ := time.LoadLocation("Europe/Berlin")
	for _, period := range []Period{Day, Week, Month} {
		c, _ := NewCalendar(Windows{Period: period, Zone: zone})
		if s := c.WindowAt(latestWindowTime); s.Start > latestWindowTime || s.End <= latestWindowTime || s.End-s.Start > 32*dayMillis {
			t.Errorf("%v: the last window is %v", c, s)
		}
		if c.Has(operator.Span{Start: task.Never, End: task.Never}) || c.Has(operator.Span{Start: task.NoTime, End: 0}) {
			t.Errorf("%v has a window that is out of range", c)
		}
	}
}
