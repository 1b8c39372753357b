package runtime

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/protocol"
)

const (
	progressEvery = 5 * time.Second

	// briefRestore is the number of offsets that are replayed without a word first.
	briefRestore = 10_000
)

// A restoration brings the stores of one task up to their changelogs. A store's
// position is saved with its rows, so one that is cut short goes on from there.
type restoration struct {
	restorer   *restorer
	changelogs []*changelog
	arrived    chan *changelog
}

// openStores finds where a task's stores stand, and empties those that a replay
// would not make right.
func openStores(ctx context.Context, by *restorer, id protocol.TaskID, from *recovery) (_ *restoration, err error) {
	r := &restoration{restorer: by, arrived: make(chan *changelog, len(id.Sub.Stores))}
	for _, spec := range id.Sub.Stores {
		log := from.Changelog(id, spec)
		log.ID, log.Has = by.changelogID(spec), by.logHas(ctx, spec.Changelog)
		c := &changelog{
			TopicPartition: id.In(spec.Changelog), name: spec.Name,
			end: log.End, arrived: r.arrived, tombstones: max(log.DeleteRetention, meta.MinTombstoneRetention),
		}
		if c.store, err = by.db.Store(spec.Name, id.Partition); err != nil {
			return nil, err
		}
		if c.from, err = c.store.Resume(log); err != nil {
			return nil, err
		}
		c.next.Store(c.from)
		if c.from < c.end {
			c.behind.Store(new(time.Time))
		}
		r.changelogs = append(r.changelogs, c)
	}
	return r, nil
}

func (r *restoration) lacking() []*changelog {
	return slices.DeleteFunc(slices.Clone(r.changelogs), func(c *changelog) bool { return c.from >= c.end })
}

// catchUp returns once the stores hold all that the recovery found, and are the
// caller's again.
func (r *restoration) catchUp(ctx context.Context) error {
	lacking := r.lacking()
	if len(lacking) == 0 {
		return nil
	}
	r.restorer.add(lacking)
	defer r.restorer.remove(lacking)
	return r.await(ctx)
}

// keepUp follows the changelogs until ctx ends.
func (r *restoration) keepUp(ctx context.Context) {
	r.restorer.add(r.changelogs)
	defer r.restorer.remove(r.changelogs)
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
		case c := <-r.arrived:
			left--
			if c.records.Load() > 0 {
				r.restorer.Log.Info("restored a store", "store", c.name, "partition", c.Partition,
					"records", c.records.Load(), "took", time.Since(began).Round(time.Millisecond))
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
	for _, c := range r.changelogs {
		if next := c.next.Load(); c.end-next > above {
			r.restorer.Log.Info("restoring a store", "store", c.name, "partition", c.Partition,
				"offset", next, "end", c.end, "percent", 100*(next-c.from)/(c.end-c.from))
		}
	}
}

// A standby keeps the stores of a task that runs elsewhere up to date. It only
// reads, so nothing depends on its stopping in time.
type standby struct {
	cancel    context.CancelFunc
	done      chan struct{}
	following atomic.Pointer[restoration]
}

func startStandby(s *services, id protocol.TaskID, from *recovery) *standby {
	ctx, cancel := context.WithCancel(s.alive)
	b := &standby{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(b.done)
		if err := b.run(ctx, s, id, from); err != nil && ctx.Err() == nil {
			s.fail(err)
		}
	}()
	return b
}

func (b *standby) run(ctx context.Context, s *services, id protocol.TaskID, from *recovery) error {
	if err := from.wait(ctx); err != nil {
		return err
	}
	r, err := openStores(ctx, s.restorer, id, from)
	if err != nil {
		return err
	}
	for _, c := range r.changelogs {
		c.queryable = s.queryable
		c.setQueryable(c.from >= c.end)
		defer c.setQueryable(false)
	}
	b.following.Store(r)
	r.keepUp(ctx)
	return nil
}

// current reports whether all the stores are keeping up.
func (b *standby) current() bool {
	r := b.following.Load()
	return r != nil && !slices.ContainsFunc(r.changelogs, func(c *changelog) bool { return !c.current() })
}
