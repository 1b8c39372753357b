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
	was := t.committedLedger()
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
			err = s.prepare(ctx, t, stored, was)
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

func (s *scheduler) prepare(ctx context.Context, t *table, stored *progress, was *ledger) error {
	p, err := s.preparer.prepare(ctx, t.name, stored)
	if err != nil {
		return err
	}
	if p.fresh {
		was = &ledger{}
	}
	var refusal error
	quiet := false
	err = s.call(ctx, func() (err error) {
		refusal = s.tables.claim(t, p.Relation)
		if refusal == nil {
			err = s.tables.adopt(ctx, t, p)
			quiet = err == nil && was != nil && t.Reload == nil && t.Ledger.Records == was.Records
		}
		return err
	})
	if err != nil || !quiet {
		return cmp.Or(err, refusal)
	}
	return s.audit(ctx, t, was, p.extent)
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
	case err != nil && !errors.Is(err, errUnindexed) && !errors.Is(err, errAltered) && !retry.Transient(err) && t.shape != t.setup.shape && t.Reload != nil:
		return reloadError(t.Reload.Why) // the statement may have taken away what cannot be delivered
	}
	return err
}
