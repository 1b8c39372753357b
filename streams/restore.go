package streams

import (
	"context"
	"fmt"
	"time"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/state"
)

const (
	progressEvery = 5 * time.Second

	// briefRestore is the number of offsets that are replayed without a word first.
	briefRestore = 10_000
)

// A restoration brings the stores of one task up to their changelogs. A store's
// position is saved with its rows, so one that is cut short goes on from there.
type restoration struct {
	in      *instance
	tails   []*tail
	arrived chan *tail
}

func (in *instance) changelogID(store task.Store) string {
	return fmt.Sprintf("%s/%x", in.topics.Cluster, in.topics.IDs[store.Changelog])
}

// logHas returns the function with which a store finds out whether it is of a topic's history.
func (in *instance) logHas(ctx context.Context, topic string) func(fingerprint string) (bool, error) {
	return func(fingerprint string) (has bool, err error) {
		err = in.persist(ctx, "a store's topic", func(ctx context.Context) (err error) {
			has, err = kafka.ParseFingerprints(fingerprint).In(ctx, in.prober, topic)
			return err
		})
		return has, err
	}
}

// openStores finds where a task's stores stand, and empties those that a replay
// would not make right.
func (in *instance) openStores(ctx context.Context, id taskID, s *survey) (*restoration, error) {
	r := &restoration{in: in, arrived: make(chan *tail, len(id.sub.Stores))}
	for _, spec := range id.sub.Stores {
		t := &tail{
			topicPartition: topicPartition{spec.Changelog, id.partition}, name: spec.Name,
			end: s.ends[spec.Changelog][id.partition].Offset, arrived: r.arrived,
			tombstones: max(s.meta.Tombstones(spec.Changelog), meta.LeastTombstoneLife),
		}
		var err error
		if t.store, err = in.db.Store(spec.Name, id.partition); err != nil {
			return nil, err
		}
		log := state.Changelog{ID: in.changelogID(spec), Start: s.meta.Horizon(spec.Changelog, id.partition), End: t.end, Tombstones: s.meta.Tombstones(spec.Changelog)}
		log.Has = in.logHas(ctx, spec.Changelog)
		if t.from, err = t.store.Resume(log); err != nil {
			return nil, err
		}
		t.next.Store(t.from)
		if t.from < t.end {
			t.behind.Store(new(time.Time))
		}
		r.tails = append(r.tails, t)
	}
	return r, nil
}

func (r *restoration) lacking() (tails []*tail) {
	for _, t := range r.tails {
		if t.from < t.end {
			tails = append(tails, t)
		}
	}
	return tails
}

// catchUp returns once the stores hold all that the survey found, and are the
// caller's again.
func (r *restoration) catchUp(ctx context.Context) error {
	tails := r.lacking()
	if len(tails) == 0 {
		return nil
	}
	r.in.follower.add(tails)
	defer r.in.follower.remove(tails)
	return r.await(ctx)
}

// keepUp follows the changelogs until ctx ends.
func (r *restoration) keepUp(ctx context.Context) {
	r.in.follower.add(r.tails)
	defer r.in.follower.remove(r.tails)
	if r.await(ctx) == nil {
		<-ctx.Done()
	}
}

func (r *restoration) await(ctx context.Context) error {
	began, progress := time.Now(), time.NewTicker(progressEvery)
	defer progress.Stop()
	r.logProgress(briefRestore)
	for left := len(r.lacking()); left > 0; {
		select {
		case t := <-r.arrived:
			left--
			if t.records.Load() > 0 {
				r.in.log.Info("restored a store", "store", t.name, "partition", t.partition,
					"records", t.records.Load(), "took", time.Since(began).Round(time.Millisecond))
			}
		case <-progress.C:
			r.logProgress(0)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (r *restoration) logProgress(above int64) {
	for _, t := range r.tails {
		if next := t.next.Load(); t.end-next > above {
			r.in.log.Info("restoring a store", "store", t.name, "partition", t.partition,
				"offset", next, "end", t.end, "percent", 100*(next-t.from)/(t.end-t.from))
		}
	}
}
