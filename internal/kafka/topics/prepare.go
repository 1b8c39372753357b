package topics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirstreams/weir/internal/kafka/acl"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/task"
)

// Prepare makes the cluster ready for the app. Whatever it refuses, it refuses
// before it has changed anything. After a transient error it can be called again.
func Prepare(ctx context.Context, o Options) (*Keeper, error) {
	v, err := newInventory(o)
	if err != nil {
		return nil, err
	}
	// These entries are written outside transactions, and need not wait for any.
	reader := &meta.Reader{Topic: meta.Topic(o.AppID), Client: o.Client, Options: append(slices.Clip(o.ClientOptions), kgo.FetchIsolationLevel(kgo.ReadUncommitted()))}
	manifest := &manifestStore{inventory: v, reader: reader, gaps: &gapLog{options: &v.Options}}
	k := &Keeper{inventory: v, manifest: manifest, repairer: &repairer{inventory: v, manifest: manifest, gaps: manifest.gaps}}
	claims := claimer{v, manifest}

	if err := v.checkRights(ctx); err != nil {
		return nil, err
	}
	if manifest.current, err = manifest.read(ctx); err != nil {
		return nil, err
	}
	found, err := v.describe(ctx, v.all(), func(topic string) bool { return v.roles[topic] == input || manifest.has(topic) })
	if err != nil {
		return nil, err
	}
	if err := manifest.checkIdentities(found, false); err != nil {
		return nil, err
	}
	if err := o.Plan.CheckUpgrade(manifest.current.Definitions, manifest.current.Inputs); err != nil {
		return nil, err
	}
	if _, err := claims.checkOwners(ctx, claims.unclaimed(found)); err != nil {
		return nil, err
	}
	if o.RequireWatermarks != nil && manifest.current.Revision > 0 { // no instance runs before the first revision
		if err := o.RequireWatermarks(ctx, manifest.current.Watermarks); err != nil {
			return nil, err
		}
	}
	if err := k.provide(ctx, found); err != nil {
		return nil, err
	}
	if found, err = k.learn(ctx); err != nil {
		return nil, err
	}
	if err := k.repairer.repair(ctx); err != nil {
		return nil, err
	}
	if err := claims.claim(ctx, claims.unclaimed(found)); err != nil {
		return nil, err
	}
	if err := manifest.write(ctx, found); err != nil {
		return nil, err
	}
	manifest.logLeftovers()
	return k, nil
}

// learn fills in the keeper's fields, now that every topic exists, and warns of
// settings that are the user's to choose but may cost them data.
func (k *Keeper) learn(ctx context.Context) (found map[string]kafka.Topic, err error) {
	if found, err = k.inventory.describe(ctx, k.inventory.all(), func(string) bool { return true }); err != nil {
		return nil, err
	}
	k.IDs, k.Limits = map[string][16]byte{}, map[string]int{}
	for topic := range k.inventory.roles {
		k.Cluster, k.IDs[topic] = found[topic].Cluster, found[topic].ID
		if found[topic].Partitions != k.Partitions[topic] {
			return nil, retry.Later(fmt.Errorf("topic %q does not have its %d partitions yet", topic, k.Partitions[topic]))
		}
	}
	settings, err := k.inventory.configs(ctx, k.inventory.written...)
	if err != nil {
		return nil, err
	}
	k.Rules = map[string]task.TopicRules{}
	var weak []string
	for _, topic := range k.inventory.written {
		k.Limits[topic], k.Rules[topic] = settings[topic].MaxBatchBytes(), rulesIn(settings[topic])
		if inSync, _ := strconv.Atoi(settings[topic]["min.insync.replicas"]); min(inSync, found[topic].Replicas) < 2 ||
			settings[topic]["unclean.leader.election.enable"] == "true" {
			weak = append(weak, topic)
		}
		switch r, policy := k.inventory.roles[topic], settings[topic][kafka.CleanupPolicy]; {
		case slices.Contains(k.inventory.lastingOutputs(), topic) && policy != "compact":
			k.inventory.Log.Warn("a table's output is not just compacted; the app will stop once retention deletes its rows", "topic", topic, "policy", policy)
		case r == streamOutput && settings[topic].Compacts():
			k.inventory.Log.Warn("a stream's output is compacted, so it will keep only the last record of each key", "topic", topic, "policy", policy)
		}
	}
	if len(weak) > 0 {
		k.inventory.Log.Warn("losing one broker can lose committed records; use 3 replicas, min.insync.replicas=2 and no unclean leader election", "topics", weak)
	}
	return found, nil
}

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
