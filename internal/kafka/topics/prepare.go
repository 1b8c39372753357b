package topics

import (
	"context"
	"fmt"
	"slices"
	"strconv"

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
