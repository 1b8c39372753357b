package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/meta"
)

// A cluster is what one call has learned. Its lists leave out, without a word,
// whatever the principal may not describe.
type cluster struct {
	*Client
	brokers kadm.BrokerDetails
	topics  kadm.TopicDetails
	listed  kadm.ListedGroups

	groups map[string]*group
	weirs  map[string]*app // by id, with only what their manifests say
	metas  map[string]bool // by app id, whether its "-meta" topic is weir's
}

func (c *Client) look(ctx context.Context) (*cluster, error) {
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
		Client: c, brokers: metadata.Brokers, topics: metadata.Topics, listed: listed,
		groups: map[string]*group{}, weirs: map[string]*app{}, metas: map[string]bool{},
	}, nil
}

func (c *cluster) has(topic string) bool { return len(c.topics[topic].Partitions) > 0 }

func (c *cluster) partitions(topic string) int { return len(c.topics[topic].Partitions) }

// absent asks for a topic by name, which tells one that is gone from one that is
// hidden. The second is an error.
func (c *Client) absent(ctx context.Context, topic string) (absent bool, err error) {
	err = retrying(ctx, func() error {
		_, err := kafka.DescribeTopic(ctx, c.client, topic)
		absent = errors.Is(err, kafka.ErrNoTopic)
		return ignoring(err, kafka.ErrNoTopic)
	})
	return absent, needs(err, "Describe", "topic", topic)
}

// offsets are a topic's, by partition.
type offsets map[int32]int64

// list asks for one topic at a time, as one refusal would fail a request for several.
func (c *Client) list(ctx context.Context, bound kafka.Bound, topic string) (offsets, error) {
	listed, err := ask(ctx, func() (kafka.Offsets, error) { return kafka.ListOffsets(ctx, c.client, bound, topic) })
	if acl.Refused(err) {
		err = fmt.Errorf("cannot list the offsets of topic %q: %w", topic, needs(err, "Describe", "topic", topic))
	}
	return listed[topic], err
}

func (o offsets) sum() (sum int64) {
	for _, offset := range o {
		sum += offset
	}
	return sum
}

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
