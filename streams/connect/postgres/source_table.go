package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/streams/connect"
)

// A table is one of a session's. Only the session's goroutine touches it.
type table struct {
	name  string
	index int // in the status
	state connect.State

	*progress // in the checkpoint; nil before the table is first prepared
	setup     *setup

	visiting bool      // a goroutine is at work on it
	due      time.Time // for the next visit
	prepared time.Time
	parking

	// behind says that the stream has passed changes that the table has yet to deliver.
	behind bool

	// stuck is the change that parked it. Taking the stream back holds up all the tables, so that waits until this one can be encoded.
	stuck *change

	described *pglogrepl.RelationMessage // what encoder was made for
	encoder   *encoder
	history   *history // nil until an update leaves out a value

	rows, deadLetters int64 // in the open transaction
}

// A parking is a table's run of failures.
type parking struct {
	cause    error
	failures int
}

// A spoiledError says why only a fresh load can mend a table's topic.
type spoiledError string

func (e spoiledError) Error() string { return string(e) }

func spoiled(topic, why string) error { return spoiledError(why + "; " + reloadAdvice(topic)) }

// visit prepares a table, and loads or polls it, on a goroutine of its own.
func (s *session) visit(ctx context.Context, t *table) {
	t.visiting = true
	var stored *progress
	if t.progress != nil {
		stored = new(*t.progress)
	}
	p := t.setup
	if t.state != connect.Following || time.Since(t.prepared) >= s.betweenChecks() {
		p = nil
	}
	wanted := 0
	if t.history != nil {
		wanted = t.history.wanted
	}
	s.visitors.Go(func() {
		err := s.work(ctx, t, p, stored, wanted)
		_ = s.call(ctx, func() error { return s.visited(ctx, t, err) }) // it fails only when the session ends
	})
}

// betweenChecks grows with the tables, so that the checks of many are no burden to the server.
func (s *session) betweenChecks() time.Duration {
	return s.checkEvery * time.Duration(1+len(s.tables)/50)
}

// work is a visit. It reaches the table only through call.
func (s *session) work(ctx context.Context, t *table, p *setup, stored *progress, wanted int) (err error) {
	if p == nil {
		if p, err = s.prepare(ctx, t.name, stored); err != nil {
			return err
		}
		var refusal error
		err := s.call(ctx, func() (err error) {
			refusal = s.duplicate(t, p)
			if refusal == nil {
				err = s.adopt(ctx, t, p)
			}
			return err
		})
		if err != nil || refusal != nil {
			return cmp.Or(err, refusal)
		}
	}
	if stored == nil || !stored.sameTopic(p.binding) {
		stored = &progress{}
	}
	send := func(c *chunk) error { return s.post(ctx, func() error { return s.accept(ctx, t, c) }) }
	switch {
	case stored.Spoiled != "":
		return nil
	case s.options.Mode == Poll:
		return s.poll(ctx, t.name, p, stored.After, send)
	case !stored.Loaded:
		return s.load(ctx, t.name, p, stored.After, send)
	case wanted > 0:
		return s.indexTopic(ctx, t, p.Topic, wanted)
	}
	return nil
}

func (s *session) duplicate(t *table, p *setup) error {
	if other := s.byRelation[p.Relation]; other != nil && other != t {
		return fmt.Errorf("it is the table that the source knows as %q; name it once", other.name)
	}
	return nil
}

// adopt takes on what a visit has prepared. A fresh table starts where the stream is, which
// is before its load's snapshot. It is stored at once, since a topic with records that no checkpoint
// knows of is refused, and aborted records count.
func (s *session) adopt(ctx context.Context, t *table, p *setup) error {
	if err := s.producer.admit(p.out); err != nil {
		return err
	}
	if t.setup == nil {
		s.warnOf(t, p)
	}
	if !p.fresh && t.ValueSchema != p.valueSchema {
		t.ValueSchema = p.valueSchema
		s.owe(atLeisure)
		s.link.Logger.Warn("the table's columns have changed; a row shows that when it is next written", "table", t.name)
	}
	if !p.fresh && t.TopicID == kafka.NoID && p.TopicID != kafka.NoID {
		t.TopicID = p.TopicID
		s.owe(atLeisure)
	}
	t.setup, t.prepared = p, time.Now()
	if p.fresh {
		if t.progress != nil {
			s.link.Logger.Warn("the table has a new topic, and is loaded afresh", "table", t.name, "topic", p.Topic)
			delete(s.byRelation, t.Relation)
		}
		t.progress = &progress{binding: p.binding, ValueSchema: p.valueSchema, Position: position{LSN: max(s.reading.lsn, s.checkpoint.needed())}}
		t.behind, t.stuck, t.described, t.history = false, nil, nil, nil
		s.checkpoint.Tables[t.name], s.byRelation[p.Relation] = t.progress, t
		s.owe(promptly)
		if err := s.commit(ctx); err != nil {
			return err
		}
	}
	if !t.Loaded && (t.state != connect.Parked || p.fresh) {
		s.show(t, connect.Loading)
	}
	return nil
}

