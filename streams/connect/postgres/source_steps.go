package postgres

import (
	"context"
	"maps"
	"time"

	"github.com/weirstreams/weir/streams/connect"
)

// A step is what a job does once its table is prepared. It reaches the table only through call and post.
type step func(context.Context) error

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
			if c.deadLetters > 0 && s.options.Mode == Poll {
				t.polled.noteLetters(c.records, t.Topic)
			}
			if c.newer {
				s.commits.producer.separate()
			}
			if t.state == connect.Parked && len(c.records) > 0 && t.workState() != connect.Following {
				s.tables.setState(t, t.workState())
			}
			return s.commits.deliver(s.lifetime, t, c.batch, longDelay)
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
		spared := exemptions{later: bound.later(p)}
		err = s.call(ctx, func() error {
			s.tables.takeShape(t)
			t.skipBacklog()
			begun, t.comparing = t.Reload, true
			t.Parts, t.DeadLettered, t.history, t.described, t.backlogEnd = nil, false, nil, nil, 0
			if begun.Routine {
				spared.letters = maps.Clone(t.polled.letters)
			}
			return s.commits.commit(ctx)
		})
		if err != nil {
			return err
		}
		var part *loadPart
		written, deleted, err := s.reloader.reload(ctx, t.name, p, spared, s.sender(t, func(t *table, c *chunk) {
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
