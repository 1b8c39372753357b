package postgres

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/streams/connect"
)

// A scheduler does each table's slow work on a goroutine of its own, and hands the
// results to the session's goroutine.
type scheduler struct {
	*Source
	preparer *preparer
	scanner  *scanner
	changes  *changeEncoder
	tables   *tableSet
	commits  *committer

	calls chan func() error
	jobs  sync.WaitGroup
}

// startJob prepares a table, and loads or polls it, on a goroutine of its own.
func (s *scheduler) startJob(ctx context.Context, t *table) {
	t.busy = true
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
	s.jobs.Go(func() {
		err := s.runJob(ctx, t, p, stored, wanted)
		_ = s.call(ctx, func() error { return s.finishJob(ctx, t, err) }) // it fails only when the session ends
	})
}

// betweenChecks grows with the tables, so that the checks of many are no burden to the server.
func (s *scheduler) betweenChecks() time.Duration {
	return s.checkEvery * time.Duration(1+len(s.commits.tables)/50)
}

// runJob is a job. It reaches the table only through call.
func (s *scheduler) runJob(ctx context.Context, t *table, p *setup, stored *progress, wanted int) (err error) {
	if p == nil {
		if p, err = s.preparer.prepare(ctx, t.name, stored); err != nil {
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
	case stored.Invalid != "":
		return nil
	case s.options.Mode == Poll:
		return s.scanner.poll(ctx, t.name, p, stored.After, send)
	case !stored.Loaded:
		return s.scanner.load(ctx, t.name, p, stored.After, send)
	case wanted > 0:
		index, err := indexTopic(ctx, s.link, s.preparer.admin, s.changes.schemas, p.Topic, wanted)
		if err != nil {
			return err
		}
		return s.call(ctx, func() error {
			t.history.index, t.history.wanted = index, 0
			return nil
		})
	}
	return nil
}

func (s *scheduler) duplicate(t *table, p *setup) error {
	if other := s.tables.byRelation[p.Relation]; other != nil && other != t {
		return fmt.Errorf("it is the table that the source knows as %q; name it once", other.name)
	}
	return nil
}

// adopt takes on what a job has prepared. A fresh table starts where the stream is, which
// is before its load's snapshot. It is stored at once, since a topic with records that no checkpoint
// knows of is refused, and aborted records count.
func (s *scheduler) adopt(ctx context.Context, t *table, p *setup) error {
	if err := s.commits.producer.admit(p.out); err != nil {
		return err
	}
	if t.setup == nil {
		s.logWarnings(t, p)
	}
	if !p.fresh && t.ValueSchema != p.valueSchema {
		t.ValueSchema = p.valueSchema
		s.commits.commitWithin(longDelay)
		s.link.Logger.Warn("the table's columns have changed; a row shows that when it is next written", "table", t.name)
	}
	if !p.fresh && t.TopicID == kafka.NoID && p.TopicID != kafka.NoID {
		t.TopicID = p.TopicID
		s.commits.commitWithin(longDelay)
	}
	t.setup, t.prepared = p, time.Now()
	if p.fresh {
		if t.progress != nil {
			s.link.Logger.Warn("the table has a new topic, and is loaded afresh", "table", t.name, "topic", p.Topic)
			delete(s.tables.byRelation, t.Relation)
		}
		t.progress = &progress{binding: p.binding, ValueSchema: p.valueSchema, Position: position{LSN: max(s.commits.streamLSN, s.commits.checkpoint.needed())}}
		t.behind, t.stuck, t.described, t.history = false, nil, nil, nil
		s.commits.checkpoint.Tables[t.name], s.tables.byRelation[p.Relation] = t.progress, t
		s.commits.commitWithin(shortDelay)
		if err := s.commits.commit(ctx); err != nil {
			return err
		}
	}
	if !t.Loaded && (t.state != connect.Parked || p.fresh) {
		s.tables.setState(t, connect.Loading)
	}
	return nil
}

// logWarnings says what a table's topic will lack.
func (s *scheduler) logWarnings(t *table, p *setup) {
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
func (s *scheduler) accept(ctx context.Context, t *table, c *chunk) error {
	if len(c.records) == 0 && t.Loaded {
		return nil
	}
	if c.after != nil {
		t.After = c.after
	}
	if c.part != nil && s.options.Mode == Stream {
		t.Parts = append(t.Parts, *c.part)
	}
	delay := longDelay
	t.Loaded = t.Loaded || c.last
	if c.last {
		delay = shortDelay
	} else if t.state == connect.Parked {
		s.tables.setState(t, connect.Loading)
	}
	s.commits.commitWithin(delay)
	return s.commits.deliver(ctx, t, c.batch, delay)
}

// finishJob ends a job.
func (s *scheduler) finishJob(ctx context.Context, t *table, err error) error {
	t.busy = false
	if err == nil && t.Invalid != "" {
		err = invalidatedError(t.Invalid)
	} else if err == nil && t.stuck != nil {
		_, err = s.changes.encode(ctx, t, *t.stuck)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil && s.options.Mode == Stream && t.state == connect.Following && retry.Transient(err):
		t.due = time.Now().Add(s.betweenChecks()) // only a check has failed, and the stream reports its own failures
	case err != nil:
		return s.tables.suspend(ctx, t, err)
	default:
		t.stuck, t.due = nil, time.Now().Add(s.betweenChecks())
		if s.options.Mode == Poll {
			t.due = time.Now().Add(s.options.PollInterval)
		}
		if t.state == connect.Following {
			return nil
		}
		// A table is shown as following only once its load is there to be read.
		if err := s.commits.commit(ctx); err != nil {
			return err
		}
		s.tables.setState(t, connect.Following)
	}
	return nil
}

func (s *scheduler) startDueJobs(ctx context.Context) {
	for _, t := range s.commits.tables {
		if !t.busy && time.Now().After(t.due) {
			s.startJob(ctx, t)
		}
	}
}

// post has the session's goroutine call f, whose error ends the session.
func (s *scheduler) post(ctx context.Context, f func() error) error {
	select {
	case s.calls <- f:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// call is post, and waits for f to succeed.
func (s *scheduler) call(ctx context.Context, f func() error) error {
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
