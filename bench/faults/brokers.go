package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

func (k kind) killsBroker() bool {
	return k == killLeader || k == killGroupCoordinator || k == killTransactionCoordinator
}

// killBroker does not wait for the node to come back, so the next faults land
// while it recovers.
func (t *trial) killBroker(ctx context.Context, f fault, held *catch) (string, error) {
	var node int32
	err := await(ctx, "the node to kill is known", func(ctx context.Context) (_ bool, err error) {
		node, err = t.findNode(ctx, f, held)
		return node >= 0, err
	})
	if err == nil {
		err = t.cluster.kill(int(node))
	}
	held.release()
	if err == nil && f.long {
		err = t.awaitProgress(ctx)
	}
	return fmt.Sprint("node ", node), errors.Join(err, t.cluster.revive())
}

func (t *trial) findNode(ctx context.Context, f fault, held *catch) (int32, error) {
	admin := t.cluster.admin
	switch f.kind {
	case killGroupCoordinator:
		found := admin.FindGroupCoordinators(ctx, t.appID())[t.appID()]
		return found.NodeID, found.Err
	case killTransactionCoordinator:
		found := admin.FindTxnCoordinators(ctx, held.transactionalID)[held.transactionalID]
		return found.NodeID, found.Err
	}
	topic := t.input.job.Inputs()[0]
	topics, err := admin.ListTopics(ctx, topic)
	return topics[topic].Partitions[int32(f.choice%partitions)].Leader, errors.Join(err, topics.Error())
}

// eagerCleaning makes a compacted topic's cleaner run within a second.
var eagerCleaning = []kadm.AlterConfig{
	{Name: "segment.ms", Value: new("100")},
	{Name: "min.cleanable.dirty.ratio", Value: new("0")},
}

// compact switches compaction on for the repartition topics, as often as the app
// switches it off, until a cleaner has been through one. It also hurries the
// cleaners of the other internal topics, so that later restores read compacted logs.
func (t *trial) compact(ctx context.Context) (string, error) {
	var internal []string
	err := await(ctx, "the app's topics are set to be cleaned", func(ctx context.Context) (bool, error) {
		topics, err := t.cluster.admin.ListTopics(ctx)
		if err != nil {
			return false, err
		}
		internal = slices.DeleteFunc(topics.Names(), func(topic string) bool { return !strings.HasPrefix(topic, t.appID()+"-") })
		return len(internal) > 0, t.alter(ctx, kadm.SetConfig, eagerCleaning, internal)
	})
	if err != nil {
		return "", err
	}

	repartitions := slices.DeleteFunc(slices.Clone(internal), func(topic string) bool { return !strings.HasSuffix(topic, "-repartition") })
	isRepartition := func(topic string) bool { return slices.Contains(repartitions, topic) }
	switchOn := []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact")}, {Name: "delete.retention.ms", Value: new("100")}}
	before := t.cluster.cleaned(isRepartition)
	var switched time.Time
	err = await(ctx, "a cleaner has been through a repartition topic", func(ctx context.Context) (bool, error) {
		for line := range t.cluster.cleaned(isRepartition) {
			if !before[line] {
				return true, nil
			}
		}
		if time.Since(switched) < time.Second {
			return false, nil
		}
		switched = time.Now()
		return false, t.alter(ctx, kadm.SetConfig, switchOn, repartitions)
	})
	if err != nil {
		return "", err
	}

	// Ten segments a second would slow the brokers down. The policy is the app's to repair.
	return fmt.Sprint(len(repartitions), " topics"), await(ctx, "the segments have their usual size", func(ctx context.Context) (bool, error) {
		return true, t.alter(ctx, kadm.DeleteConfig, eagerCleaning, internal)
	})
}

func (t *trial) alter(ctx context.Context, op kadm.IncrementalOp, configs []kadm.AlterConfig, topics []string) error {
	configs = slices.Clone(configs)
	for i := range configs {
		configs[i].Op = op
	}
	responses, err := t.cluster.admin.AlterTopicConfigs(ctx, configs, topics...)
	for _, response := range responses {
		err = errors.Join(err, response.Err)
	}
	return err
}
