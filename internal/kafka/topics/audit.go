package topics

import (
	"context"
	"fmt"

	"github.com/weirstreams/weir/internal/kafka"
)

// Audit checks that no topic has been replaced or has lost what it must hold, and
// repairs the settings of the internal ones. It is safe for concurrent use.
func (k *Keeper) Audit(ctx context.Context) error {
	found, err := k.describe(ctx, k.all(), k.inManifest)
	if err != nil {
		return err
	}
	if err := k.checkIdentities(found, true); err != nil {
		return err
	}
	if err := k.repair(ctx); err != nil {
		return err
	}
	return k.checkStarts(ctx)
}

// checkStarts finds records that were deleted. Compaction leaves the start of a log where it is.
func (k *Keeper) checkStarts(ctx context.Context) error {
	topics := append(k.named(func(r role) bool { return r >= changelog }), k.lastingOutputs()...)
	starts, err := kafka.ListOffsets(ctx, k.options.Client, kafka.LogStart, topics...)
	if err != nil {
		return err
	}
	for _, topic := range topics {
		for partition, start := range starts[topic] {
			first := k.manifest.Topics[topic].Firsts[partition]
			switch r := k.roles[topic]; {
			case start <= first:
			case r.table():
				return fmt.Errorf("%w: output topic %q partition %d now starts at offset %d, so rows that the app wrote were deleted, by retention or by hand\n%s. "+
					"Or, if the topic is meant to expire, write it with ktable.ToStream and kstream.To",
					kafka.ErrDataLoss, topic, partition, start, startOver)
			default:
				return fmt.Errorf("%w: the first %d records of %s %q partition %d were deleted, by retention or by hand\n%s",
					kafka.ErrDataLoss, start, r, topic, partition, startOver)
			}
		}
	}
	return nil
}

// lastingOutputs lists the outputs that must hold every row of a table.
func (k *Keeper) lastingOutputs() (topics []string) {
	for _, sub := range k.options.Plan.Subs {
		for _, out := range sub.Outputs {
			if out.Table && !out.Windowed {
				topics = append(topics, out.Topic)
			}
		}
	}
	return topics
}

// firstOffsets returns where the app's rows begin in an output, by partition. That
// is its end if the app has yet to write to it.
func (k *Keeper) firstOffsets(ctx context.Context, topic string) (map[int32]int64, error) {
	bound := kafka.HighWatermark
	if k.inManifest(topic) {
		bound = kafka.LogStart
	}
	listed, err := kafka.ListOffsets(ctx, k.options.Client, bound, topic)
	return listed[topic], err
}
