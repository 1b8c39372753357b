package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
)

// A session is a source's work from one checkpoint that was read until a connection fails.
type session struct {
	*Source
	admin       *kgo.Client
	db          *database
	workers     *workers
	publication *publication
	slot        *slot
	schemas     *schemas
	commits     *committer
	tables      *tableSet
	scheduler   *scheduler
	follower    *follower

	// resumed is the time of the checkpoint that it started from.
	resumed time.Time
}

// newSession does no I/O. The session lasts until ctx ends.
func newSession(ctx context.Context, src *Source, admin *kgo.Client, db *database) *session {
	l, name := src.link, slotName(src.link.AppID)
	s := &session{Source: src, admin: admin, db: db, workers: &workers{lifetime: ctx, calls: make(chan func() error)}}
	s.publication = &publication{db: db, name: name}
	s.slot = &slot{db, l, s.publication, name}
	s.schemas = &schemas{db: db, registry: l.Registry}
	s.commits = &committer{link: l, alarm: time.NewTimer(time.Hour), committed: s.measureLag}
	s.tables = &tableSet{Source: src, commits: s.commits, byRelation: map[uint32]*table{}}
	changes := &changeEncoder{l, db, s.schemas, s.tables}
	s.follower = &follower{slot: s.slot, changes: changes, tables: s.tables, commits: s.commits}
	s.scheduler = &scheduler{
		Source: src, workers: s.workers, changes: changes, tables: s.tables, commits: s.commits,
		preparer: &preparer{src, admin, db, s.publication, s.schemas},
		reloader: &reloader{&scanner{db, semaphore.NewWeighted(int64(src.options.Parallel))}, l, admin, s.schemas},
	}
	return s
}

func (src *Source) session(ctx context.Context, admin *kgo.Client) error {
	db, err := openDatabase(ctx, src.database, src.link.Logger)
	if err != nil {
		return err
	}
	running, stop := context.WithCancel(ctx)
	s := newSession(running, src, admin, db)
	defer s.close()
	defer stop()
	if err = s.start(running); err == nil {
		err = s.run(running)
	}
	// A transaction cannot go on without one of its records, but the next session can without their table.
	if refusal, ok := errors.AsType[*kafka.WriteError](err); ok && !retry.Transient(retry.Transaction(refusal)) {
		for _, t := range s.commits.tables {
			if s.options.topic(t.name) == refusal.Topic {
				s.refused[t.name] = parking{refusal, t.failures}
				return retry.Later(err)
			}
		}
	}
	return err
}

func (s *session) close() {
	s.link.StopFollowing()
	s.workers.running.Wait()
	s.follower.closeStream()
	if s.commits.producer != nil {
		s.commits.producer.close()
	}
	if len(s.commits.tables) > 0 { // it has claimed the checkpoint
		noteEnd(s.admin, s.link.AppID, s.owner)
	}
	s.db.Close()
}

func (s *session) run(ctx context.Context) (err error) {
	ticks, checks := time.NewTicker(min(s.checkEvery/20, s.options.PollInterval/4+1)), time.NewTicker(s.checkEvery)
	defer ticks.Stop()
	defer checks.Stop()
	s.startWatchers()
	for err = s.tick(ctx); err == nil; {
		var items <-chan streamItem
		if s.follower.stream != nil {
			items = s.follower.stream.items
		}
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case item, ok := <-items:
			if !ok {
				return s.follower.stream.err
			}
			err = s.follower.receive(ctx, item)
		case call := <-s.workers.calls:
			err = call()
		case <-s.commits.alarm.C:
			err = s.commits.commit(ctx)
		case <-ticks.C:
			err = s.tick(ctx)
		case <-checks.C:
			// This lets the server forget log that held no change to the tables, and shows that an idle source is alive.
			s.commits.commitWithin(shortDelay)
		}
	}
	return err
}

func (s *session) startWatchers() {
	c := s.commits.checkpoint
	from := c.end
	s.workers.start(func(ctx context.Context) error {
		return watchRequests(ctx, s.link, from, func(name, id string) error {
			return s.workers.post(ctx, func() error {
				c.requests[name] = id
				for _, t := range s.commits.tables {
					s.tables.takeRequest(t)
				}
				return nil
			})
		})
	})
	s.workers.start(s.watchCatalog)
	if s.options.Mode == Stream {
		s.workers.start(s.watchLog)
		s.workers.start(func(ctx context.Context) error {
			return s.publication.watchIdentities(ctx, s.scheduler.betweenChecks()/10)
		})
	}
}

func (s *session) tick(ctx context.Context) error {
	s.scheduler.startDueJobs(ctx)
	if s.commits.pendingBytes == 0 {
		s.measureLag()
	}
	if s.options.Mode == Stream {
		return s.follower.reposition(ctx)
	}
	return nil
}

func (s *session) measureLag() { s.lag.setDelivered(s.commits.tables, &s.follower.reached, s.resumed) }
