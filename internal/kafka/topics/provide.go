package topics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/retry"
)

// provide sees to it that the topics that the app writes exist.
func (k *Keeper) provide(ctx context.Context, found map[string]kafka.Topic) (err error) {
	existing := map[string]int32{k.manifest.reader.Topic: 1}
	for topic, d := range found {
		existing[topic] = d.Partitions
	}
	if k.Partitions, err = k.inventory.Plan.Partitions(existing); err != nil {
		return err
	}
	missing := slices.DeleteFunc(slices.Clone(k.inventory.written), func(topic string) bool { return found[topic].Partitions > 0 })
	outputs := slices.DeleteFunc(slices.Clone(missing), func(topic string) bool { return k.inventory.roles[topic].internal() })
	switch {
	case len(missing) == 0:
		return nil
	case k.inventory.HandsOff:
		wrong, err := k.repairer.inspect(ctx, slices.DeleteFunc(k.inventory.named(role.internal), func(topic string) bool { return slices.Contains(missing, topic) }))
		return cmp.Or(err, k.inventory.handsOffError(k.Partitions, missing, unsafeOf(wrong)))
	case len(outputs) > 0 && !k.inventory.CreateOutputs:
		return fmt.Errorf("the outputs %q do not exist, and the app is set not to create outputs. Run:%s", outputs, k.inventory.commands(k.Partitions, outputs, nil))
	}
	return k.create(ctx, missing)
}

func (k *Keeper) create(ctx context.Context, topics []string) error {
	var specs []kafka.TopicSpec
	for _, topic := range topics {
		spec, overruled := k.inventory.roles[topic].spec(k.inventory.Defaults)
		if len(overruled) > 0 {
			k.inventory.Log.Warn("overruled topic defaults that are unsafe for it", "topic", topic, "with", overruled.String())
		}
		spec.Name, spec.Partitions, spec.ReplicationFactor = topic, k.Partitions[topic], k.inventory.ReplicationFactor
		specs = append(specs, spec)
	}
	failures := kafka.CreateTopics(ctx, k.inventory.Client, k.inventory.Log, specs...)
	if len(failures) == 0 {
		return nil
	}

	failed := slices.Sorted(maps.Keys(failures))
	err := fmt.Errorf("cannot create topic %q: %w", failed[0], failures[failed[0]]) // the others would say the same
	switch {
	case acl.Refused(err):
		var missing []acl.Rule
		for _, topic := range failed {
			if acl.Refused(failures[topic]) {
				missing = append(missing, acl.Topic(topic, acl.Create))
			}
		}
		err = fmt.Errorf("cannot create the app's topics: %w", acl.Denied(err, missing...))
	case errors.Is(err, kerr.InvalidReplicationFactor):
		return fmt.Errorf("%w; lower Config.ReplicationFactor", err)
	case errors.Is(err, kerr.InvalidConfig):
		return fmt.Errorf("%w; correct Config.TopicConfig", err)
	case errors.Is(err, kerr.PolicyViolation):
		err = fmt.Errorf("%w; set Config.TopicConfig and Config.ReplicationFactor to what the cluster's policy asks for", err)
		return fmt.Errorf("%w, or have an administrator run:%s", err, k.inventory.commands(k.Partitions, failed, nil))
	}
	return retry.Kafka(fmt.Errorf("%w; have an administrator run:%s", err, k.inventory.commands(k.Partitions, failed, nil)))
}
