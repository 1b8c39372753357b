package topics

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/task"
)

// Prepare makes the cluster ready for the app. Whatever it refuses, it refuses
// before it has changed anything. After a transient error it can be called again.
func Prepare(ctx context.Context, o Options) (*Keeper, error) {
	k, err := newKeeper(o)
	if err != nil {
		return nil, err
	}
	if err := k.checkRights(ctx); err != nil {
		return nil, err
	}
	if k.manifest, err = k.readManifest(ctx); err != nil {
		return nil, err
	}
	found, err := k.describe(ctx, k.all(), func(topic string) bool { return k.roles[topic] == input || k.inManifest(topic) })
	if err != nil {
		return nil, err
	}
	if err := k.checkIdentities(found, false); err != nil {
		return nil, err
	}
	if err := o.Plan.CheckUpgrade(k.manifest.Definitions, k.manifest.Inputs); err != nil {
		return nil, err
	}
	if _, err := k.checkOwners(ctx, k.unclaimed(found)); err != nil {
		return nil, err
	}
	if o.RequireWatermarks != nil && k.manifest.Revision > 0 { // no instance runs before the first revision
		if err := o.RequireWatermarks(ctx, k.manifest.Watermarks); err != nil {
			return nil, err
		}
	}
	if err := k.provide(ctx, found); err != nil {
		return nil, err
	}
	if found, err = k.learn(ctx); err != nil {
		return nil, err
	}
	if err := k.repair(ctx); err != nil {
		return nil, err
	}
	if err := k.claim(ctx, k.unclaimed(found)); err != nil {
		return nil, err
	}
	if err := k.writeManifest(ctx, found); err != nil {
		return nil, err
	}
	k.logLeftovers()
	return k, nil
}

// learn fills in the keeper's fields, now that every topic exists, and warns of
// settings that are the user's to choose but may cost them data.
func (k *Keeper) learn(ctx context.Context) (found map[string]kafka.Topic, err error) {
	if found, err = k.describe(ctx, k.all(), func(string) bool { return true }); err != nil {
		return nil, err
	}
	k.IDs, k.Limits = map[string][16]byte{}, map[string]int{}
	for topic := range k.roles {
		k.Cluster, k.IDs[topic] = found[topic].Cluster, found[topic].ID
		if found[topic].Partitions != k.Partitions[topic] {
			return nil, retry.Later(fmt.Errorf("topic %q does not have its %d partitions yet", topic, k.Partitions[topic]))
		}
	}
	settings, err := k.configs(ctx, k.written...)
	if err != nil {
		return nil, err
	}
	k.Rules = map[string]task.TopicRules{}
	var weak []string
	for _, topic := range k.written {
		k.Limits[topic], k.Rules[topic] = settings[topic].MaxBatchBytes(), rulesIn(settings[topic])
		if inSync, _ := strconv.Atoi(settings[topic]["min.insync.replicas"]); min(inSync, found[topic].Replicas) < 2 ||
			settings[topic]["unclean.leader.election.enable"] == "true" {
			weak = append(weak, topic)
		}
		switch r, policy := k.roles[topic], settings[topic][kafka.CleanupPolicy]; {
		case slices.Contains(k.lastingOutputs(), topic) && policy != "compact":
			k.options.Log.Warn("a table's output is not just compacted; the app will stop once retention deletes its rows", "topic", topic, "policy", policy)
		case r == streamOutput && settings[topic].Compacts():
			k.options.Log.Warn("a stream's output is compacted, so it will keep only the last record of each key", "topic", topic, "policy", policy)
		}
	}
	if len(weak) > 0 {
		k.options.Log.Warn("losing one broker can lose committed records; use 3 replicas, min.insync.replicas=2 and no unclean leader election", "topics", weak)
	}
	return found, nil
}
