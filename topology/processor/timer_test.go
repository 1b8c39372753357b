package processor_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/processor"
)

func setForNow(c keyed, r record) error {
	due.Set(c, r.Key, r.Time)
	return nil
}

func TestAWallClockTimerSurvivesARestartAndForwardsUnderTheKeyThatSetIt(t *testing.T) {
	reminders := processor.NewTimer("reminders", processor.WallClock, serde.Int64())
	b := topology.New()
	kstream.To(processor.ProcessValues(kstream.From(b, in), "p",
		func(c valued, r record) error {
			reminders.Set(c, int64(len(r.Value)), c.WallTime().Add(time.Second))
			return nil
		},
		processor.OnTimer(reminders, func(c valued, length int64, at time.Time) error {
			c.Forward(fmt.Sprint(length, "@", at.Unix()))
			if at.Unix() == 1 {
				reminders.Set(c, length, at.Add(time.Second))
			}
			return nil
		})), out)
	d := operatortest.Start(t, b, one)
	streamstest.Send(d, in, "k", "v")
	streamstest.SendRecord(d, in, record{NullKey: true, Value: "vv"})
	operatortest.Must(t, d.AdvanceWallClock(999*time.Millisecond))
	operatortest.WantWrites(t, d, out)
	operatortest.Must(t, d.Restart(operatortest.Build(t, b)))
	operatortest.Must(t, d.AdvanceWallClock(time.Hour))
	operatortest.WantWrites(t, d, out, "k=1@1", "k=1@2", "∅=2@1", "∅=2@2")
}

func TestAFailedTimerIsNamedOrLeftOutForGood(t *testing.T) {
	b := between(setForNow, processor.OnTimer(due, func(c keyed, key string, at time.Time) error {
		c.Forward(key, "undone")
		due.Set(c, key, at.Add(time.Millisecond))
		return errors.New("refused")
	}))
	d := operatortest.Start(t, b, one)
	sendAt(d, "k", "", 5)
	operatortest.WantError(t, d.Commit(), `Process "p": key "k": refused`)

	d = operatortest.Start(t, b, streamstest.Config{Partitions: 1, OnFailure: streams.FailurePolicy{UserError: streams.DeadLetter}})
	sendAt(d, "k", "", 5)
	sendAt(d, "l", "", 9)
	operatortest.WantWrites(t, d, out)
	letters := d.DeadLetters()
	operatortest.WantEqual(t, len(letters), 2)
	operatortest.WantEqual(t, string(letters[0].Key)+": "+string(letters[0].Value), `k: Timer "due" at 5`)
}

func TestATimerThatWouldFireWithoutEndFails(t *testing.T) {
	d := operatortest.Start(t, between(setForNow, processor.OnTimer(due, func(c keyed, key string, at time.Time) error {
		due.Set(c, key, at)
		return nil
	})), one)
	streamstest.Send(d, in, "", "")
	operatortest.WantError(t, d.Commit(), "without end")
}

func TestTimersThatFallDueTogetherNeedNotShareACommit(t *testing.T) {
	b := between(func(c keyed, r record) error {
		for i := range 100 {
			due.Set(c, fmt.Sprint(i), r.Time)
		}
		return nil
	}, processor.OnTimer(due, announce))
	task := operatortest.StartTask(t, operatortest.Plan(t, b).Subs[0], task.Env{})
	task.Feed(0, operatortest.Log(0, "k=v"), false)
	fired := 0
	for range 20 {
		operatortest.Must(t, task.Run(operatortest.Budget(10)))
		written := operatortest.Written(task.Commit(operatortest.Unlimited))
		fired += len(written)
		if len(written) > 10 {
			t.Fatalf("one commit has %d", len(written))
		}
		task.Restart()
	}
	operatortest.WantEqual(t, fired, 100)
}
