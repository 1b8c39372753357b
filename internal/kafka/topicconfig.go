package kafka

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/shell"
)

// The names of topic settings.
const (
	CleanupPolicy   = "cleanup.policy"
	DeleteRetention = "delete.retention.ms"
	MaxMessageBytes = "max.message.bytes"
	RetentionBytes  = "retention.bytes"
	RetentionTime   = "retention.ms"
)

// A TopicConfig holds settings of a topic, by name.
type TopicConfig map[string]string

// Compacts reports whether the log cleaner keeps only the last record of each key.
func (c TopicConfig) Compacts() bool { return strings.Contains(c[CleanupPolicy], "compact") }

// Tiered reports whether older records move to remote storage.
func (c TopicConfig) Tiered() bool { return c["remote.storage.enable"] == "true" }

// MaxBatchBytes returns max.message.bytes, or Kafka's default if the broker does not say.
func (c TopicConfig) MaxBatchBytes() int {
	limit, err := strconv.Atoi(c[MaxMessageBytes])
	if err != nil {
		return 1_048_588
	}
	return limit
}

// TombstoneRetention returns delete.retention.ms, or Kafka's default if the broker does not say.
func (c TopicConfig) TombstoneRetention() time.Duration {
	ms, err := strconv.ParseInt(c[DeleteRetention], 10, 64)
	if err != nil {
		return 24 * time.Hour
	}
	return time.Duration(min(ms, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
}

// Pairs returns each setting as name=value, in order.
func (c TopicConfig) Pairs() (pairs []string) {
	for _, name := range slices.Sorted(maps.Keys(c)) {
		pairs = append(pairs, name+"="+c[name])
	}
	return pairs
}

func (c TopicConfig) String() string { return strings.Join(c.Pairs(), ",") }

// A DescribedConfig is what the cluster says of a topic's settings.
type DescribedConfig struct {
	TopicConfig             // all that are in force
	Own         TopicConfig // those set on the topic, and not by the broker
	Err         error
}

// DescribeConfigs has an entry for each topic. Unlike kadm, it says which one is refused.
func DescribeConfigs(ctx context.Context, client *kgo.Client, topics ...string) map[string]DescribedConfig {
	request := kmsg.NewPtrDescribeConfigsRequest()
	for _, topic := range topics {
		request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic})
	}
	all := map[string]DescribedConfig{}
	response, err := request.RequestWith(ctx, client)
	if err == nil {
		err = errUnanswered
		for _, answer := range response.Resources {
			all[answer.ResourceName] = configIn(&answer)
		}
	}
	for _, topic := range topics {
		if _, answered := all[topic]; !answered {
			all[topic] = configError(topic, err)
		}
	}
	return all
}

func configIn(answer *kmsg.DescribeConfigsResponseResource) DescribedConfig {
	if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
		return configError(answer.ResourceName, err)
	}
	d := DescribedConfig{TopicConfig: TopicConfig{}, Own: TopicConfig{}}
	for _, setting := range answer.Configs {
		if setting.Value == nil {
			continue
		}
		d.TopicConfig[setting.Name] = *setting.Value
		if setting.Source == kmsg.ConfigSourceDynamicTopicConfig {
			d.Own[setting.Name] = *setting.Value
		}
	}
	return d
}

func configError(topic string, err error) DescribedConfig {
	return DescribedConfig{Err: retry.Kafka(fmt.Errorf("cannot read the settings of topic %q: %w", topic, acl.Denied(err, acl.Topic(topic, acl.DescribeConfigs))))}
}

// AlterConfig gives a topic some settings, and leaves its others.
func AlterConfig(ctx context.Context, client *kgo.Client, topic string, settings TopicConfig) error {
	var changes []kadm.AlterConfig
	for name, value := range settings {
		changes = append(changes, kadm.AlterConfig{Op: kadm.SetConfig, Name: name, Value: &value})
	}
	responses, err := kadm.NewClient(client).AlterTopicConfigs(ctx, changes, topic)
	if err == nil && len(responses) > 0 && responses[0].Err != nil {
		err = fmt.Errorf("%w %s", responses[0].Err, responses[0].ErrMessage)
	}
	return retry.Kafka(acl.Denied(err, acl.Topic(topic, acl.AlterConfigs)))
}

// AlterCommand returns the shell command that does the same as AlterConfig.
func AlterCommand(broker, topic string, settings TopicConfig) string {
	return fmt.Sprintf("kafka-configs.sh --bootstrap-server %s --alter --topic %s --add-config %s", shell.Word(broker), topic, settings)
}
