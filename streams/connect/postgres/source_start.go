package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/streams/connect"
)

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
		if err := s.follower.slot.provide(ctx, c); err != nil {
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
	s.commits.owe(promptly)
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
		s.tables.show(t, connect.Starting)
		if t.cause != nil {
			s.tables.park(t, t.cause)
		}
	}
	return nil
}

// takeOver fences the source's predecessor, and reads what that has left.
func (s *session) takeOver(ctx context.Context, database string) error {
	topic := checkpointTopic(s.link.AppID)
	out, err := s.link.Provide(ctx, s.admin, kafka.TopicSpec{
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
		if s.schemas.deadLetters, err = s.link.ProvideDeadLetters(ctx, s.admin); err != nil {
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
