package streams

import (
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/runtime/site"
	"github.com/weirstreams/weir/state"
)

// currentFor is how long a store that reached the end of its changelog counts as
// keeping up, though more has been written since.
const currentFor = 2 * time.Second

// A follower replays changelogs into stores, for tasks that are about to run and
// for standbys alike. It holds one fetch at a time, and waits for the disk, so
// its memory does not depend on how much there is to replay.
type follower struct {
	*poller
	in    *instance
	tails map[topicPartition]*tail
}

// A tail is one store, following its changelog.
type tail struct {
	topicPartition
	name      string
	store     *state.Store
	from, end int64 // where the store stood at first, and the changelog ended

	tombstones time.Duration // how long the changelog keeps them
	replaying  time.Time     // since when the tombstones that it lacks may have aged; the follower's own

	next    atomic.Int64
	records atomic.Int64
	behind  atomic.Pointer[time.Time] // since when; nil at the end of the changelog
	arrived chan<- *tail              // told when it passes end; it has room
	shelf   *site.Shelf               // of a standby
}

func (t *tail) current() bool {
	since := t.behind.Load()
	return since == nil || time.Since(*since) < currentFor
}

func newFollower(in *instance) (f *follower, err error) {
	f = &follower{in: in, tails: map[topicPartition]*tail{}}
	f.poller, err = newPoller(in, in.changelogs())
	return f, err
}

func (in *instance) changelogs() (topics []string) {
	for _, sub := range in.plan.Subs {
		for _, store := range sub.Stores {
			topics = append(topics, store.Changelog)
		}
	}
	return topics
}

func (f *follower) run() {
	f.poll(f.in.alive, func(fetches kgo.Fetches) {
		// A partition may be there twice, if it has moved to another broker.
		parts := map[*tail][]kgo.FetchPartition{}
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			if t := f.tails[topicPartition{p.Topic, p.Partition}]; t != nil {
				parts[t] = append(parts[t], p.FetchPartition)
			}
		})
		var workers errgroup.Group
		workers.SetLimit(f.in.config.Workers)
		for t, fetched := range parts {
			workers.Go(func() error { return f.replay(t, fetched) })
		}
		if err := workers.Wait(); err != nil {
			f.in.fail(err)
		}
	})
}

// add has the follower use the tails' stores until they are removed.
func (f *follower) add(tails []*tail) {
	f.change(func() {
		for _, t := range tails {
			f.tails[t.topicPartition] = t
			f.consume(t.topicPartition, t.from)
		}
	})
}

func (f *follower) remove(tails []*tail) {
	f.changeNow(func() {
		for _, t := range tails {
			delete(f.tails, t.topicPartition)
			f.forget(t.topicPartition)
		}
	})
}

func (f *follower) replay(t *tail, fetched []kgo.FetchPartition) error {
	for _, p := range fetched {
		p = kafka.RecordsFrom(p, t.next.Load())
		if err := t.apply(p); err != nil {
			return err
		}
		if p.Err == nil {
			continue
		}
		err := kafka.FetchError(t.topic, t.partition, t.next.Load(), p.Err)
		if !retry.Transient(err) {
			return err
		}
		f.in.log.Warn("waiting", "for", "a changelog", "cause", err)
	}
	return nil
}

func (t *tail) apply(p kgo.FetchPartition) error {
	if len(p.Records) == 0 {
		return nil
	}
	if !t.replaying.IsZero() && time.Since(t.replaying) > t.tombstones {
		return fmt.Errorf("replaying changelog %q partition %d has taken over %v, so deletions may have been cleaned away unread; raise its delete.retention.ms and start again",
			t.topic, t.partition, t.tombstones)
	}
	last := p.Records[len(p.Records)-1]
	before, next, records := t.next.Load(), last.Offset+1, int64(0)
	atEnd := next >= max(t.end, p.LastStableOffset)
	if !atEnd {
		t.setReadable(false)
	}
	t.store.SetFingerprint(kafka.Fingerprints{t.partition: kafka.FingerprintOf(last)}.String())
	err := t.store.Restore(func(yield func(key, value []byte) bool) {
		for _, r := range p.Records {
			if r.Attrs.IsControl() {
				continue
			}
			records++
			if !yield(r.Key, r.Value) {
				return
			}
		}
	}, next)
	if err != nil {
		return err
	}
	t.next.Store(next)
	t.records.Add(records)
	if atEnd {
		t.setReadable(true)
		t.store.CaughtUp(next)
		t.behind.Store(nil)
		t.replaying = time.Time{}
	} else {
		// What follows the last record is younger than it, so a standby that stays a little behind is safe.
		t.replaying = slices.MaxFunc([]time.Time{cmp.Or(t.replaying, time.Now()), last.Timestamp}, time.Time.Compare)
		t.behind.CompareAndSwap(nil, new(time.Now()))
	}
	if before < t.end && next >= t.end {
		t.arrived <- t
	}
	return nil
}
