package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/suggest"
	"github.com/weirstreams/weir/streams/connect"
)

// start claims the checkpoint and the slot, and sets the tables up from what they hold.
func (s *session) start(ctx context.Context) error {
	database, version, err := identify(ctx, s.db, s.options.Mode)
	if err != nil {
		return err
	}
	s.db.version = version
	// A mistake in the options must neither change the database nor fence a source that is running.
	var reader checkpointReader
	if !s.claimed {
		if _, err := s.review(ctx, &reader, database); err != nil {
			return err
		}
	}
	if err := s.takeOver(ctx, &reader, database); err != nil {
		return err
	}
	c := s.commits.checkpoint
	c.moveTo(database)
	c.Format, c.Owner, c.Mode = checkpointFormat, s.owner, s.options.Mode
	for _, table := range c.Tables {
		table.Following = false
	}
	s.resumed = cmp.Or(c.Time, time.Now())
	if err := s.recoverSlot(ctx, c); err != nil {
		return err
	}
	s.retire(ctx, c)
	if err := s.claim(ctx); err != nil {
		return err
	}

	for i, name := range s.options.Tables {
		t := &table{name: name, index: i, state: connect.Starting, progress: c.Tables[name], parking: s.refused[name]}
		s.commits.tables = append(s.commits.tables, t)
		if t.progress != nil {
			s.tables.byRelation[t.Relation] = t
		}
	}
	clear(s.refused)
	for _, t := range s.commits.tables {
		s.tables.takeRequest(t)
		s.tables.setState(t, connect.Starting)
		if t.cause != nil {
			s.tables.park(t, t.cause)
		}
	}
	return nil
}

// claim commits the checkpoint under this source's name.
func (s *session) claim(ctx context.Context) error {
	if s.db.dryRun() {
		return nil
	}
	s.commits.commitWithin(shortDelay)
	err := s.commits.commit(ctx)
	s.claimed = s.claimed || err == nil
	return err
}

// recoverSlot sees to it that there is a slot which can go on from the checkpoint. If
// changes were lost, it is a new one, and every table is reloaded.
func (s *session) recoverSlot(ctx context.Context, c *checkpoint) error {
	if s.options.Mode == Poll {
		return nil
	}
	loss, err := s.findLoss(ctx, c)
	if err != nil {
		return err
	}
	if loss != noLoss {
		c.forgetLog(loss.String())
		// This comes before the slot is dropped. To a zombie, one that its successor has moved looks lost, and its commit fails.
		if err := s.claim(ctx); err != nil {
			return err
		}
		s.link.Logger.Warn("changes can no longer be read, so all tables are reloaded", "because", loss.String())
	}
	if c.LSN == 0 {
		return s.slot.start(ctx, c)
	}
	return s.slot.allowFailover(ctx)
}

func (s *session) findLoss(ctx context.Context, c *checkpoint) (slotLoss, error) {
	if c.LSN == 0 {
		return noLoss, nil
	}
	loss, found, err := s.slot.loss(ctx, c)
	switch {
	case err != nil || loss != noLoss && loss != slotMoved:
		return loss, err
	case found.holder != 0 && s.db.dryRun():
		// The source that is running has made these checks, and may have moved the slot since the checkpoint was read.
		return noLoss, nil
	case found.holder != 0 && loss == slotMoved:
		// Two sources that took the slot from each other in turn would reload for ever.
		return noLoss, s.slot.inUse()
	case loss == slotMoved:
		return loss, nil
	}
	same, err := s.slot.sameHistory(ctx, c, found.confirmed)
	if err != nil || same {
		return noLoss, err
	}
	return serverRestored, nil
}

func (s *session) retire(ctx context.Context, c *checkpoint) {
	for _, name := range s.options.Retired {
		if retired := c.Tables[name]; retired != nil && s.options.Mode == Stream {
			s.publication.retire(ctx, retired.Relation)
		}
		delete(c.Tables, name)
	}
	for name := range c.Parked {
		if !slices.Contains(s.options.Tables, name) {
			delete(c.Parked, name)
		}
	}
}

