package streams

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/task"
)

const (
	// inputPatience is how long a task waits for an input that is behind, before it asks
	// whether any fetch can bring what is left. That may be an aborted transaction.
	inputPatience = 5 * time.Second

	// askTimeout is short, as the task cannot seal meanwhile.
	askTimeout = 2 * time.Second
)

// An intake is what a task knows of one of its feeds.
type intake struct {
	taken   int64     // the feed's next, but for what is on its way to the task
	held    int       // bytes in the engine's queue
	behind  bool      // the partition is known to go beyond taken
	more    bool      // the last fetch said so, which makes it a backlog
	awaited time.Time // since when, or since the leader was last asked
	stalled bool      // it has been awaited beyond the task's patience
}

// learnEnds is for a task that has restored its stores, in which time its inputs may
// have grown. It would else take the records of whichever is fetched first.
func (t *activeTask) learnEnds() error {
	if len(t.feeds) < 2 {
		return nil
	}
	return t.in.persist(t.ctx, fmt.Sprintf("the ends of the inputs of task %s/%d", t.sub.Name(), t.partition), func(ctx context.Context) error {
		return retry.Kafka(t.in.askEnds(ctx, t.feeds))
	})
}

// noteEnds has the engine wait for each input that is known to hold more than it has got.
func (t *activeTask) noteEnds() {
	for _, feed := range t.feeds {
		feed.behind = feed.taken < feed.end.Load()
		t.engine.Feed(feed.index, nil, feed.behind)
	}
}

// awaitInputs is for a task that is about to rest. It returns when its patience with an
// input ends, or zero if it awaits none, and whether that input should be here any moment.
func (t *activeTask) awaitInputs() (until time.Time, imminent bool) {
	stalled := false
	for _, feed := range t.feeds {
		if !feed.behind || t.engine.Queued(feed.index) > 0 || t.engine.Halted() {
			feed.awaited, feed.stalled = time.Time{}, false
			continue
		}
		feed.awaited, stalled = cmp.Or(feed.awaited, time.Now()), stalled || feed.stalled
		if at := feed.awaited.Add(inputPatience); until.IsZero() || at.Before(until) {
			until = at
		}
	}
	return until, !until.IsZero() && !stalled
}

// dropEmptyWaits stops waiting for the inputs that Kafka shows to have nothing more. One
// that is only slow or away is still awaited, or a join would miss its earlier records.
func (t *activeTask) dropEmptyWaits() {
	for _, feed := range t.feeds {
		if !feed.awaited.IsZero() && time.Since(feed.awaited) >= inputPatience {
			t.askLeader(feed)
			return // a seal may be due
		}
	}
}

func (t *activeTask) askLeader(feed *feed) {
	ctx, cancel := context.WithTimeout(t.ctx, askTimeout)
	defer cancel()
	known := feed.end.Load()
	next, pending, err := kafka.Pending(ctx, t.in.prober, feed.topic, feed.partition, feed.taken)
	if next > feed.taken {
		// Whoever waits for the partition's end must see the position reach it.
		t.engine.Feed(feed.index, []task.Record{{Offset: next - 1, Control: true}}, feed.behind)
	}
	feed.taken, feed.awaited = next, time.Now()
	if err == nil && !pending {
		feed.end.CompareAndSwap(known, next) // lower, if the log was cut short by an unclean election
	} else if t.ctx.Err() == nil {
		feed.stalled = true
		if pending {
			t.in.fetcher.lengthenWait()
		}
		t.in.log.Warn("waiting", "for", "an input", "topic", feed.topic, "partition", feed.partition, "cause", cmp.Or(err, errSlowFetch))
	}
}

var errSlowFetch = errors.New("it has records that no fetch has brought yet; check its leader, and the client's quota")
