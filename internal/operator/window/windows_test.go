package window

import (
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/task"
)

func TestEarliestResultIsTheEarliestRecordOfAnOpenWindow(t *testing.T) {
	grace := operator.Timing{Grace: 3}
	days, err := NewCalendar(Windows{Period: Day, Zone: time.UTC, Offset: 40 * time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		Windowing
		// open says whether a record at this time can be the latest of an open window.
		open func(record, watermark int64) bool
	}{
		{Windowing{Kind: HoppingWindows, Size: 10, Advance: 10, Timing: grace}, func(r, w int64) bool { return r/10*10+10 > w-3 }},
		{Windowing{Kind: HoppingWindows, Size: 10, Advance: 4, Timing: grace}, func(r, w int64) bool { return r/4*4+10 > w-3 }},
		{Windowing{Kind: HoppingWindows, Size: 10, Advance: 4, Offset: 1, Timing: grace}, func(r, w int64) bool { return (r+3)/4*4-3+10 > w-3 }},
		{Windowing{Kind: HoppingWindows, Size: 10, Advance: 4, Regrouped: true}, func(r, w int64) bool { return r/4*4+4 > w }},
		{Windowing{Kind: CalendarWindows, Calendar: days, Timing: grace}, func(r, w int64) bool { return r >= 40 || w-3 < 40 }},
		{Windowing{Kind: SlidingWindows, Size: 10, Timing: grace}, func(r, w int64) bool { return r+10 >= w-3 }},
		{Windowing{Kind: SessionWindows, Size: 10, Timing: grace}, func(r, w int64) bool { return r >= w-3-10 }},
	} {
		for watermark := int64(-5); watermark < 100; watermark++ {
			want := int64(0)
			for !c.open(want, watermark) {
				want++
			}
			if got := c.EarliestResult(watermark); got != want {
				t.Errorf("%s at %d: got %d, want %d", c.Settings(), watermark, got, want)
			}
		}
		before := int64(task.NoTime)
		for _, watermark := range []int64{task.NoTime, task.NoTime + 1, task.NoTime + 20, 0, latestWindowTime, task.Never - 1, task.Never} {
			got := c.EarliestResult(watermark)
			if got < before || (watermark == task.NoTime || watermark == task.Never) && got != watermark {
				t.Errorf("%s at %d: got %d, after %d", c.Settings(), watermark, got, before)
			}
			before = got
		}
	}
}

// A manifest holds these words, so an app could not be upgraded if they changed.
func TestTheSettingsOfWindowsKeepTheirWords(t *testing.T) {
	calendar := func(w Windows) Windowing {
		c, err := NewCalendar(w)
		if err != nil {
			t.Fatal(err)
		}
		return Windowing{Kind: CalendarWindows, Calendar: c}
	}
	berlin, _ := time.LoadLocation("Europe/Berlin")
	for want, w := range map[string]Windowing{
		"windows of 10 ms every 4 ms, final results":  {Kind: HoppingWindows, Size: 10, Advance: 4, Final: true, Timing: operator.Timing{Grace: 3}},
		"sliding windows of 10 ms":                    {Kind: SlidingWindows, Size: 10},
		"sessions with a gap of 10 ms":                {Kind: SessionWindows, Size: 10},
		"windows of 10 ms every 4 ms, offset 1 ms":    {Kind: HoppingWindows, Size: 10, Advance: 4, Offset: 1},
		"calendar days in UTC, offset -1000 ms":       calendar(Windows{Period: Day, Zone: time.UTC, Offset: -time.Second}),
		"calendar weeks from Monday in Europe/Berlin": calendar(Windows{Period: Week, FirstDay: time.Monday, Zone: berlin}),
		"calendar months in UTC+3600 s":               calendar(Windows{Period: Month, Zone: time.FixedZone("any", 3600)}),
	} {
		if got := w.Settings(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
