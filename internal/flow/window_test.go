package flow

import (
	"testing"

	"github.com/weirstreams/weir/internal/engine"
)

func TestEarliestResultIsTheEarliestRecordOfAnOpenWindow(t *testing.T) {
	grace := Timing{Grace: 3}
	for _, c := range []struct {
		Windowing
		// open says whether a record at this time can be the latest of an open window.
		open func(record, watermark int64) bool
	}{
		{Windowing{Kind: HoppingWindows, Size: 10, Advance: 10, Timing: grace}, func(r, w int64) bool { return r/10*10+10 > w-3 }},
		{Windowing{Kind: HoppingWindows, Size: 10, Advance: 4, Timing: grace}, func(r, w int64) bool { return r/4*4+10 > w-3 }},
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
		before := int64(engine.NoTime)
		for _, watermark := range []int64{engine.NoTime, engine.NoTime + 1, engine.NoTime + 20, 0, LatestWindowTime, engine.Never - 1, engine.Never} {
			got := c.EarliestResult(watermark)
			if got < before || (watermark == engine.NoTime || watermark == engine.Never) && got != watermark {
				t.Errorf("%s at %d: got %d, after %d", c.Settings(), watermark, got, before)
			}
			before = got
		}
	}
}
