package streams_test

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/processor"
)

func TestKafkaACallThatHangsHoldsUpOnlyTheRecordsAfterIt(t *testing.T) {
	f := setup(t, 1)
	f.CreateTopic(t, "other", 1)
	f.config.Workers = 1
	var hangs atomic.Bool
	var hanging, returned atomic.Int64
	define := func(b *topology.Builder) {
		kstream.To(kstream.From(b, f.topic("other")), f.topic("copy"))
		kstream.To(kstream.MapConcurrent(kstream.From(b, f.topic("in")), "calls", 4, func(ctx context.Context, _, v string) (string, error) {
			if v == "slow" && hangs.Load() {
				hanging.Add(1)
				defer hanging.Add(-1)
				<-ctx.Done()
				return "", ctx.Err()
			}
			returned.Add(1)
			return strings.ToUpper(v), nil
		}), f.topic("out"))
	}
	hangs.Store(true)
	f.send("in", "a=first", "b=slow", "c=overtakes", "b=waits")
	app := f.start(define)
	app.until("the calls for other keys are made", func() bool { return hanging.Load() == 1 && returned.Load() == 2 })
	app.until("the record before it is committed", func() bool { return f.history("out") == "a=FIRST" })
	f.send("other", "k=v")
	app.until("another task has had the worker", func() bool { return f.history("copy") == "k=v" })
	app.stop()
	if hanging.Load() != 0 || returned.Load() != 2 || strings.Contains(f.log.String(), "without a last commit") {
		t.Fatalf("after the stop %d calls hang and %d have returned; want 0 and 2, and a last commit", hanging.Load(), returned.Load())
	}
	f.wantHistory("out", "a=FIRST")

	hangs.Store(false)
	app = f.start(define)
	app.reaches("out", map[string]string{"a": "FIRST", "b": "WAITS", "c": "OVERTAKES"})
	app.stop()
	f.wantHistory("out", "a=FIRST b=SLOW c=OVERTAKES b=WAITS")
}

func TestKafkaAFailedCallStopsTheAppAtItsRecord(t *testing.T) {
	f := setup(t, 1)
	f.send("in", "a=1", "b=2", "c=bad", "d=4")
	app := f.start(func(b *topology.Builder) {
		kstream.To(kstream.MapConcurrent(kstream.From(b, f.topic("in")), "calls", 4, func(_ context.Context, _, v string) (string, error) {
			if v == "bad" {
				return "", errors.New("refused")
			}
			return v, nil
		}), f.topic("out"))
	})
	wantError(t, app.fails(`offset 2: MapConcurrent "calls": refused`), "--to-offset 3")
	f.wantHistory("out", "a=1 b=2")
}

func TestKafkaAWallClockTimerFiresWhileACallHangs(t *testing.T) {
	type scope = *processor.Context[string, string]
	f := setup(t, 1)
	soon := processor.NewTimer("soon", processor.WallClock, serde.String())
	f.send("in", "a=quick", "b=slow")
	app := f.start(func(b *topology.Builder) {
		called := kstream.MapConcurrent(kstream.From(b, f.topic("in")), "calls", 4, func(ctx context.Context, _, v string) (string, error) {
			if v == "slow" {
				<-ctx.Done()
			}
			return v, ctx.Err()
		})
		kstream.To(processor.Process(called, "p", func(c scope, r topology.Record[string, string]) error {
			soon.Set(c, r.Key, c.WallTime().Add(500*time.Millisecond))
			return nil
		}, processor.OnTimer(soon, func(c scope, key string, _ time.Time) error {
			c.Forward(key, "fired")
			return nil
		})), f.topic("out"))
	})
	app.until("the timer has fired", func() bool { return f.exists("out") && maps.Equal(f.table("out"), map[string]string{"a": "fired"}) })
	app.stop()
}
