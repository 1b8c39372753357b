package postgres

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/streams/connect/internal/link"
)

// A SourcePlan is what a source would do if it were run now.
type SourcePlan struct {
	// Statements are all that would write to the database, in order. The last is repeated for each snapshot of a table.
	Statements []string `json:"statements"`

	Tables []TablePlan `json:"tables"`
}

// A TablePlan is one table's part of a [SourcePlan].
type TablePlan struct {
	Table string `json:"table"`
	Topic string `json:"topic"`

	// Action is "load", "reload", "follow" or "park", and Reason says why for the second and the last.
	Action string `json:"action"`
	Reason string `json:"reason,omitempty"`

	// Columns would reach Kafka, and Excluded would not.
	Columns  []string `json:"columns,omitempty"`
	Excluded []string `json:"excluded,omitempty"`
}

// Plan looks at the database and at Kafka, and changes neither. It may be called while
// another source with the AppID runs. It fails where Run would, and waits for no database.
func (s *Source) Plan(ctx context.Context) (plan *SourcePlan, err error) {
	quiet := s.link.Config
	quiet.Logger = slog.New(slog.DiscardHandler)
	l, err := link.New(quiet, "postgres source")
	if err != nil {
		return nil, err
	}
	err = l.Once(ctx, func(admin *kgo.Client) error {
		db, err := openDatabase(ctx, s.database, l.Logger)
		if err != nil {
			return err
		}
		defer db.Close()
		plan = &SourcePlan{Statements: []string{}}
		db.planned = &plan.Statements
		return newSession(ctx, &Source{link: l, options: s.options, database: s.database}, admin, db).plan(ctx, plan)
	})
	if err != nil {
		return nil, err
	}
	return plan, nil
}

// plan takes the steps of start and of each table's first job, on a database that only notes its changes.
func (s *session) plan(ctx context.Context, plan *SourcePlan) error {
	database, version, err := identify(ctx, s.db, s.options.Mode)
	if err != nil {
		return err
	}
	s.db.version = version
	c, err := s.review(ctx, &checkpointReader{}, database)
	if err != nil {
		return err
	}
	c.moveTo(database)
	if err := s.recoverSlot(ctx, c); err != nil {
		return err
	}
	s.retire(ctx, c)
	flushes := s.options.Mode == Poll
	for _, name := range s.options.Tables {
		t := TablePlan{Table: name, Topic: s.options.topic(name)}
		tableFlushes, err := s.planTable(ctx, &t, c)
		if retry.Transient(err) {
			return err
		} else if err != nil {
			t.Action, t.Reason = "park", err.Error()
		}
		plan.Tables, flushes = append(plan.Tables, t), flushes || tableFlushes
	}
	if s.options.Mode == Stream {
		s.publication.checkIdentities(ctx, map[uint32]string{})
	}
	if flushes {
		s.db.plan(durableStatement)
	}
	return nil
}

// planTable reports whether the table's first jobs would call makeDurable.
func (s *session) planTable(ctx context.Context, t *TablePlan, c *checkpoint) (flushes bool, err error) {
	preparer, stored := s.scheduler.preparer, c.Tables[t.Table]
	p, err := preparer.inspect(ctx, t.Table, stored)
	if err != nil {
		return false, err
	}
	t.Excluded = append(p.shape.excluded(), p.relation.generated...)
	for _, column := range p.shape.Columns {
		if !column.Excluded {
			t.Columns = append(t.Columns, column.Name)
		}
	}
	p.out, err = link.DescribeOutput(ctx, s.admin, p.Topic)
	if errors.Is(err, kafka.ErrNoTopic) {
		p.fresh, err = true, nil
	} else if err == nil {
		err = preparer.checkTopic(ctx, p, stored)
	}
	if err == nil && s.options.Mode == Stream {
		before := len(*s.db.planned)
		err = preparer.publish(ctx, p, stored)
		if err == nil && len(*s.db.planned) > before {
			err = s.publication.checkOwner(ctx, p.relation, (*s.db.planned)[before])
		}
	}
	if err != nil || p.fresh || !stored.Loaded && stored.Reload == nil {
		t.Action = "load"
		return err == nil, err
	}
	p.KeySchema = stored.KeySchema // to learn it would register it
	t.Action, t.Reason = "reload", cmp.Or(stored.pendingReload(c.requests[t.Table]), p.reloadReason(stored.binding), p.shape.reloadReason(stored.shape))
	if t.Reason == "" {
		t.Reason, err = s.planAudit(ctx, t.Table, stored.Ledger, p.extent)
	}
	if t.Reason != "" || err != nil {
		return err == nil, err
	}
	t.Action = "follow"
	return !p.shape.unchangedFrom(stored.shape), nil
}

// planAudit is the ledger's discrepancy, unless a source that is running has added to the topic meanwhile.
func (s *session) planAudit(ctx context.Context, table string, was ledger, extent kafka.Range) (why string, err error) {
	why, err = was.discrepancy(ctx, s.link.Options(), extent)
	if err != nil || why == "" {
		return "", err
	}
	c, err := readCheckpoint(ctx, s.link, s.admin, kafka.HighWatermark)
	if err != nil {
		return "", err
	}
	if now := c.Tables[table]; now == nil || now.Ledger.Records != was.Records || !maps.Equal(now.Ledger.Ends, was.Ends) {
		return "", nil
	}
	return why, nil
}
