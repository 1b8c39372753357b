package processor_test

import (
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/processor"
)

func tick(name string, millis int, by processor.Clock) topology.Option {
	return processor.Every(time.Duration(millis)*time.Millisecond, by, func(c keyed, now time.Time) error { return announce(c, name, now) })
}

func TestStreamTimePunctuationGoesOnAcrossRestarts(t *testing.T) {
	for seed := range uint64(8) {
		b := between(ignore, tick("a", 10, processor.StreamTime), tick("b", 10, processor.StreamTime), tick("c", 40, processor.StreamTime))
		d := operatortest.Start(t, b, streamstest.Config{Partitions: 1, Seed: seed})
		for _, at := range []int64{3, 9, 10, 2, 19, 45, 49} {
			sendAt(d, "k", "", at)
			operatortest.Must(t, d.Commit())
			operatortest.Must(t, d.Restart(operatortest.Build(t, b)))
		}
		operatortest.WantWrites(t, d, out, "a=10", "a=20", "b=10", "b=20", "c=40")
	}
}

func TestWallClockPunctuationNeedsNoInputAndNoRestartPutsItOff(t *testing.T) {
	for seed := range uint64(8) {
		b := between(ignore, tick("a", 10, processor.WallClock))
		d := operatortest.Start(t, b, streamstest.Config{Partitions: 2, Seed: seed})
		for _, millis := range []int{6, 3, 1, 9, 26} {
			operatortest.Must(t, d.AdvanceWallClock(time.Duration(millis)*time.Millisecond))
			operatortest.Must(t, d.Restart(operatortest.Build(t, b)))
		}
		operatortest.WantWrites(t, d, out, "a=10", "a=10", "a=45", "a=45")
	}
}

func TestAProcessorsStreamTimeFollowsItsOptions(t *testing.T) {
	b := between(ignore, tick("a", 1000, processor.StreamTime), topology.MaxTimeJump(time.Second), topology.AdvanceWhenIdle(time.Second))
	d := operatortest.Start(t, b, one)
	sendAt(d, "k", "", 1)
	sendAt(d, "k", "", 1e9)
	operatortest.Must(t, d.AdvanceWallClock(2*time.Second))
	operatortest.WantWrites(t, d, out, "a=1000", "a=2000", "a=3000")
}

func TestAPunctuationHasNoKeyToForwardValuesUnder(t *testing.T) {
	b := topology.New()
	processor.ProcessValues(kstream.From(b, in), "p", ignore[valued], processor.Every(time.Second, processor.StreamTime, func(c valued, _ time.Time) error {
		c.Forward("v")
		return nil
	}))
	d := operatortest.Start(t, b, one)
	streamstest.Send(d, in, "k", "v")
	operatortest.WantError(t, d.AdvanceStreamTime(time.Unix(1, 0)), `ProcessValues "p"`, "use Process")
}

func TestPunctuationGoesOnFromTheLastCallOfAReleaseWithoutWatermarks(t *testing.T) {
	const day = 86_400_000
	for last, want := range map[int64][]string{
		day:        {"a=86401000", "a=172801000"},
		9999 * day: {"a=172801000"}, // by a record from the future
	} {
		today := int64(2 * day)
		env := task.Env{Partitions: map[string]int32{"in": 1, "out": 1}, Placements: &task.Placements{}, Today: func() int64 { return today }}
		from := task.Checkpoint{Offsets: map[string]int64{}, Clocks: map[string]int64{"p": last, "p every 1000 ms of stream time": last}}
		tk, err := task.NewTask(operatortest.Plan(t, between(ignore, tick("a", 1000, processor.StreamTime))).Subs[0], 0, env, from)
		operatortest.Must(t, err)
		today = 3 * day
		tk.Feed(0, []task.Record{{Time: 2 * day}, {Offset: 1, Time: 2*day + 5000}}, false)
		operatortest.Must(t, tk.Run(operatortest.Unlimited))
		work, err := tk.Seal(operatortest.Unlimited)
		operatortest.Must(t, err)
		operatortest.WantEqual(t, operatortest.Written(work), want)
	}
}
