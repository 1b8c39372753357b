package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/shell"
)

// A conn makes single requests, and retries each within the budget of the call.
type conn struct {
	client  *kgo.Client
	admin   *kadm.Client
	options []kgo.Opt
	broker  string // for the commands that findings give

	describeSource func(ctx context.Context, appID string) (*Source, error) // or nil
}

// absent asks for a topic by name, which tells one that is gone from one that is
// hidden. The second is an error.
func (c *conn) absent(ctx context.Context, topic string) (absent bool, err error) {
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
func (c *conn) list(ctx context.Context, bound kafka.Bound, topic string) (offsets, error) {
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

const largestBatch = 64 << 20 // once unpacked

// fetch returns some records from an offset on, markers and aborted ones too, and
// the bytes that they took.
func (c *conn) fetch(ctx context.Context, topic string, partition int32, offset int64) ([]*kgo.Record, int, error) {
	fetched, err := c.fetchAs(ctx, topic, kafka.Fetch{Partition: partition, From: offset})
	return fetched.Records, fetched.Bytes, err
}

// fetchCommitted brings nothing from an offset that retention has just deleted.
func (c *conn) fetchCommitted(ctx context.Context, topic string, partition int32, offset int64) (kafka.Fetched, error) {
	fetched, err := c.fetchAs(ctx, topic, kafka.Fetch{Partition: partition, From: offset, Committed: true})
	if errors.Is(err, kerr.OffsetOutOfRange) {
		return kafka.Fetched{}, nil
	}
	return fetched, err
}

func (c *conn) fetchAs(ctx context.Context, topic string, f kafka.Fetch) (kafka.Fetched, error) {
	fetched, err := ask(ctx, func() (kafka.Fetched, error) {
		described, err := kafka.DescribeTopic(ctx, c.client, topic)
		if err != nil {
			return kafka.Fetched{}, err
		}
		f.Topic = described
		return f.Do(ctx, c.client)
	})
	if err != nil {
		return kafka.Fetched{Bytes: fetched.Bytes}, fmt.Errorf("cannot read topic %q partition %d: %w", topic, f.Partition, needs(err, "Read", "topic", topic))
	}
	return fetched, nil
}

// firstRecord returns nil if all that fetch brings before the end is markers.
func firstRecord(from, end int64, fetch func(from int64) (kafka.Fetched, error)) (*kgo.Record, error) {
	for from < end {
		fetched, err := fetch(from)
		if err != nil || fetched.Next <= from {
			return nil, err
		}
		for _, record := range fetched.Records {
			if !record.Attrs.IsControl() {
				return record, nil
			}
		}
		from = fetched.Next
	}
	return nil, nil
}

func (c *conn) readSettings(ctx context.Context, topic string) (settings, error) {
	s, err := ask(ctx, func() (settings, error) {
		described := kafka.DescribeConfigs(ctx, c.client, topic)[topic]
		return settings(described), described.Err
	})
	if err == nil && len(s.TopicConfig) == 0 {
		err = fmt.Errorf("the broker gives no settings of topic %q", topic)
	}
	return s, needs(err, "DescribeConfigs", "topic", topic)
}

func (c *conn) readMeta(ctx context.Context, id string, isolation kgo.IsolationLevel) (meta.Contents, error) {
	reader := meta.Reader{Topic: meta.Topic(id), Client: c.client, Options: append(slices.Clip(c.options), kgo.FetchIsolationLevel(isolation))}
	return ask(ctx, func() (meta.Contents, error) { return reader.Read(ctx) })
}

func (c *conn) groupOffsets(ctx context.Context, id string) (kadm.OffsetResponses, error) {
	committed, err := ask(ctx, func() (kadm.OffsetResponses, error) { return kafka.GroupOffsets(ctx, c.client, id) })
	if acl.Refused(err) {
		err = fmt.Errorf("cannot fetch the offsets of group %q: %w", id, needs(err, "Describe", "group", id))
	}
	return committed, err
}

// openTransactions asks for the producers only where a transaction holds readers back.
func (c *conn) openTransactions(ctx context.Context, topic string) (open []kadm.DescribedProducer, err error) {
	ends, err := c.list(ctx, kafka.HighWatermark, topic)
	if err != nil {
		return nil, err
	}
	stable, err := c.list(ctx, kafka.LastStable, topic)
	if err != nil {
		return nil, err
	}
	var blocked kadm.TopicsSet
	for partition, end := range ends {
		if stable[partition] < end {
			blocked.Add(topic, partition)
		}
	}
	if len(blocked) == 0 {
		return nil, nil
	}
	var described kadm.DescribedProducersTopics
	err = retrying(ctx, func() (err error) {
		described, err = c.admin.DescribeProducers(ctx, blocked)
		described.EachPartition(func(p kadm.DescribedProducersPartition) { err = cmp.Or(err, p.Err) })
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot describe the producers of topic %q: %w", topic, needs(err, "Read", "topic", topic))
	}
	return slices.DeleteFunc(described.SortedProducers(), func(p kadm.DescribedProducer) bool { return p.CurrentTxnStartOffset < 0 }), nil
}

// command returns a call of one of Kafka's own tools on this cluster.
func (c *conn) command(tool string, arguments ...string) string {
	words := []string{tool, "--bootstrap-server", shell.Word(c.broker)}
	for _, argument := range arguments {
		words = append(words, shell.Word(argument))
	}
	return strings.Join(words, " ")
}

// checkMayDelete keeps a missing ACL from leaving an app half deleted.
func (c *conn) checkMayDelete(ctx context.Context, topics []string) error {
	described, err := ask(ctx, func() (kadm.TopicDetails, error) { return c.admin.ListTopics(kadm.WithAuthorizedOps(ctx), topics...) })
	if err != nil {
		return fmt.Errorf("the topics cannot be described: %w", err)
	}
	for _, topic := range described.Sorted() {
		if may := topic.AuthorizedOperations; len(may) > 0 && !slices.Contains(may, kadm.OpDelete) && !slices.Contains(may, kadm.OpAll) {
			return needs(kerr.TopicAuthorizationFailed, "Delete", "topic", topic.Topic)
		}
	}
	return nil
}

func (c *conn) deleteGroup(ctx context.Context, id string) error {
	_, err := ask(ctx, func() (kadm.DeleteGroupResponse, error) { return c.admin.DeleteGroup(ctx, id) })
	switch {
	case errors.Is(err, kerr.NonEmptyGroup):
		return fmt.Errorf("%w: an instance has just joined group %q; stop it", ErrRunning, id)
	case err != nil && !errors.Is(err, kerr.GroupIDNotFound):
		return fmt.Errorf("cannot delete group %q: %w", id, needs(err, "Delete", "group", id))
	}
	return nil
}

func (c *conn) deleteTopic(ctx context.Context, topic string) error {
	err := retrying(ctx, func() error {
		_, err := c.admin.DeleteTopic(ctx, topic)
		return ignoring(err, kerr.UnknownTopicOrPartition)
	})
	if err != nil {
		return fmt.Errorf("cannot delete topic %q: %w", topic, needs(err, "Delete", "topic", topic))
	}
	return await(ctx, fmt.Sprintf("that topic %q is gone", topic), func() (bool, error) { return c.absent(ctx, topic) })
}