// warnOf says what a table's topic will lack.
func (s *session) warnOf(t *table, p *setup) {
	log := s.link.Logger.With("table", t.name)
	if generated := p.relation.generated; len(generated) > 0 {
		log.Warn("generated columns are left out, since replication does not send them", "columns", strings.Join(generated, ", "))
	}
	if strings.Contains(p.out.Policy, "delete") {
		log.Warn("the topic deletes old records, and with them rows that have not changed; set its cleanup.policy to compact", "topic", p.Topic)
	}
	if s.options.Mode == Poll && p.cursor.byXID {
		log.Warn("polling sees no deletes", "by", p.Cursor)
	} else if s.options.Mode == Poll {
		log.Warn("polling by a sequence sees only inserts", "by", p.Cursor)
	}
}

// accept delivers a chunk, and moves the table's progress with it.
func (s *session) accept(ctx context.Context, t *table, c *chunk) error {
	if len(c.records) == 0 && t.Loaded {
		return nil
	}
	if c.after != nil {
		t.After = c.after
	}
	if c.part != nil && s.options.Mode == Stream {
		t.Parts = append(t.Parts, *c.part)
	}
	haste := atLeisure
	t.Loaded = t.Loaded || c.last
	if c.last {
		haste = promptly
	} else if t.state == connect.Parked {
		s.show(t, connect.Loading)
	}
	s.owe(haste)
	return s.deliver(ctx, t, c.batch, haste)
}

// visited ends a visit.
func (s *session) visited(ctx context.Context, t *table, err error) error {
	t.visiting = false
	if err == nil && t.Spoiled != "" {
		err = spoiledError(t.Spoiled)
	} else if err == nil && t.stuck != nil {
		_, err = s.encode(ctx, t, *t.stuck)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil && s.options.Mode == Stream && t.state == connect.Following && retry.Transient(err):
		t.due = time.Now().Add(s.betweenChecks()) // only a check has failed, and the stream has its own word
	case err != nil:
		return s.setAside(ctx, t, err)
	default:
		t.stuck, t.due = nil, time.Now().Add(s.betweenChecks())
		if s.options.Mode == Poll {
			t.due = time.Now().Add(s.options.PollInterval)
		}
		if t.state == connect.Following {
			return nil
		}
		// A table is shown as following only once its load is there to be read.
		if err := s.commit(ctx); err != nil {
			return err
		}
		s.show(t, connect.Following)
	}
	return nil
}

// setAside parks a table, unless it only needs a visit to index its topic.
func (s *session) setAside(ctx context.Context, t *table, cause error) error {
	if !errors.Is(cause, errUnindexed) {
		s.park(t, cause)
		return nil
	}
	s.link.Logger.Info("reading the table's topic, for large values that updates leave out", "table", t.name, "topic", t.Topic)
	t.due = time.Now()
	s.show(t, connect.Loading)
	return s.commit(ctx)
}

// park sets a table aside until its next try, which comes later with each failure.
func (s *session) park(t *table, cause error) {
	if why, ok := errors.AsType[spoiledError](cause); ok && t.Spoiled == "" {
		t.Spoiled, t.behind, t.stuck = string(why), false, nil
		s.owe(promptly)
	}
	repeated := t.state == connect.Parked && t.cause.Error() == cause.Error()
	t.cause, t.failures = cause, t.failures+1
	wait := min(s.checkEvery/20<<min(t.failures-1, 6), 3*s.checkEvery)
	t.due = time.Now().Add(wait)
	if !repeated {
		s.link.Logger.Error("parked a table, which is retried while the others go on", "table", t.name, "cause", cause)
	}
	s.show(t, connect.Parked)
}

// show sets a table's state, in the status too.
func (s *session) show(t *table, state connect.State) {
	if state != t.state && state != connect.Parked {
		s.link.Logger.Info(string(state), "table", t.name, "topic", s.options.topic(t.name))
	}
	t.state = state
	s.link.Update(func(status *connect.Status) {
		shown := &status.Tables[t.index]
		shown.State, shown.Error = state, ""
		if state == connect.Parked {
			shown.Error = t.cause.Error()
		}
		status.NotReady = ""
		for _, other := range s.tables {
			if other.state != connect.Following && (status.NotReady == "" || other.state == connect.Parked) {
				status.NotReady = fmt.Sprintf("table %q is %s", other.name, other.state)
			}
		}
	})
}