// takeOver fences the source's predecessor, and reads what that has left.
func (s *session) takeOver(ctx context.Context, reader *checkpointReader, database string) error {
	topic := checkpointTopic(s.link.AppID)
	out, err := s.link.EnsureTopic(ctx, s.admin, kafka.TopicSpec{
		Name: topic, Partitions: 1,
		Required:  kafka.TopicConfig{kafka.CleanupPolicy: "compact"},
		Preferred: kafka.TopicConfig{"segment.bytes": "52428800"}, // only closed segments are compacted, and hosted clusters allow no less
	})
	if err != nil {
		return err
	}
	if policy := out.Config[kafka.CleanupPolicy]; policy != "compact" {
		return fmt.Errorf("topic %q has cleanup.policy=%s, which would delete the source's progress. Run:\n  %s",
			topic, policy, kafka.AlterCommand(s.link.Brokers[0], topic, kafka.TopicConfig{kafka.CleanupPolicy: "compact"}))
	}
	if s.link.DeadLetterTopic != "" {
		if s.schemas.deadLetters, err = s.link.EnsureDeadLetterTopic(ctx, s.admin); err != nil {
			return err
		}
	}
	// A fenced producer looks like one that has timed out. Only the checkpoint
	// tells, and it is asked first so that a zombie does not fence its successor.
	if s.claimed {
		if _, err := s.readOwn(ctx, reader, database); err != nil {
			return err
		}
	}
	if s.commits.producer, err = newProducer(ctx, s.link, s.admin); err != nil {
		return err
	}
	if err := errors.Join(s.commits.producer.admit(out), s.commits.producer.admit(s.schemas.deadLetters)); err != nil {
		return err
	}
	s.commits.checkpoint, err = s.readOwn(ctx, reader, database)
	return err
}

// readOwn reads the checkpoint once any open transaction has ended.
func (s *session) readOwn(ctx context.Context, reader *checkpointReader, database string) (*checkpoint, error) {
	c, err := reader.read(ctx, s.link, s.admin, kafka.HighWatermark)
	if err != nil {
		return nil, err
	}
	return c, s.checkOwn(c, database)
}

// checkOwn refuses a checkpoint that this source cannot go on from. One that was reset may be of any database and mode.
func (s *session) checkOwn(c *checkpoint, database string) error {
	reset := "run \"weir reset --app-id " + s.link.AppID + "\", and its tables are reloaded into the same topics"
	switch {
	case c.Format == 0:
		return nil
	case s.claimed && c.Owner != s.owner:
		return fmt.Errorf("%w; run one source at a time, or give each a new AppID", kafka.ErrFenced)
	case c.Database != database && c.Mode != "":
		return fmt.Errorf("%w: the source has read another database under this AppID; check the DSN. If this one replaces it, as after an upgrade or a restore from a dump, %s", plan.ErrIncompatible, reset)
	case cmp.Or(c.Mode, s.options.Mode) != s.options.Mode:
		return fmt.Errorf("%w: the source has run in mode %s; to change that, drop any slot of its with \"weir source postgres drop\", %s", plan.ErrIncompatible, c.Mode, reset)
	}
	for name := range c.Tables {
		if !slices.Contains(s.options.Tables, name) && !slices.Contains(s.options.Retired, name) {
			return fmt.Errorf("%w: table %q is no longer in SourceOptions.Tables, so its topic would fall behind for good; put it back, or add it to SourceOptions.Retired", plan.ErrIncompatible, name)
		}
	}
	return nil
}

// review reads the checkpoint without taking it over, and refuses options that misname a table
// or a column. What is wrong with a table that the source already knows only parks that table.
func (s *session) review(ctx context.Context, reader *checkpointReader, database string) (*checkpoint, error) {
	c, err := reader.read(ctx, s.link, s.admin, kafka.LastStable)
	if err != nil {
		return nil, err
	}
	var mistakes []error
	for _, name := range s.options.Tables {
		if c.Tables[name] != nil {
			continue
		}
		_, err := s.scheduler.preparer.inspect(ctx, name, nil)
		if errors.Is(err, errNoTable) {
			err = s.misspelled(ctx, name)
		}
		if errors.As(err, new(misnamedError)) {
			mistakes = append(mistakes, fmt.Errorf("table %q: %w", name, err))
		} else if retry.Transient(err) {
			return nil, err
		}
	}
	return c, errors.Join(append(mistakes, s.checkOwn(c, database))...)
}

func (s *session) misspelled(ctx context.Context, name string) error {
	rows, _ := s.db.Query(ctx, `
		SELECT CASE WHEN pg_table_is_visible(c.oid) AND $1 NOT LIKE '%.%' THEN relname::text ELSE nspname || '.' || relname END
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE relkind IN ('r', 'p') AND nspname NOT IN ('pg_catalog', 'information_schema') AND relpersistence <> 't' ORDER BY 1`, name) // CollectRows returns the error
	names, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return classify(err)
	}
	fix := suggest.Fix(name, names)
	if i := slices.IndexFunc(names, func(other string) bool { return strings.HasSuffix(other, "."+name) }); i >= 0 {
		fix = fmt.Sprintf("did you mean %q?", names[i])
	}
	return misnamedError("the database has no such table; " + fix)
}
