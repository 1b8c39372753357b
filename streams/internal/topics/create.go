package topics

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/streams/internal/meta"
	"github.com/weirstreams/weir/streams/internal/retry"
)

// create makes the topics that the app writes and that were not found.
func (k *Keeper) create(ctx context.Context, found map[string]description) (err error) {
	existing := map[string]int32{meta.Topic(k.options.AppID): 1}
	for topic, d := range found {
		existing[topic] = d.partitions
	}
	if k.Partitions, err = k.options.Plan.Partitions(existing); err != nil {
		return err
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	var errs []error
	for _, topic := range k.written {
		switch {
		case found[topic].partitions > 0:
		case k.roles[topic].internal() || k.options.CreateOutputs:
			request.Topics = append(request.Topics, k.creation(topic))
		default:
			errs = append(errs, fmt.Errorf("output topic %q does not exist, and the app is set not to create outputs. Run:\n  %s", topic, k.createCommand(topic)))
		}
	}
	if len(errs) > 0 || len(request.Topics) == 0 {
		return errors.Join(errs...)
	}

	response, err := request.RequestWith(ctx, k.options.Client)
	if err != nil {
		return retry.Kafka(fmt.Errorf("cannot create the app's topics: %w", err))
	}
	for _, answer := range response.Topics {
		if refusal := k.created(answer); err == nil {
			err = refusal // the others would say the same
		}
	}
	return err
}

func (k *Keeper) creation(topic string) kmsg.CreateTopicsRequestTopic {
	t := kmsg.NewCreateTopicsRequestTopic()
	t.Topic, t.NumPartitions, t.ReplicationFactor = topic, k.Partitions[topic], k.options.ReplicationFactor
	settings, _ := k.roles[topic].settings(k.options.Defaults)
	for name, value := range settings {
		t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	return t
}

// created logs the creation of a topic, or explains why it failed.
func (k *Keeper) created(answer kmsg.CreateTopicsResponseTopic) error {
	topic, err := answer.Topic, kerr.ErrorForCode(answer.ErrorCode)
	if err != nil && answer.ErrorMessage != nil {
		err = fmt.Errorf("%w (%s)", err, *answer.ErrorMessage)
	}
	switch {
	case errors.Is(err, kerr.TopicAlreadyExists): // made by another instance, just now
		return nil
	case errors.Is(err, kerr.InvalidReplicationFactor):
		return fmt.Errorf("cannot create topic %q: %w; lower Config.ReplicationFactor", topic, err)
	case errors.Is(err, kerr.InvalidConfig):
		return fmt.Errorf("cannot create topic %q: %w; correct Config.TopicConfig", topic, err)
	case err != nil:
		return retry.Kafka(fmt.Errorf("cannot create topic %q: %w; have an administrator run:\n  %s", topic, err, k.createCommand(topic)))
	}
	k.options.Log.Info("created a topic", "topic", topic, "partitions", k.Partitions[topic])
	if _, overruled := k.roles[topic].settings(k.options.Defaults); len(overruled) > 0 {
		k.options.Log.Warn("overruled topic defaults that are unsafe for it", "topic", topic, "with", strings.Join(pairs(overruled), ","))
	}
	return nil
}

func (k *Keeper) createCommand(topic string) string {
	settings, _ := k.roles[topic].settings(k.options.Defaults)
	return fmt.Sprintf("kafka-topics.sh --bootstrap-server %s --create --topic %s --partitions %d --config %s",
		k.options.Broker, topic, k.Partitions[topic], strings.Join(pairs(settings), " --config "))
}

func pairs(settings map[string]string) (list []string) {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		list = append(list, name+"="+settings[name])
	}
	return list
}
