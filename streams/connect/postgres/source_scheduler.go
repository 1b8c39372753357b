package postgres

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/streams/connect"
)

// A scheduler does each table's slow work in a job, which is a goroutine of its own.
type scheduler struct {
	*Source
	*workers
	preparer *preparer
	reloader *reloader
	changes  *changeEncoder
	tables   *tableSet
	commits  *committer
}

// A step is what a job does once its table is prepared. It reaches the table only through call and post.
type step func(context.Context) error

func (s *scheduler) startDueJobs(ctx context.Context) {
	s.commits.advanceTables()
	for _, t := range s.commits.tables {
		if t.progress != nil {
			s.tables.passBacklog(t)
		}
		if !t.busy && !time.Now().Before(t.due) {
			s.startJob(ctx, t)
		}
	}
}

func (s *scheduler) startJob(ctx context.Context, t *table) {
	t.busy, t.due = true, time.Time{}
	var stored *progress
	if t.progress != nil {
		stored = new(*t.progress)
		if t.setup != nil {
			stored.shape = t.setup.shape
		}
	}
	// Only polls come so often that they share a look at the catalog.
	prepared := s.options.Mode == Poll && t.flowing && time.Since(t.prepared) < s.betweenChecks()
	if !prepared {
		t.prepared = time.Now()
	}
	s.running.Go(func() {
		var err error
		began := time.Now()
		if !prepared {
			err = s.prepare(ctx, t, stored)
		}
		fit := err == nil
		if fit {
			err = s.runStep(ctx, t)
		}
		_ = s.post(ctx, func() error { return s.finishJob(ctx, t, err, fit, time.Since(began)) }) // it fails only when the session ends
	})
}

// betweenChecks grows with the tables, so that the checks of many are no burden to the server.
func (s *scheduler) betweenChecks() time.Duration {
	return s.checkEvery * time.Duration(1+len(s.options.Tables)/50)
}

func (s *scheduler) prepare(ctx context.Context, t *table, stored *progress) error {
	p, err := s.preparer.prepare(ctx, t.name, stored)
	if err != nil {
		return err
	}
	var refusal error
	err = s.call(ctx, func() error {
		refusal = s.tables.claim(t, p.Relation)
		if refusal != nil {
			return nil
		}
		return s.tables.adopt(ctx, t, p)
	})
	if err != nil || refusal != nil {
		return cmp.Or(err, refusal)
	}
	return s.audit(ctx, t)
}

func (s *scheduler) runStep(ctx context.Context, t *table) error {
	var next step
	err := s.call(ctx, func() error {
		next = s.nextStep(t)
		return nil
	})
	if err != nil || next == nil {
		return err
	}
	return next(ctx)
}

// nextStep returns nil for a table that needs only the stream.
func (s *scheduler) nextStep(t *table) step {
	p, after := t.setup, t.After
	switch {
	case t.reloadDue():
		return func(ctx context.Context) error { return s.reload(ctx, t, p) }
	case s.options.Mode == Poll:
		return func(ctx context.Context) error { return s.poll(ctx, t, p, after) }
	case !t.Loaded:
		return func(ctx context.Context) error {
			return s.reloader.load(ctx, t.name, p, after, s.sender(t, s.acceptLoaded))
		}
	case t.history != nil && t.history.wanted > 0:
		h, least := t.history, t.history.wanted
		return func(ctx context.Context) error {
			index, err := indexTopic(ctx, s.link, s.preparer.admin, s.changes.schemas, p.Topic, least)
			if err != nil {
				return err
			}
			return s.call(ctx, func() error {
				h.index, h.wanted = index, 0
				return nil
			})
		}
	case t.inBacklog() && t.backlogEnd == 0:
		return func(ctx context.Context) error {
			lsn, err := s.preparer.db.makeDurable(ctx)
			if err != nil {
				return err
			}
			return s.call(ctx, func() error {
				t.backlogEnd = lsn
				return nil
			})
		}
	}
	return nil
}

// sender has the session's goroutine move a table's progress with each chunk, and deliver it.
func (s *scheduler) sender(t *table, move func(*table, *chunk)) sender {
	session := s.workers.ctx
	return func(ctx context.Context, c *chunk) error {
		// So all that a topic holds lies before the checkpoint's LSN, where a restored server is looked for.
		if c.part != nil && s.options.Mode == Stream {
			err := s.preparer.db.await(ctx, t.name, "the stream to reach its snapshot", func() (bool, error) { return s.commits.read.Load() >= uint64(c.part.LSN), nil })
			if err != nil {
				return err
			}
		}
		return s.post(ctx, func() error {
			move(t, c)
			if t.state == connect.Parked && len(c.records) > 0 && t.workState() != connect.Following {
				s.tables.setState(t, t.workState())
			}
			return s.commits.deliver(session, t, c.batch, longDelay)
		})
	}
}

