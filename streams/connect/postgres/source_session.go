package postgres

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/internal/link"
)

// A session is a source's work from one checkpoint that was read until a connection fails.
//
// One goroutine owns the producer, the checkpoint and the tables. The stream and the visits
// hand it records, and it moves the checkpoint in the same step as it sends them.
//
// A table's changes wait in the slot while it is loaded, and the stream is then taken back for
// them. Interleaving the two would keep less log, but takes a snapshot for each chunk and an
// ordering of every changed key; and parking a table needs the way back in any case.
type session struct {
	*Source

	// These do not change once the session has started, and visits use them too.
	admin       *kgo.Client
	pool        *pgxpool.Pool
	version     serverVersion
	deadLetters link.Output
	types       sync.Map   // by OID; see findType
	layouts     sync.Map   // by schema id; see layoutOf
	noting      sync.Mutex // for the publication's comment
	turns       *semaphore.Weighted
	calls       chan func() error
	visitors    sync.WaitGroup

	producer     *producer
	checkpoint   *checkpoint
	checkpointed atomic.Uint64 // the needed LSN of the last committed one
	tables       []*table
	byRelation   map[uint32]*table
	stream       *stream
	reading      reading

	deadline     time.Time // of the next commit; zero if nothing is owed
	alarm        *time.Timer
	pendingBytes int
	recentBytes  int // in the tables' histories
}

func (src *Source) session(ctx context.Context, admin *kgo.Client) error {
	s := &session{
		Source: src, admin: admin, turns: semaphore.NewWeighted(int64(src.options.Parallel)),
		calls: make(chan func() error), byRelation: map[uint32]*table{}, alarm: time.NewTimer(time.Hour),
	}
	config, err := pgxpool.ParseConfig("")
	if err != nil {
		return err
	}
	config.ConnConfig, config.MaxConns = src.database, 4
	if s.pool, err = pgxpool.NewWithConfig(ctx, config); err != nil {
		return err
	}
	running, stop := context.WithCancel(ctx)
	defer func() {
		stop()
		s.visitors.Wait()
		s.closeStream()
		if s.producer != nil {
			s.producer.close()
		}
		s.pool.Close()
	}()
	if err = s.start(running); err == nil {
		err = s.run(running)
	}
	// To a zombie, a slot that its successor has moved looks like one that was tampered with.
	if errors.Is(err, kafka.ErrDataLoss) && s.checkpoint != nil && s.checkpoint.Owner == s.owner {
		s.owe(promptly)
		return cmp.Or(s.commit(running), err)
	}
	// A transaction cannot go on without one of its records, but the next session can without their table.
	if refusal, ok := errors.AsType[*kafka.WriteError](err); ok && !retry.Transient(retry.Transaction(refusal)) {
		for _, t := range s.tables {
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
		every := s.betweenChecks() / 10
		s.visitors.Go(func() { s.guardWriters(ctx, every) })
	}
	s.visitDue(ctx)
	for err == nil {
		var items <-chan streamItem
		if s.stream != nil {
			items = s.stream.items
		}
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case item, ok := <-items:
			if !ok {
				return s.stream.err
			}
			err = s.receive(ctx, item)
		case call := <-s.calls:
			err = call()
		case <-s.alarm.C:
			err = s.commit(ctx)
		case <-ticks.C:
			s.visitDue(ctx)
			if s.options.Mode == Stream {
				err = s.steer(ctx)
			}
		case <-checks.C:
			s.tendSlot(ctx)
		}
	}
	return err
}

func (s *session) visitDue(ctx context.Context) {
	for _, t := range s.tables {
		if !t.visiting && time.Now().After(t.due) {
			s.visit(ctx, t)
		}
	}
}

// post has the session's goroutine call f, whose error ends the session.
func (s *session) post(ctx context.Context, f func() error) error {
	select {
	case s.calls <- f:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// call is post, and waits for f to succeed.
func (s *session) call(ctx context.Context, f func() error) error {
	done := make(chan struct{})
	err := s.post(ctx, func() error {
		err := f()
		if err == nil {
			close(done)
		}
		return err
	})
	if err != nil {
		return err
	}
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// tendSlot lets the server forget log that held no change to the tables.
func (s *session) tendSlot(ctx context.Context) {
	if s.options.Mode != Stream {
		return
	}
	s.settle()
	if uint64(s.checkpoint.needed()) != s.checkpointed.Load() {
		s.owe(promptly)
	}
	s.visitors.Go(func() {
		if found, err := findSlot(ctx, s.pool, slotName(s.link.AppID)); err == nil && found != nil { // the stream tells of a failure
			s.link.Update(func(status *connect.Status) { status.WALBytes = found.walBytes })
		}
	})
}
