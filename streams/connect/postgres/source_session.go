package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"

	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/internal/link"
	"github.com/weirstreams/weir/streams/internal/clients"
	"github.com/weirstreams/weir/streams/internal/replay"
	"github.com/weirstreams/weir/streams/internal/retry"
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
	types       sync.Map // by OID; see findType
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
}

// How long records wait for their commit, and how many bytes of them.
const (
	promptly    = 20 * time.Millisecond
	atLeisure   = 500 * time.Millisecond
	commitBytes = 32 << 20
)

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
	if errors.Is(err, replay.ErrDataLoss) && s.checkpoint != nil && s.checkpoint.Owner == s.owner {
		s.owe(promptly)
		return cmp.Or(s.commit(running), err)
	}
	// A transaction cannot go on without one of its records, but the next session can without their table.
	if refusal, ok := errors.AsType[*writeError](err); ok && refusal.lasting() {
		for _, t := range s.tables {
			if s.options.topic(t.name) == refusal.topic {
				s.refused[t.name] = parking{refusal, t.failures}
				return retry.Later(err)
			}
		}
	}
	return err
}

func (s *session) start(ctx context.Context) error {
	database, version, err := identify(ctx, s.pool, s.options.Mode)
	if err != nil {
		return err
	}
	s.version = version
	if err := s.takeOver(ctx, database); err != nil {
		return err
	}
	c := s.checkpoint
	c.Format, c.Owner, c.Mode, c.Database = checkpointFormat, s.owner, s.options.Mode, database
	if s.options.Mode == Stream {
		if err := s.provideSlot(ctx); err != nil {
			return err
		}
	}
	for _, name := range s.options.Retired {
		if retired := c.Tables[name]; retired != nil {
			if err := s.unpublish(ctx, retired.Relation); err != nil {
				s.link.Logger.Warn("a retired table is still published, which only costs time", "table", name, "cause", err)
			}
			delete(c.Tables, name)
		}
	}
	s.owe(promptly)
	if err := s.commit(ctx); err != nil {
		return err
	}
	s.claimed = true

	for i, name := range s.options.Tables {
		t := &table{name: name, index: i, state: connect.Starting, progress: c.Tables[name], parking: s.refused[name]}
		if s.tables = append(s.tables, t); t.progress != nil {
			s.byRelation[t.Relation] = t
		}
	}
	clear(s.refused)
	for _, t := range s.tables {
		if s.show(t, connect.Starting); t.cause != nil {
			s.park(t, t.cause)
		}
	}
	return nil
}

