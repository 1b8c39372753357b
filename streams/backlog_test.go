package streams_test

import (
	"fmt"
	"maps"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

func traffic(s streams.Status, suffix string) streams.TopicStatus {
	for _, topic := range s.Topics {
		if strings.HasSuffix(topic.Name, suffix) {
			return topic
		}
	}
	return streams.TopicStatus{}
}

// stalling is a serde that cannot encode while it is told so, as if its registry were down.
type stalling struct {
	serde.Serde[string]
	stalled *atomic.Bool
}

func (s stalling) Append(dst []byte, v string) ([]byte, error) {
	if s.stalled.Load() {
		return nil, serde.ErrUnavailable
	}
	return s.Serde.Append(dst, v)
}

func TestKafkaAnswersOfAForeignKeyJoinMergeWhileTheirReaderIsBehind(t *testing.T) {
	const referrers, mostChanges, enoughMerged = 500, 60, 10
	f := setup(t, 1)
	f.CreateTopic(t, "rights", 1)
	var stalled atomic.Bool
	app := f.start(func(b *topology.Builder) {
		joined := ktable.ForeignKeyJoin(ktable.From(b, f.topic("in")), ktable.From(b, f.topic("rights")), "fk",
			func(_, v string) (string, bool) { return v, true }, func(_, _, right string) (string, error) { return strings.TrimSpace(right), nil })
		ktable.To(joined, topology.NewTopic(f.Prefix+"out", serde.String(), stalling{serde.String(), &stalled}))
	})
	var lefts []string
	want := map[string]string{}
	for i := range referrers {
		lefts, want[fmt.Sprint(i)] = append(lefts, fmt.Sprint(i, "=R")), "0"
	}
	f.send("rights", "R=0")
	f.send("in", lefts...)
	app.reaches("out", want)

	// Each change takes about 5 MB of answers, and is committed before the next is sent.
	stalled.Store(true)
	answers := func() int64 { return traffic(app.Status(), "-answers-repartition").Written }
	change, before := 0, answers()
	for int64(change)-(answers()-before)/referrers < enoughMerged {
		change++
		if change > mostChanges {
			t.Fatalf("%d changes left %d answers unread for %d rows", mostChanges, answers()-before, referrers)
		}
		f.send("rights", fmt.Sprint("R=", change, strings.Repeat(" ", 10_000)))
		app.until("the change is taken", func() bool { return traffic(app.Status(), "-right-repartition").Read > int64(change) })
	}
	stalled.Store(false)
	for key := range want {
		want[key] = fmt.Sprint(change)
	}
	app.until("it has caught up", func() bool { return app.Status().CaughtUp })
	app.reaches("out", want)
	app.stop()
}

func TestKafkaAnAppHasCaughtUpOnlyOnceItsOutputsAreCurrent(t *testing.T) {
	const keys = 2000
	f := setup(t, 1)
	want := map[string]string{}
	var rows []string
	for i := range keys {
		rows, want[fmt.Sprint(i)] = append(rows, fmt.Sprint("child", i, "=", i)), "1"
	}
	f.send("in", rows...)
	var slow atomic.Bool
	slow.Store(true)
	define := func(b *topology.Builder) {
		sizes := ktable.Count(ktable.GroupBy(ktable.From(b, f.topic("in")), "by-parent", serde.String(), func(_, v string) (string, bool) { return v, true }), "sizes")
		writeText(f, ktable.MapValues(sizes, func(_ string, n int64) (int64, error) {
			if slow.Load() {
				time.Sleep(50 * time.Millisecond) // so that a commit flushes only a few keys
			}
			return n, nil
		}), "out")
	}
	waitsWithNoLag := func(app *run) func() bool {
		return func() bool {
			status := app.Status()
			var lag, pending int64
			for _, task := range status.Tasks {
				pending += task.Pending
				for _, input := range task.Inputs {
					lag += input.Lag
				}
			}
			if status.CaughtUp {
				t.Fatalf("it has caught up, with %d rows written of %d", traffic(status, "-out").Written, keys)
			}
			return lag == 0 && pending > keys/2
		}
	}
	app := f.start(define)
	app.until("keys wait, and no input does", waitsWithNoLag(app))
	app.stop()
	app = f.start(define)
	app.until("the keys still wait after a restart", waitsWithNoLag(app))

	slow.Store(false)
	app.until("it has caught up", func() bool { return app.Status().CaughtUp })
	app.stop()
	if got := f.table("out"); !maps.Equal(got, want) {
		t.Errorf("it had caught up with %d rows of %d", len(got), keys)
	}
}

func TestKafkaTheStatusCountsKeysThatAreHeldBack(t *testing.T) {
	f := setup(t, 1)
	f.CreateTopic(t, "out", 1, "max.message.bytes=1000")
	f.config.OnFailure.Oversized = streams.Skip
	app := f.start(func(b *topology.Builder) {
		grouped := ktable.GroupBy(ktable.From(b, f.topic("in")), "all", serde.String(), func(_, _ string) (string, bool) { return "all", true })
		writeText(f, ktable.Collect(grouped, "lists"), "out")
	})
	holds := func(want int64) func() bool {
		return func() bool {
			var held int64
			status := app.Status()
			for _, task := range status.Tasks {
				held += task.HeldBack
			}
			return status.CaughtUp && held == want
		}
	}
	f.send("in", "a="+strings.Repeat("v", 1000))
	app.until("a key is held back", holds(1))
	f.send("in", "a=v")
	app.until("none is", holds(0))
	app.stop()
}
