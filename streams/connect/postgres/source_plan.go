package postgres

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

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
	err = once(ctx, quiet, func(ctx context.Context, l *link.Link, admin *kgo.Client) error {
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
	c, err := s.review(ctx, database)
	if err == nil && s.options.Mode == Stream {
		err = s.planSlot(ctx, c)
	}
	if err != nil {
		return err
	}
	s.retire(ctx, c)
	snapshots := s.options.Mode == Poll
	for _, name := range s.options.Tables {
		t := TablePlan{Table: name, Topic: s.options.topic(name)}
		err := s.planTable(ctx, &t, c)
		if retry.Transient(err) {
			return err
		} else if err != nil {
			t.Action, t.Reason = "park", err.Error()
		}
		plan.Tables, snapshots = append(plan.Tables, t), snapshots || t.Action == "load" || t.Action == "reload"
	}
	if snapshots {
		s.db.plan(durableStatement)
	}
	return nil
}

func (s *session) planSlot(ctx context.Context, c *checkpoint) error {
	if c.LSN == 0 {
		return s.slot.start(ctx, c)
	}
	why, err := s.slot.loss(ctx, c)
	if err != nil {
		return err
	} else if why == "" {
		return s.slot.allowFailover(ctx)
	}
	c.forgetLog(why)
	return s.slot.start(ctx, c)
}

func (s *session) planTable(ctx context.Context, t *TablePlan, c *checkpoint) error {
	preparer, stored := s.scheduler.preparer, c.Tables[t.Table]
	p, err := preparer.inspect(ctx, t.Table, stored)
	if err != nil {
		return err
	}
	t.Excluded = append(p.shape.excluded(), p.relation.generated...)
	for _, column := range p.shape.Columns {
		if !column.Excluded {
			t.Columns = append(t.Columns, column.Name)
		}
	}
	p.out.Topic, err = kafka.DescribeTopic(ctx, s.admin, p.Topic)
	if errors.Is(err, kafka.ErrNoTopic) {
		p.fresh, err = true, nil
	} else if err == nil {
		config := kafka.DescribeConfigs(ctx, s.admin, p.Topic)[p.Topic]
		p.out.Policy = config.TopicConfig[kafka.CleanupPolicy]
		err = errors.Join(config.Err, preparer.checkTopic(ctx, p, stored))
	}
	if err == nil && s.options.Mode == Stream {
		err = preparer.publish(ctx, p, stored)
	}
	if err != nil || p.fresh || !stored.Loaded && stored.Reload == nil {
		t.Action = "load"
		return err
	}
	p.KeySchema = stored.KeySchema // to learn it would register it
	t.Action, t.Reason = "reload", cmp.Or(stored.pendingReload(c.requests[t.Table]), p.reloadReason(stored.binding), p.shape.reloadReason(stored.shape))
	if t.Reason == "" {
		t.Action = "follow"
	}
	return nil
}