// takeOver fences the source's predecessor, and reads what that has left.
func (s *session) takeOver(ctx context.Context, database string) error {
	topic := checkpointTopic(s.link.AppID)
	out, err := s.link.Provide(ctx, s.admin, topic, 1, map[string]string{"cleanup.policy": "compact", "segment.bytes": "16777216"})
	if err != nil {
		return err
	}
	if out.Policy != "compact" {
		return fmt.Errorf("topic %q has cleanup.policy=%s, which would delete the source's progress. Run:\n"+
			"  kafka-configs.sh --bootstrap-server %s --alter --topic %[1]s --add-config cleanup.policy=compact", topic, out.Policy, s.link.Brokers[0])
	}
	if s.link.DeadLetterTopic != "" {
		if s.deadLetters, err = s.link.ProvideDeadLetters(ctx, s.admin); err != nil {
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
	if s.producer, err = newProducer(ctx, s.link); err != nil {
		return err
	}
	if err := errors.Join(s.producer.admit(out), s.producer.admit(s.deadLetters)); err != nil {
		return err
	}
	return s.readOwn(ctx, database)
}

// readOwn reads the checkpoint, and refuses one that this source cannot go on from.
func (s *session) readOwn(ctx context.Context, database string) (err error) {
	if s.checkpoint, err = readCheckpoint(ctx, s.link, s.admin); err != nil {
		return err
	}
	switch c := s.checkpoint; {
	case c.Format == 0:
		return nil
	case s.claimed && c.Owner != s.owner:
		return fmt.Errorf("%w; run one source at a time, or give each a new AppID", clients.ErrFenced)
	case c.Database != database:
		return fmt.Errorf("%w: the source has read another database under this AppID, or one that was since restored or upgraded; check the DSN, or choose a new AppID and new topics", engine.ErrIncompatible)
	case c.Mode != s.options.Mode:
		return fmt.Errorf("%w: the source has run in mode %s, and cannot go on in another; choose a new AppID and new topics", engine.ErrIncompatible, c.Mode)
	}
	for name := range s.checkpoint.Tables {
		if !slices.Contains(s.options.Tables, name) && !slices.Contains(s.options.Retired, name) {
			return fmt.Errorf("%w: table %q is no longer in SourceOptions.Tables, so its topic would fall behind for good; put it back, or add it to SourceOptions.Retired", engine.ErrIncompatible, name)
		}
	}
	return nil
}

func (s *session) run(ctx context.Context) (err error) {
	ticks, checks := time.NewTicker(min(s.checkEvery/20, s.options.PollInterval/4+1)), time.NewTicker(s.checkEvery)
	defer ticks.Stop()
	defer checks.Stop()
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
			if s.visitDue(ctx); s.options.Mode == Stream {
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
	if s.settle(); uint64(s.checkpoint.needed()) != s.checkpointed.Load() {
		s.owe(promptly)
	}
	s.visitors.Go(func() {
		if found, err := findSlot(ctx, s.pool, slotName(s.link.AppID)); err == nil && found != nil { // the stream tells of a failure
			s.link.Update(func(status *connect.Status) { status.WALBytes = found.walBytes })
		}
	})
}

// settle brings the tables' progress up to where the stream is.
func (s *session) settle() {
	for _, t := range s.tables {
		if s.catchUp(t); t.progress == nil || !t.Loaded || s.options.Mode != Stream {
			continue
		}
		if t.After = nil; len(t.Parts) > 0 && t.Position.LSN >= t.Parts[len(t.Parts)-1].LSN {
			t.Parts = nil
		}
	}
}

// deliver sends records whose progress is already in the checkpoint.
func (s *session) deliver(ctx context.Context, t *table, b batch, within time.Duration) error {
	if len(b.records) == 0 {
		return nil
	}
	t.rows, t.deadLetters = t.rows+int64(len(b.records)-b.deadLetters), t.deadLetters+int64(b.deadLetters)
	s.owe(within)
	if err := s.producer.send(b.records); err != nil {
		return err
	}
	if s.pendingBytes += len(b.bytes); s.pendingBytes >= commitBytes {
		return s.commit(ctx)
	}
	return nil
}

// owe asks for a commit within some time.
func (s *session) owe(within time.Duration) {
	if deadline := time.Now().Add(within); s.deadline.IsZero() || deadline.Before(s.deadline) {
		s.deadline = deadline
		s.alarm.Reset(within)
	}
}

// commit does nothing unless one is owed.
func (s *session) commit(ctx context.Context) error {
	if s.deadline.IsZero() {
		return nil
	}
	s.settle()
	if err := s.producer.commit(ctx, s.checkpoint); err != nil {
		return err
	}
	s.deadline, s.pendingBytes = time.Time{}, 0
	s.checkpointed.Store(uint64(s.checkpoint.needed()))
	for _, t := range s.tables {
		if t.deadLetters > 0 {
			s.link.Logger.Warn("sent rows to the dead letters", "table", t.name, "rows", t.deadLetters)
		}
		if t.rows+t.deadLetters > 0 {
			s.link.Update(func(status *connect.Status) {
				status.Tables[t.index].Rows += t.rows
				status.Tables[t.index].DeadLetters += t.deadLetters
			})
			t.rows, t.deadLetters, t.failures = 0, 0, 0
		}
	}
	return nil
}
