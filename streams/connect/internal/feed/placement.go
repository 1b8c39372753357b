package feed

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/task"
)

// A placement is what the records so far show of how keys are given their partitions.
type placement struct {
	partitions int32
	fitting    []task.Partitioner // those that would have put each key where it is
	keySchema  string             // the framing of the framed keys
}

// sampleKeys is how many of a partition's oldest keys are looked at. Added partitions move
// at least half of all keys, so the chance that none of these shows it is 2^-64.
const (
	sampleKeys    = 64
	sampleFetches = 16
)

// KeysMove reports whether a row may have records in more than one partition, so that offsets
// do not order them. That is so unless one of the usual partitioners explains where each key
// is, among the batches so far and the oldest records of all partitions, and all keys have one schema.
func (gen *Generation) KeysMove(ctx context.Context, batches []Batch) (bool, error) {
	if gen.topic.Partitions == 1 {
		return false, nil
	}
	f := gen.feed
	if f.placement.partitions != gen.topic.Partitions {
		p := placement{partitions: gen.topic.Partitions, fitting: []task.Partitioner{task.Murmur2, task.CRC32, task.FNV1a}}
		if err := p.sample(ctx, gen); err != nil {
			return false, err
		}
		f.placement = p
	}
	for _, b := range batches {
		f.placement.see(b.Records)
	}
	return len(f.placement.fitting) == 0, nil
}

// AtHome reports whether a record is where Kafka's default partitioner would now put it.
func (gen *Generation) AtHome(r *kgo.Record) bool {
	return task.Murmur2.Place(r.Key, gen.topic.Partitions) == r.Partition
}

func (p *placement) sample(ctx context.Context, gen *Generation) error {
	topic, err := gen.feed.describe(ctx, gen.admin)
	if err != nil {
		return err
	}
	starts, ends, err := kafka.ListExtent(ctx, gen.admin, topic.Name, kafka.HighWatermark)
	if err != nil {
		return err
	}
	for partition, from := range starts {
		keys := map[string]bool{}
		for tries := 0; tries < sampleFetches && from < ends[partition] && len(keys) < sampleKeys; tries++ {
			fetched, err := kafka.Fetch{Topic: topic, Partition: partition, From: from}.Do(ctx, gen.admin)
			if err != nil {
				return retry.Kafka(fmt.Errorf("cannot read topic %q partition %d: %w", topic.Name, partition, err))
			}
			records := slices.DeleteFunc(fetched.Records, func(r *kgo.Record) bool { return r.Attrs.IsControl() })
			p.see(records)
			for _, r := range records[:min(len(records), sampleKeys*sampleFetches)] {
				keys[string(r.Key)] = true
			}
			from = fetched.Next
		}
	}
	return nil
}

func (p *placement) see(records []*kgo.Record) {
	const framing = 5
	for _, r := range records {
		if r.Key == nil {
			continue
		}
		p.fitting = slices.DeleteFunc(p.fitting, func(by task.Partitioner) bool { return by.Place(r.Key, p.partitions) != r.Partition })
		switch {
		case len(r.Key) < framing || r.Key[0] != 0:
		case p.keySchema == "":
			p.keySchema = string(r.Key[:framing])
		case p.keySchema != string(r.Key[:framing]):
			p.fitting = nil
		}
	}
}
