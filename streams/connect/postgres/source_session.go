package postgres

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/streams/connect"
)

// A session is a source's work from one checkpoint that was read until a connection fails.
type session struct {
	*Source
	admin       *kgo.Client
	db          *database
	publication *publication
	schemas     *schemas
	commits     *committer
	tables      *tableSet
	scheduler   *scheduler
	follower    *follower
}

func newSession(src *Source, admin *kgo.Client, pool *pgxpool.Pool) *session {
	l, name := src.link, slotName(src.link.AppID)
	s := &session{Source: src, admin: admin, db: &database{Pool: pool, config: src.database, log: l.Logger}}
	s.publication = &publication{db: s.db, appID: l.AppID, name: name}
	s.schemas = &schemas{db: s.db, registry: l.Registry, asText: src.options.AsText}
	s.commits = &committer{link: l, alarm: time.NewTimer(time.Hour)}
	s.tables = &tableSet{Source: src, commits: s.commits, byRelation: map[uint32]*table{}}
	changes := &changeEncoder{l, s.db, s.schemas}
	s.follower = &follower{slot: &slot{s.db, l, s.publication, name}, changes: changes, tables: s.tables, commits: s.commits}
	s.scheduler = &scheduler{
		Source: src, changes: changes, tables: s.tables, commits: s.commits, calls: make(chan func() error),
		preparer: &preparer{src, admin, s.db, s.publication, s.schemas},
		scanner:  &scanner{s.db, s.schemas, semaphore.NewWeighted(int64(src.options.Parallel))},
	}
	return s
}

func (src *Source) session(ctx context.Context, admin *kgo.Client) error {
	config, err := pgxpool.ParseConfig("")
	if err != nil {
		return err
	}
	config.ConnConfig, config.MaxConns = src.database, 4
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return err
	}
	s := newSession(src, admin, pool)
	running, stop := context.WithCancel(ctx)
	defer func() {
		stop()
		s.scheduler.visitors.Wait()
		s.follower.closeStream()
		if s.commits.producer != nil {
			s.commits.producer.close()
		}
		s.db.Close()
	}()
	if err = s.start(running); err == nil {
		err = s.run(running)
	}
	// To a zombie, a slot that its successor has moved looks like one that was tampered with.
	if errors.Is(err, kafka.ErrDataLoss) && s.commits.checkpoint != nil && s.commits.checkpoint.Owner == s.owner {
		s.commits.owe(promptly)
		return cmp.Or(s.commits.commit(running), err)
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

func (s *session) run(ctx context.Context) (err error) {
	ticks, checks := time.NewTicker(min(s.checkEvery/20, s.options.PollInterval/4+1)), time.NewTicker(s.checkEvery)
	defer ticks.Stop()
	defer checks.Stop()
	if s.options.Mode == Stream {
		every := s.scheduler.betweenChecks() / 10
		s.scheduler.visitors.Go(func() { s.publication.guardWriters(ctx, every) })
	}
	s.scheduler.visitDue(ctx)
	for err == nil {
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
		case call := <-s.scheduler.calls:
			err = call()
		case <-s.commits.alarm.C:
			err = s.commits.commit(ctx)
		case <-ticks.C:
			s.scheduler.visitDue(ctx)
			if s.options.Mode == Stream {
				err = s.follower.steer(ctx)
			}
		case <-checks.C:
			s.tendSlot(ctx)
		}
	}
	return err
}

// tendSlot lets the server forget log that held no change to the tables.
func (s *session) tendSlot(ctx context.Context) {
	if s.options.Mode != Stream {
		return
	}
	s.commits.settle()
	if uint64(s.commits.checkpoint.needed()) != s.commits.checkpointed.Load() {
		s.commits.owe(promptly)
	}
	s.scheduler.visitors.Go(func() {
		if found, err := findSlot(ctx, s.db, slotName(s.link.AppID)); err == nil && found != nil { // the stream tells of a failure
			s.link.Update(func(status *connect.Status) { status.WALBytes = found.walBytes })
		}
	})
}
