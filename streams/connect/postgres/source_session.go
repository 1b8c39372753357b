package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/plan"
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
		s.scheduler.jobs.Wait()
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
		s.commits.commitWithin(shortDelay)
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
		s.scheduler.jobs.Go(func() { s.publication.watchIdentities(ctx, every) })
	}
	s.scheduler.startDueJobs(ctx)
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
			s.scheduler.startDueJobs(ctx)
			if s.options.Mode == Stream {
				err = s.follower.reposition(ctx)
			}
		case <-checks.C:
			s.advanceSlot(ctx)
		}
	}
	return err
}

// advanceSlot lets the server forget log that held no change to the tables.
func (s *session) advanceSlot(ctx context.Context) {
	if s.options.Mode != Stream {
		return
	}
	s.commits.advanceTables()
	if uint64(s.commits.checkpoint.needed()) != s.commits.checkpointed.Load() {
		s.commits.commitWithin(shortDelay)
	}
	s.scheduler.jobs.Go(func() {
		if found, err := findSlot(ctx, s.db, slotName(s.link.AppID)); err == nil && found != nil { // the stream tells of a failure
			s.link.Update(func(status *connect.Status) { status.WALBytes = found.walBytes })
		}
	})
}

// start claims the checkpoint and the slot, and sets the tables up from what they hold.
func (s *session) start(ctx context.Context) error {
	database, version, err := identify(ctx, s.db, s.options.Mode)
	if err != nil {
		return err
	}
	s.db.version = version
	if err := s.takeOver(ctx, database); err != nil {
		return err
	}
	c := s.commits.checkpoint
	c.Format, c.Owner, c.Mode, c.Database = checkpointFormat, s.owner, s.options.Mode, database
	if s.options.Mode == Stream {
		if err := s.follower.slot.ensure(ctx, c); err != nil {
			return err
		}
	}
	for _, name := range s.options.Retired {
		if retired := c.Tables[name]; retired != nil {
			if err := s.publication.unpublish(ctx, retired.Relation); err != nil {
				s.link.Logger.Warn("a retired table is still published, which only costs time", "table", name, "cause", err)
			}
			delete(c.Tables, name)
		}
	}
	s.commits.commitWithin(shortDelay)
	if err := s.commits.commit(ctx); err != nil {
		return err
	}
	s.claimed = true

	for i, name := range s.options.Tables {
		t := &table{name: name, index: i, state: connect.Starting, progress: c.Tables[name], parking: s.refused[name]}
		s.commits.tables = append(s.commits.tables, t)
		if t.progress != nil {
			s.tables.byRelation[t.Relation] = t
		}
	}
	clear(s.refused)
	for _, t := range s.commits.tables {
		s.tables.setState(t, connect.Starting)
		if t.cause != nil {
			s.tables.park(t, t.cause)
		}
	}
	return nil
}

// takeOver fences the source's predecessor, and reads what that has left.
func (s *session) takeOver(ctx context.Context, database string) error {
	topic := checkpointTopic(s.link.AppID)
	out, err := s.link.EnsureTopic(ctx, s.admin, kafka.TopicSpec{
		Name: topic, Partitions: 1,
		Required:  kafka.TopicConfig{kafka.CleanupPolicy: "compact"},
		Preferred: kafka.TopicConfig{"segment.bytes": "52428800"}, // only closed segments are compacted, and hosted clusters allow no less
	})
	if err != nil {
		return err
	}
	if out.Policy != "compact" {
		return fmt.Errorf("topic %q has cleanup.policy=%s, which would delete the source's progress. Run:\n  %s",
			topic, out.Policy, kafka.AlterCommand(s.link.Brokers[0], topic, kafka.TopicConfig{kafka.CleanupPolicy: "compact"}))
	}
	if s.link.DeadLetterTopic != "" {
		if s.schemas.deadLetters, err = s.link.EnsureDeadLetterTopic(ctx, s.admin); err != nil {
			return err
		}
	}
	// A fenced producer looks like one that has timed out. Only the checkpoint
	// tells, and it is asked first so that a zombie does not fence its successor.
	if s.claimed {
		if err := s.readOwn(ctx, database); err != nil {
			return err
		}
	}
	if s.commits.producer, err = newProducer(ctx, s.link, s.admin); err != nil {
		return err
	}
	if err := errors.Join(s.commits.producer.admit(out), s.commits.producer.admit(s.schemas.deadLetters)); err != nil {
		return err
	}
	return s.readOwn(ctx, database)
}

// readOwn reads the checkpoint, and refuses one that this source cannot go on from.
func (s *session) readOwn(ctx context.Context, database string) (err error) {
	if s.commits.checkpoint, err = readCheckpoint(ctx, s.link, s.admin); err != nil {
		return err
	}
	switch c := s.commits.checkpoint; {
	case c.Format == 0:
		return nil
	case s.claimed && c.Owner != s.owner:
		return fmt.Errorf("%w; run one source at a time, or give each a new AppID", kafka.ErrFenced)
	case c.Database != database:
		return fmt.Errorf("%w: the source has read another database under this AppID, or one that was since restored or upgraded; check the DSN, or choose a new AppID and new topics", plan.ErrIncompatible)
	case c.Mode != s.options.Mode:
		return fmt.Errorf("%w: the source has run in mode %s, and cannot go on in another; choose a new AppID and new topics", plan.ErrIncompatible, c.Mode)
	}
	for name := range s.commits.checkpoint.Tables {
		if !slices.Contains(s.options.Tables, name) && !slices.Contains(s.options.Retired, name) {
			return fmt.Errorf("%w: table %q is no longer in SourceOptions.Tables, so its topic would fall behind for good; put it back, or add it to SourceOptions.Retired", plan.ErrIncompatible, name)
		}
	}
	return nil
}
