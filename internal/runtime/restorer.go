package runtime

import (
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/runtime/queryable"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/state"
)

// currentFor is how long a store that reached the end of its changelog counts as
// keeping up, though more has been written since.
const currentFor = 2 * time.Second

// A restorer replays changelogs into stores, for tasks that are about to run and
// for standbys alike. It holds one fetch at a time, and waits for the disk, so
// its memory does not depend on how much there is to replay.
type restorer struct {
	*env
	poller     *poller
	changelogs map[task.TopicPartition]*changelog
}

func startRestorer(e *env) (r *restorer, err error) {
	r = &restorer{env: e, changelogs: map[task.TopicPartition]*changelog{}}
	if r.poller, err = newPoller(e, e.layout.Changelogs()); err != nil {
		return nil, err
	}
	e.background.Go(func() { r.poller.poll(e.alive, r.take) })
	return r, nil
}

// add has the restorer use the changelogs' stores until they are removed.
func (r *restorer) add(changelogs []*changelog) {
	r.poller.change(func() {
		for _, c := range changelogs {
			r.changelogs[c.TopicPartition] = c
			r.poller.reader.Assign(c.Topic, c.Partition, c.from)
		}
	})
}

func (r *restorer) remove(changelogs []*changelog) {
	r.poller.changeNow(func() {
		for _, c := range changelogs {
			delete(r.changelogs, c.TopicPartition)
			r.poller.reader.Unassign(c.Topic, c.Partition)
		}
	})
}

func (r *restorer) take(batches []kafka.Batch) {
	parts := map[*changelog][]kafka.Batch{}
	for _, b := range batches {
		if c := r.changelogs[partitionOf(b)]; c != nil {
			parts[c] = append(parts[c], b)
		}
	}
	var workers errgroup.Group
	workers.SetLimit(r.Workers)
	for c, fetched := range parts {
		workers.Go(func() error { return r.replay(c, fetched) })
	}
	if err := workers.Wait(); err != nil {
		r.fail(err)
	}
}

func (r *restorer) replay(c *changelog, fetched []kafka.Batch) error {
	for _, b := range fetched {
		if err := cmp.Or(c.apply(b), retry.Tolerate(r.Log, "a changelog", b.Err)); err != nil {
			return err
		}
	}
	return nil
}

// A changelog is the progress of one store through its own.
type changelog struct {
	task.TopicPartition
	name      string
	store     *state.Store
	from, end int64 // where the store stood at first, and the changelog ended

	tombstones time.Duration // how long the changelog keeps them
	replaying  time.Time     // since when the tombstones that it lacks may have aged; the restorer's own

	next      atomic.Int64
	records   atomic.Int64
	behind    atomic.Pointer[time.Time] // since when; nil at the end of the changelog
	arrived   chan<- *changelog         // told when it passes end; it has room
	queryable *queryable.Stores         // of a standby
}

func (c *changelog) current() bool {
	since := c.behind.Load()
	return since == nil || time.Since(*since) < currentFor
}

// setQueryable is for a standby. A fetch may end within a transaction, so queries may
// read its store only while that stands at the end of the changelog.
func (c *changelog) setQueryable(may bool) {
	switch at := (queryable.StorePartition{Store: c.name, Partition: c.Partition}); {
	case c.queryable == nil:
	case may:
		c.queryable.Add(at, queryable.Replica{Store: c.store, Role: queryable.Standby})
	default:
		c.queryable.Remove(at)
	}
}

func (c *changelog) apply(b kafka.Batch) error {
	if len(b.Records) == 0 {
		return nil
	}
	if !c.replaying.IsZero() && time.Since(c.replaying) > c.tombstones {
		return fmt.Errorf("replaying changelog %q partition %d has taken over %v, so deletions may have been cleaned away unread; raise its delete.retention.ms and start again",
			c.Topic, c.Partition, c.tombstones)
	}
	last := b.Records[len(b.Records)-1]
	before, next, records := c.next.Load(), last.Offset+1, int64(0)
	atEnd := next >= max(c.end, b.LastStable)
	if !atEnd {
		c.setQueryable(false)
	}
	c.store.SetFingerprint(kafka.Fingerprints{c.Partition: kafka.FingerprintOf(last)}.String())
	err := c.store.Restore(func(yield func(key, value []byte) bool) {
		for _, r := range b.Records {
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
	c.next.Store(next)
	c.records.Add(records)
	if atEnd {
		c.setQueryable(true)
		c.store.CaughtUp(next)
		c.behind.Store(nil)
		c.replaying = time.Time{}
	} else {
		// What follows the last record is younger than it, so a standby that stays a little behind is safe.
		c.replaying = slices.MaxFunc([]time.Time{cmp.Or(c.replaying, time.Now()), last.Timestamp}, time.Time.Compare)
		c.behind.CompareAndSwap(nil, new(time.Now()))
	}
	if before < c.end && next >= c.end {
		c.arrived <- c
	}
	return nil
}