// poll sends a table's new rows, and has it compared with its topic now and then if it has been written.
func (s *scheduler) poll(ctx context.Context, t *table, p *setup, after []string) error {
	bound, err := s.reloader.findBound(ctx, t.name, p, after)
	if err == nil {
		err = s.reloader.poll(ctx, t.name, p, bound, after, s.sender(t, s.acceptLoaded))
	}
	if err != nil {
		return err
	}
	return s.call(ctx, func() error {
		t.polled.passed(bound)
		switch {
		case after == nil && t.Activity == "":
			t.Activity = bound.activity
		case t.Activity != bound.activity && t.Reload == nil && time.Now().After(t.polled.nextComparison):
			t.Reload = &reload{Why: "it has been written", Routine: true}
			s.commits.commitWithin(longDelay)
		}
		return nil
	})
}

func (s *scheduler) acceptLoaded(t *table, c *chunk) {
	if c.after != nil {
		t.After = c.after
	}
	if c.part != nil && s.options.Mode == Stream {
		t.Parts = append(t.Parts, *c.part)
	}
	if c.last && !t.Loaded {
		t.Loaded = true
		s.commits.commitWithin(shortDelay)
	}
}

// reload lets the table flow until it is its turn.
func (s *scheduler) reload(ctx context.Context, t *table, p *setup) error {
	return s.reloader.inTurn(ctx, func() (err error) {
		var bound pollBound
		if s.options.Mode == Poll {
			if bound, err = s.reloader.findBound(ctx, t.name, p, nil); err != nil {
				return err
			}
		}
		var begun *reload
		err = s.call(ctx, func() error {
			s.tables.takeShape(t)
			begun, t.comparing, t.flowing, t.behind, t.stuck = t.Reload, true, false, false, nil
			t.Parts, t.DeadLettered, t.history, t.described, t.backlogEnd = nil, false, nil, nil, 0
			return s.commits.commit(ctx)
		})
		if err != nil {
			return err
		}
		var part *loadPart
		written, deleted, err := s.reloader.reload(ctx, t.name, p, bound.later(p), s.sender(t, func(t *table, c *chunk) {
			if c.part != nil {
				part, t.Ledger = c.part, ledger{Ends: c.ends}
			}
			if !c.last {
				return
			}
			t.Loaded, t.After, t.Activity = true, bound.after(), bound.activity
			if s.options.Mode == Stream {
				t.Parts = []loadPart{*part}
			}
			if t.Reload == begun {
				t.Reload = nil
			}
			s.commits.commitWithin(shortDelay)
		}))
		if err == nil && (!begun.Routine || written+deleted > 0) {
			s.link.Logger.Info("reloaded", "table", t.name, "written", written, "deleted", deleted)
		}
		return err
	})
}

// finishJob ends a job that took some time. fit says that it has prepared the table.
func (s *scheduler) finishJob(ctx context.Context, t *table, err error, fit bool, took time.Duration) error {
	compared, wanted := t.comparing, !t.due.IsZero()
	t.busy, t.comparing = false, false
	if compared {
		t.polled.compared(took, s.checkEvery)
	}
	if t.progress != nil && !t.needsLog() {
		t.behind, t.stuck = false, nil
	}
	if err == nil && t.stuck != nil {
		err = s.retryStuck(ctx, t)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, errPublicationGone):
		return retry.Later(err)
	case err != nil && s.options.Mode == Stream && t.flowing && retry.Transient(err):
		t.due = time.Now().Add(s.betweenChecks()) // only a check has failed, and the stream reports its own failures
		return nil
	case err != nil:
		if !fit {
			t.setup = nil
		}
		err = s.tables.suspend(ctx, t, err)
		if compared && t.state == connect.Parked {
			t.due = t.due.Add(took) // each try reads all of the table again
		}
		return err
	case t.reloadDue():
		t.due = time.Now()
		return nil
	}
	t.stuck, t.flowing = nil, true
	switch {
	case wanted || t.inBacklog() && t.backlogEnd == 0:
		t.due = time.Now()
	case s.options.Mode == Poll:
		t.due = time.Now().Add(s.options.PollInterval)
	default:
		t.due = time.Now().Add(s.betweenChecks())
	}
	if t.state == t.workState() {
		return nil
	}
	// A table is shown as following only once its load is there to be read.
	if err := s.commits.commit(ctx); err != nil {
		return err
	}
	s.tables.setState(t, t.workState())
	return nil
}

// retryStuck encodes the change that stopped a table, after a job has looked at the table again.
func (s *scheduler) retryStuck(ctx context.Context, t *table) error {
	_, err := s.changes.encode(ctx, t, *t.stuck)
	switch {
	case errors.Is(err, errUnknownColumns) && !t.prepared.IsZero():
		return reloadError("its columns have changed more than once")
	case err != nil && !errors.Is(err, errUnindexed) && !retry.Transient(err) && t.shape != t.setup.shape && t.Reload != nil:
		return reloadError(t.Reload.Why) // the statement may have taken away what cannot be delivered
	}
	return err
}
