package postgres

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/streams/connect/internal/link"
)

// A setup is a table and its topic, found fit for each other.
type setup struct {
	binding
	relation *relation
	shape    *shape
	out      link.Output
	extent   kafka.Range // all of the topic, as it was found
	encoder  *encoder
	cursor   cursor // in mode Poll

	// fresh says that the topic holds nothing of the table, so that earlier progress is void.
	fresh bool
}

// A preparer makes setups. It is safe for concurrent use.
type preparer struct {
	*Source
	admin       *kgo.Client
	db          *database
	publication *publication
	schemas     *schemas
}

// prepare looks at a table and its topic, and sets up what they lack. It is repeated while
// the table is followed, since much that changes rows does not show in the stream.
// stored is nil for a new table, and has the latest shape that is known.
func (s *preparer) prepare(ctx context.Context, name string, stored *progress) (*setup, error) {
	p, err := s.inspect(ctx, name, stored)
	if err != nil {
		return nil, err
	}
	partitions := int32(s.options.Partitions)
	if partitions == 0 {
		partitions = -1
	}
	// A reader that is down for less than this still sees every delete.
	const week = "604800000"
	p.out, err = s.link.EnsureTopic(ctx, s.admin, kafka.TopicSpec{
		Name: p.Topic, Partitions: partitions, Required: kafka.TopicConfig{kafka.CleanupPolicy: "compact"}, Preferred: kafka.TopicConfig{kafka.DeleteRetention: week},
	})
	if err == nil {
		err = s.checkTopic(ctx, p, stored)
	}
	if err != nil {
		return nil, err
	}
	p.encoder, err = s.schemas.newEncoder(ctx, name, p.out, p.shape, p.Key)
	if err != nil {
		return nil, err
	}
	p.KeySchema = p.encoder.keyID
	if s.options.Mode == Stream {
		err = s.publish(ctx, p, stored)
	}
	return p, err
}

// publish also stops publishing a table that has lost its name to this one, unless it has taken another of the source's.
func (s *preparer) publish(ctx context.Context, p *setup, stored *progress) (err error) {
	p.Membership, p.Settings, err = s.publication.publish(ctx, p.relation)
	if err != nil || stored == nil || stored.Relation == p.Relation {
		return err
	}
	var named bool
	err = s.db.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace, unnest($2::text[]) name WHERE c.oid = $1 AND `+isNamed("name")+`)`,
		stored.Relation, s.options.Tables).Scan(&named)
	if err == nil && !named {
		s.publication.retire(ctx, stored.Relation)
	}
	return classify(err)
}

// inspect is the part of a setup that only reads the catalog.
func (s *preparer) inspect(ctx context.Context, name string, stored *progress) (_ *setup, err error) {
	if stored == nil {
		stored = &progress{}
	}
	p := &setup{}
	if p.relation, err = findRelation(ctx, s.db, name, stored.Relation); err != nil {
		return nil, err
	}
	r := p.relation
	if err := r.checkChildren(ctx, s.db, s.options.Tables); err != nil {
		return nil, err
	}
	if p.shape, err = s.options.findShape(ctx, s.db, name, r, stored.shape); err != nil {
		return nil, err
	}
	p.Topic, p.Relation, p.Key = s.options.topic(name), r.oid, attributeNames(r.key)
	for i, field := range stored.Key {
		if len(stored.Key) == len(p.Key) && p.shape.index(field) == p.shape.index(p.Key[i]) {
			p.Key[i] = field
		}
	}
	if s.options.Mode == Poll {
		if p.cursor, err = findCursor(ctx, s.db, r); err != nil {
			return nil, err
		}
		p.Cursor = p.cursor.column.Name
		if p.shape.Columns[p.shape.index(p.Cursor)].Excluded {
			return nil, misnamedError(fmt.Sprintf("it is polled by column %q, which must not be left out; see to Exclude (--exclude) and Include (--include)", p.Cursor))
		}
	}
	return p, nil
}

// checkTopic refuses a topic that could not stay equal to its table.
func (s *preparer) checkTopic(ctx context.Context, p *setup, stored *progress) error {
	p.TopicID = p.out.ID.String()
	p.fresh = stored == nil || stored.Topic != p.Topic || !kafka.SameID(stored.TopicID, p.TopicID)
	if !p.fresh {
		p.out.Partitions = stored.Partitions
	}
	p.Partitions = p.out.Partitions
	config := p.out.Config
	if strings.Contains(config[kafka.CleanupPolicy], "delete") && (config[kafka.RetentionTime] != "-1" || config[kafka.RetentionBytes] != "-1") {
		return fmt.Errorf("topic %q deletes old records, and with them the rows that have not changed. Run:\n  %s",
			p.Topic, kafka.AlterCommand(s.link.Brokers[0], p.Topic, kafka.TopicConfig{kafka.CleanupPolicy: "compact"}))
	}
	start, end, err := kafka.ListExtent(ctx, s.admin, p.Topic, kafka.HighWatermark)
	if err == nil && p.fresh && !maps.Equal(start, end) {
		return fmt.Errorf("topic %q has records that this source has no account of, and may be another's; delete the topic, or change Prefix (--prefix)", p.Topic)
	}
	p.extent = kafka.Range{Topic: p.Topic, From: start, End: end}
	for _, offset := range start {
		p.Trimmed += offset
	}
	return err
}
