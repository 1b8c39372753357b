package topics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/streams/internal/acl"
	"github.com/weirstreams/weir/streams/internal/retry"
)

// provide sees to it that the topics that the app writes exist.
func (k *Keeper) provide(ctx context.Context, found map[string]description) (err error) {
	existing := map[string]int32{k.meta.Topic: 1}
	for topic, d := range found {
		existing[topic] = d.partitions
	}
	if k.Partitions, err = k.options.Plan.Partitions(existing); err != nil {
		return err
	}
	missing := slices.DeleteFunc(slices.Clone(k.written), func(topic string) bool { return found[topic].partitions > 0 })
	outputs := slices.DeleteFunc(slices.Clone(missing), func(topic string) bool { return k.roles[topic].internal() })
	switch {
	case len(missing) == 0:
		return nil
	case k.options.HandsOff:
		wrong, err := k.inspect(ctx, slices.DeleteFunc(k.named(role.internal), func(topic string) bool { return slices.Contains(missing, topic) }))
		return cmp.Or(err, k.handsOffError(missing, wrong))
	case len(outputs) > 0 && !k.options.CreateOutputs:
		return fmt.Errorf("the outputs %q do not exist, and the app is set not to create outputs. Run:%s", outputs, k.commands(outputs, nil))
	}
	return k.create(ctx, missing)
}

func (k *Keeper) create(ctx context.Context, topics []string) error {
	request := kmsg.NewPtrCreateTopicsRequest()
	for _, topic := range topics {
		request.Topics = append(request.Topics, k.creation(topic))
	}
	response, err := request.RequestWith(ctx, k.options.Client)
	if err != nil {
		return retry.Kafka(fmt.Errorf("cannot create the app's topics: %w", err))
	}
	var refused []string
	var missing []acl.Rule
	for _, answer := range response.Topics {
		if refusal := k.created(answer); refusal != nil {
			refused, err = append(refused, answer.Topic), cmp.Or(err, refusal) // the others would say the same
			if acl.Refused(refusal) {
				missing = append(missing, acl.Topic(answer.Topic, acl.Create))
			}
		}
	}
	switch {
	case err == nil:
		return nil
	case acl.Refused(err):
		err = fmt.Errorf("cannot create the app's topics: %w", acl.Denied(err, missing...))
	case errors.Is(err, kerr.InvalidReplicationFactor):
		return fmt.Errorf("%w; lower Config.ReplicationFactor", err)
	case errors.Is(err, kerr.InvalidConfig):
		return fmt.Errorf("%w; correct Config.TopicConfig", err)
	}
	return retry.Kafka(fmt.Errorf("%w; have an administrator run:%s", err, k.commands(refused, nil)))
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
	case err != nil:
		return fmt.Errorf("cannot create topic %q: %w", topic, err)
	}
	k.options.Log.Info("created a topic", "topic", topic, "partitions", k.Partitions[topic])
	if _, overruled := k.roles[topic].settings(k.options.Defaults); len(overruled) > 0 {
		k.options.Log.Warn("overruled topic defaults that are unsafe for it", "topic", topic, "with", list(overruled))
	}
	return nil
}
