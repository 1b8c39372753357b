package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/streams/connect/internal/link"
)

// A setup is a table and its topic, found fit for each other.
type setup struct {
	binding
	relation *relation
	out      link.Output
	cursor   cursor // in mode Poll

	valueSchema uint32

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
// the table is followed, since much that would lose changes does not show in the stream.
func (s *preparer) prepare(ctx context.Context, name string, stored *progress) (_ *setup, err error) {
	p := &setup{}
	if p.relation, err = findRelation(ctx, s.db, name); err != nil {
		return nil, err
	}
	r := p.relation
	p.Relation, p.Key = r.oid, attributeNames(r.key)
	if err := s.checkAsText(name, r); err != nil {
		return nil, err
	}
	if s.options.Mode == Poll {
		if p.cursor, err = findCursor(ctx, s.db, r); err != nil {
			return nil, err
		}
		p.Cursor = p.cursor.column.Name
	}
	if err := s.prepareTopic(ctx, p, s.options.topic(name), stored); err != nil {
		return nil, err
	}
	e, err := s.schemas.newEncoder(ctx, s.db, name, p.out, r.attributes, p.Key)
	if err != nil {
		return nil, err
	}
	p.KeySchema, p.valueSchema = e.keyID, e.valueID
	if s.options.Mode == Stream {
		if p.Membership, err = s.publication.publish(ctx, r, p.fresh); err != nil {
			return nil, err
		}
	}
	if !p.fresh {
		if err := stored.checkSame(p.binding); err != nil {
			return nil, fmt.Errorf("%w; %s", err, reloadAdvice(p.Topic))
		}
	}
	return p, nil
}

func (s *preparer) checkAsText(table string, r *relation) error {
	names := attributeNames(r.attributes)
	for _, entry := range s.options.AsText {
		column, ours := strings.CutPrefix(entry, table+".")
		others := slices.ContainsFunc(s.options.Tables, func(other string) bool { return len(other) > len(table) && strings.HasPrefix(entry, other+".") })
		if ours && !others && !slices.Contains(names, column) {
			return fmt.Errorf("AsText (--as-text) has %q, but the table's columns are %q", entry, names)
		}
	}
	return nil
}

func (s *preparer) prepareTopic(ctx context.Context, p *setup, topic string, stored *progress) (err error) {
	partitions := int32(s.options.Partitions)
	if partitions == 0 {
		partitions = -1
	}
	// A reader that is down for less than this still sees every delete.
	const week = "604800000"
	p.out, err = s.link.EnsureTopic(ctx, s.admin, kafka.TopicSpec{
		Name: topic, Partitions: partitions, Required: kafka.TopicConfig{kafka.CleanupPolicy: "compact"}, Preferred: kafka.TopicConfig{kafka.DeleteRetention: week},
	})
	if err != nil {
		return err
	}
	p.Topic, p.TopicID = topic, p.out.ID.String()
	p.fresh = stored == nil || !stored.sameTopic(p.binding)
	if !p.fresh {
		p.out.Partitions = stored.Partitions
	} else if start, end, err := kafka.ListExtent(ctx, s.admin, topic, kafka.HighWatermark); err != nil {
		return err
	} else if !maps.Equal(start, end) {
		return fmt.Errorf("topic %q has records that this source has no account of, so a load would repeat rows and miss deletes; delete the topic, or change Prefix (--prefix)", topic)
	}
	p.Partitions = p.out.Partitions
	return nil
}

func (b binding) sameTopic(now binding) bool {
	return b.Topic == now.Topic && kafka.SameID(b.TopicID, now.TopicID)
}

// checkSame says why a topic that was written under b cannot go on under now.
func (b binding) checkSame(now binding) error {
	switch {
	case b.Relation != now.Relation:
		return errors.New("it is another table than the one that was loaded under this name")
	case b.Membership != now.Membership:
		return errors.New("it was dropped from the publication, so changes were missed")
	case !slices.Equal(b.Key, now.Key):
		return fmt.Errorf("its key was %q and is now %q", b.Key, now.Key)
	case b.KeySchema != now.KeySchema:
		return errors.New("its key has a new type or schema id, so new records would not replace the old")
	case b.Cursor != now.Cursor:
		return fmt.Errorf("it was polled by column %q, and would now be by %q", b.Cursor, now.Cursor)
	}
	return nil
}
