package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/retry"
)

// An Output is a topic that a connector writes.
type Output struct {
	kafka.Topic
	Policy string // its cleanup.policy
	Limit  int32  // its max.message.bytes
}

// EnsureTopic creates a topic if it is missing. It never alters one. It fills in the spec's replication factor.
func (l *Link) EnsureTopic(ctx context.Context, client *kgo.Client, spec kafka.TopicSpec) (out Output, err error) {
	out.Topic, err = kafka.DescribeTopic(ctx, client, spec.Name)
	if errors.Is(err, kafka.ErrNoTopic) {
		if err := l.create(ctx, client, spec); err != nil {
			return out, err
		}
		err = retry.Do(ctx, l.Logger, "a new topic to show", func(ctx context.Context) (err error) {
			out.Topic, err = kafka.DescribeTopic(ctx, client, spec.Name)
			return err
		})
	}
	if err != nil {
		return out, acl.Denied(err, acl.Topic(spec.Name, acl.Read))
	}
	config := kafka.DescribeConfigs(ctx, client, spec.Name)[spec.Name]
	out.Policy, out.Limit = config.TopicConfig[kafka.CleanupPolicy], int32(min(max(config.MaxBatchBytes(), 512), largestBatch))
	return out, config.Err
}

// largestBatch fits in the largest request that a client sends by default.
const largestBatch = 96 << 20

// newLimit is the max.message.bytes of a topic that a connector creates, as of an app's output.
const newLimit = "8388608"

func (l *Link) create(ctx context.Context, client *kgo.Client, spec kafka.TopicSpec) error {
	name, preferred := spec.Name, kafka.TopicConfig{kafka.MaxMessageBytes: newLimit}
	maps.Copy(preferred, spec.Preferred)
	spec.Preferred, spec.ReplicationFactor = preferred, cmp.Or(int16(l.ReplicationFactor), -1)
	switch err := kafka.CreateTopics(ctx, client, l.Logger, spec)[name]; {
	case errors.Is(err, kerr.InvalidReplicationFactor):
		return fmt.Errorf("cannot create topic %q: %w; lower Config.ReplicationFactor", name, err)
	case errors.Is(err, kerr.PolicyViolation):
		return fmt.Errorf("cannot create topic %q: %w; set Config.ReplicationFactor to what the cluster's policy asks for, or have an administrator create it with %v",
			name, err, spec.Required)
	case err != nil:
		return retry.Kafka(fmt.Errorf("cannot create topic %q: %w", name, acl.Denied(err, acl.Topic(name, acl.Create))))
	}
	return nil
}

// EnsureDeadLetterTopic is EnsureTopic for Config.DeadLetterTopic. Its records stay until someone deletes them.
func (l *Link) EnsureDeadLetterTopic(ctx context.Context, client *kgo.Client) (Output, error) {
	return l.EnsureTopic(ctx, client, kafka.TopicSpec{
		Name: l.DeadLetterTopic, Partitions: 1, Required: kafka.TopicConfig{kafka.CleanupPolicy: "delete", kafka.RetentionTime: "-1"},
	})
}
