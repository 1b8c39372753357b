package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/kafka/topics"
)

// ErrNoTopic is wrapped by the error of Describe for a topic that does not exist.
var ErrNoTopic = errors.New("it does not exist")

// A Topic is what the cluster says of one.
type Topic struct {
	Name       string
	ID         kadm.TopicID
	Partitions int32
}

// NoID is the text of the id of a topic on brokers that are too old to give it one.
var NoID = kadm.TopicID{}.String()

// SameID reports whether the texts of two ids can be of one topic. A topic that had
// no id gets one when its brokers are upgraded.
func SameID(a, b string) bool { return a == b || a == NoID || b == NoID }

// Describe asks the broker, never a cache.
func Describe(ctx context.Context, client *kgo.Client, name string) (Topic, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &name}}
	response, err := kafka.Metadata(ctx, client, request)
	if err == nil && len(response.Topics) != 1 {
		err = errors.New("the broker's answer lacks it")
	}
	if err == nil {
		err = kerr.ErrorForCode(response.Topics[0].ErrorCode)
	}
	switch {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return Topic{}, fmt.Errorf("topic %q: %w", name, ErrNoTopic)
	case err != nil:
		return Topic{}, retry.Kafka(fmt.Errorf("cannot describe topic %q: %w", name, acl.Denied(err, acl.Topic(name, acl.Read))))
	}
	return Topic{name, response.Topics[0].TopicID, int32(len(response.Topics[0].Partitions))}, nil
}

// An Output is a topic that a connector writes.
type Output struct {
	Topic
	Policy string // its cleanup.policy
	Limit  int32  // its max.message.bytes
}

// Provide creates a topic if it is missing, with a number of partitions or -1 for the
// broker's. It never alters one.
func (l *Link) Provide(ctx context.Context, client *kgo.Client, name string, partitions int32, settings topics.Settings) (out Output, err error) {
	admin := kadm.NewClient(client)
	out.Topic, err = Describe(ctx, client, name)
	if errors.Is(err, ErrNoTopic) {
		if err := l.create(ctx, client, name, partitions, settings); err != nil {
			return out, err
		}
		err = retry.Do(ctx, l.Logger, "a new topic to show", func(ctx context.Context) (err error) {
			out.Topic, err = Describe(ctx, client, name)
			return retry.Kafka(err)
		})
	}
	if err != nil {
		return out, err
	}
	configs, err := admin.DescribeTopicConfigs(ctx, name)
	var config kadm.ResourceConfig
	if err == nil {
		config, err = configs.On(name, func(c *kadm.ResourceConfig) error { return c.Err })
	}
	if err != nil {
		return out, retry.Kafka(fmt.Errorf("cannot read the settings of topic %q: %w", name, acl.Denied(err, acl.Topic(name, acl.DescribeConfigs))))
	}
	out.Limit = usualLimit
	for _, setting := range config.Configs {
		switch setting.Key {
		case "cleanup.policy":
			out.Policy = setting.MaybeValue()
		case "max.message.bytes":
			limit, err := strconv.ParseInt(setting.MaybeValue(), 10, 32)
			if err != nil {
				return out, fmt.Errorf("topic %q has a max.message.bytes that is no number: %w", name, err)
			}
			out.Limit = int32(min(max(limit, 512), largestBatch))
		}
	}
	return out, nil
}

// largestBatch fits in the largest request that a client sends by default.
const largestBatch = 96 << 20

// usualLimit is Kafka's default max.message.bytes, for a cluster that does not report the setting.
const usualLimit = 1_048_588

// newLimit is the max.message.bytes of a topic that a connector creates, as of an app's output.
const newLimit = "8388608"

func (l *Link) create(ctx context.Context, client *kgo.Client, name string, partitions int32, settings topics.Settings) error {
	spec := topics.Spec{Name: name, Partitions: partitions, ReplicationFactor: cmp.Or(int16(l.ReplicationFactor), -1)}
	spec.Required, spec.Preferred = settings.Required, map[string]string{"max.message.bytes": newLimit}
	maps.Copy(spec.Preferred, settings.Preferred)
	switch err := topics.Create(ctx, client, l.Logger, spec)[name]; {
	case errors.Is(err, kerr.InvalidReplicationFactor):
		return fmt.Errorf("cannot create topic %q: %w; lower Config.ReplicationFactor", name, err)
	case errors.Is(err, kerr.PolicyViolation):
		return fmt.Errorf("cannot create topic %q: %w; set Config.ReplicationFactor to what the cluster's policy asks for, or have an administrator create it with %v",
			name, err, settings.Required)
	case err != nil:
		return retry.Kafka(fmt.Errorf("cannot create topic %q: %w", name, acl.Denied(err, acl.Topic(name, acl.Create))))
	}
	return nil
}

// ProvideDeadLetters is Provide for Config.DeadLetterTopic. Its records stay until someone deletes them.
func (l *Link) ProvideDeadLetters(ctx context.Context, client *kgo.Client) (Output, error) {
	return l.Provide(ctx, client, l.DeadLetterTopic, 1, topics.Settings{Required: map[string]string{"cleanup.policy": "delete", "retention.ms": "-1"}})
}
