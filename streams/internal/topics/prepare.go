package topics

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirstreams/weir/streams/internal/meta"
	"github.com/weirstreams/weir/streams/internal/retry"
)

// Prepare makes the cluster ready for the app. Whatever it refuses, it refuses
// before it has changed anything. After a transient error it can be called again.
func Prepare(ctx context.Context, o Options) (*Keeper, error) {
	k, err := newKeeper(o)
	if err != nil {
		return nil, err
	}
	if k.manifest, err = k.readManifest(ctx); err != nil {
		return nil, err
	}
	found, _, err := k.describe(ctx, func(topic string) bool { return k.roles[topic] == input || k.inManifest(topic) })
	if err != nil {
		return nil, err
	}
	if err := k.checkIdentities(found, false); err != nil {
		return nil, err
	}
	if err := o.Plan.CheckUpgrade(k.manifest.Definitions, k.manifest.Inputs); err != nil {
		return nil, err
	}
	if err := k.create(ctx, found); err != nil {
		return nil, err
	}
	if found, err = k.learn(ctx); err != nil {
		return nil, err
	}
	if err := k.repair(ctx); err != nil {
		return nil, err
	}
	return k, k.writeManifest(ctx, found)
}

func (k *Keeper) create(ctx context.Context, found map[string]description) (err error) {
	existing := map[string]int32{meta.Topic(k.options.AppID): 1}
	for topic, d := range found {
		existing[topic] = d.partitions
	}
	if k.Partitions, err = k.options.Plan.Partitions(existing); err != nil {
		return err
	}
	missing := slices.DeleteFunc(slices.Clone(k.written), func(topic string) bool { return found[topic].partitions > 0 })
	var errs []error
	for _, topic := range missing {
		if r := k.roles[topic]; !r.internal() && !k.options.CreateOutputs {
			errs = append(errs, fmt.Errorf("output topic %q does not exist, and the app is set not to create outputs. Run:\n  %s", topic, k.createCommand(topic)))
		}
	}
	for i := 0; i < len(missing) && len(errs) == 0; i++ {
		if err := k.createTopic(ctx, missing[i]); err != nil {
			return err
		}
	}
	return errors.Join(errs...)
}

func (k *Keeper) createTopic(ctx context.Context, topic string) error {
	settings, overruled := k.roles[topic].settings(k.options.Defaults)
	values := map[string]*string{}
	for name, value := range settings {
		values[name] = &value
	}
	response, err := k.admin.CreateTopic(ctx, k.Partitions[topic], k.options.ReplicationFactor, values, topic)
	switch {
	case errors.Is(err, kerr.TopicAlreadyExists): // by another instance, just now
		return nil
	case errors.Is(err, kerr.InvalidReplicationFactor):
		return fmt.Errorf("cannot create topic %q: %w %s; lower Config.ReplicationFactor", topic, err, response.ErrMessage)
	case errors.Is(err, kerr.InvalidConfig):
		return fmt.Errorf("cannot create topic %q: %w %s; correct Config.TopicConfig", topic, err, response.ErrMessage)
	case err != nil:
		return retry.Kafka(fmt.Errorf("cannot create topic %q: %w %s; have an administrator run:\n  %s", topic, err, response.ErrMessage, k.createCommand(topic)))
	}
	k.options.Log.Info("created a topic", "topic", topic, "partitions", k.Partitions[topic])
	if len(overruled) > 0 {
		k.options.Log.Warn("overruled topic defaults that would lose records", "topic", topic, "with", strings.Join(pairs(overruled), ","))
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

// learn fills in the keeper's fields, now that every topic exists, and warns of
// settings that are the user's to choose but may cost them data.
func (k *Keeper) learn(ctx context.Context) (found map[string]description, err error) {
	if found, k.Cluster, err = k.describe(ctx, func(string) bool { return true }); err != nil {
		return nil, err
	}
	k.IDs, k.Limits = map[string][16]byte{}, map[string]int{}
	for topic := range k.roles {
		if k.IDs[topic] = found[topic].id; found[topic].partitions != k.Partitions[topic] {
			return nil, retry.Later(fmt.Errorf("topic %q does not have its %d partitions yet", topic, k.Partitions[topic]))
		}
	}
	settings, err := k.settingsOf(ctx, k.written)
	if err != nil {
		return nil, err
	}
	var weak []string
	for _, topic := range k.written {
		if k.Limits[topic], err = strconv.Atoi(settings[topic][maxMessageBytes]); err != nil {
			k.Limits[topic] = 1 << 20 // a broker that does not say has Kafka's default, or near it
		}
		if inSync, _ := strconv.Atoi(settings[topic]["min.insync.replicas"]); min(inSync, found[topic].replicas) < 2 ||
			settings[topic]["unclean.leader.election.enable"] == "true" {
			weak = append(weak, topic)
		}
		switch r, policy := k.roles[topic], settings[topic][cleanupPolicy]; {
		case (r == tableOutput || r == tableLoop) && policy != "compact":
			k.options.Log.Warn("a table's output is not just compacted, so retention will delete rows that still hold", "topic", topic, "policy", policy)
		case r == streamOutput && strings.Contains(policy, "compact"):
			k.options.Log.Warn("a stream's output is compacted, so it will keep only the last record of each key", "topic", topic, "policy", policy)
		}
	}
	if len(weak) > 0 {
		k.options.Log.Warn("losing one broker can lose committed records; use 3 replicas, min.insync.replicas=2 and no unclean leader election", "topics", weak)
	}
	return found, nil
}

func (k *Keeper) writeManifest(ctx context.Context, found map[string]description) error {
	inputs := slices.Concat(k.manifest.Inputs, k.options.Plan.InputTopics())
	slices.Sort(inputs)
	next := &meta.Manifest{Definitions: k.options.Plan.Definitions, Inputs: slices.Compact(inputs), Topics: map[string]meta.TopicRecord{}}
	maps.Copy(next.Topics, k.manifest.Topics)
	for topic, d := range found {
		next.Topics[topic] = d.record()
	}
	if !reflect.DeepEqual(next, k.manifest) {
		topic := meta.Topic(k.options.AppID)
		if err := k.options.Client.ProduceSync(ctx, next.Record(topic)).FirstErr(); err != nil {
			return retry.Kafka(fmt.Errorf("cannot write the manifest to topic %q: %w", topic, err))
		}
	}
	k.manifest = next
	return nil
}
