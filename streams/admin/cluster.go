package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/meta"
)

// A cluster is what one call has learned. Its lists leave out, without a word,
// whatever the principal may not describe.
type cluster struct {
	*conn
	brokers kadm.BrokerDetails
	topics  kadm.TopicDetails
	listed  kadm.ListedGroups

	groups map[string]*group
	weirs  map[string]*app // by id, with only what their manifests say
	metas  map[string]bool // by app id, whether its "-meta" topic is weir's
}

func readCluster(ctx context.Context, c *conn) (*cluster, error) {
	var metadata kadm.Metadata
	err := retrying(ctx, func() (err error) {
		metadata, err = c.admin.Metadata(kadm.WithAuthorizedOps(ctx)) // which is never answered from a cache
		if err == nil && len(metadata.Brokers) == 0 {
			return kafka.ErrBrokerStarting
		}
		for _, topic := range metadata.Topics {
			if len(topic.Partitions) == 0 { // and so would pass for one that is gone
				err = cmp.Or(err, ignoring(topic.Err, kerr.UnknownTopicOrPartition))
			}
		}
		return err
	})
	// A topic that stays without partitions is asked for by name, by those whom it concerns.
	if err != nil && len(metadata.Brokers) == 0 {
		return nil, fmt.Errorf("cannot list the topics: %w", err)
	}
	listed, err := ask(ctx, func() (kadm.ListedGroups, error) { return c.admin.ListGroups(ctx) })
	if err != nil {
		return nil, fmt.Errorf("cannot list the consumer groups: %w", err)
	}
	for name, topic := range metadata.Topics {
		if errors.Is(topic.Err, kerr.UnknownTopicOrPartition) { // it is being deleted
			delete(metadata.Topics, name)
		}
	}
	return &cluster{
		conn: c, brokers: metadata.Brokers, topics: metadata.Topics, listed: listed,
		groups: map[string]*group{}, weirs: map[string]*app{}, metas: map[string]bool{},
	}, nil
}

func (c *cluster) has(topic string) bool { return len(c.topics[topic].Partitions) > 0 }

func (c *cluster) partitions(topic string) int { return len(c.topics[topic].Partitions) }

// hasMeta reports whether an app id has a meta topic that weir wrote.
func (c *cluster) hasMeta(ctx context.Context, id string) (bool, error) {
	topic := meta.Topic(id)
	if own, known := c.metas[id]; known || !c.has(topic) {
		return own, nil
	}
	starts, err := c.list(ctx, kafka.LogStart, topic)
	if err != nil {
		return false, err
	}
	records, _, err := c.fetch(ctx, topic, 0, starts[0])
	if err != nil {
		return false, fmt.Errorf("cannot tell whether %q is a weir app: %w", id, err)
	}
	c.metas[id] = false
	for _, record := range records {
		if !record.Attrs.IsControl() {
			c.metas[id] = meta.OwnKey(record.Key)
			break
		}
	}
	return c.metas[id], nil
}

func (c *cluster) group(ctx context.Context, id string) (*group, error) {
	if g, ok := c.groups[id]; ok {
		return g, nil
	}
	describe := describeClassicGroup
	switch c.listed[id].GroupType {
	case "streams":
		describe = describeStreamsGroup
	case "consumer":
		describe = describeConsumerGroup
	}
	var g *group
	err := retrying(ctx, func() error {
		g = &group{tasks: map[string][]string{}}
		return ignoring(describe(ctx, c, id, g), kerr.GroupIDNotFound)
	})
	if err != nil {
		return nil, fmt.Errorf("cannot describe group %q: %w", id, needs(err, "Describe", "group", id))
	}
	g.reads = distinct(g.reads)
	c.groups[id] = g
	return g, nil
}

// replaced reports whether a topic of a manifest's name is another than the one that it lists.
func (c *cluster) replaced(a *app, topic string) bool {
	was, listed := a.meta.Manifest.Topics[topic]
	return listed && c.has(topic) && !was.Is(c.topics[topic].ID)
}
