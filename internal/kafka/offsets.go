package kafka

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/retry"
)

// Offsets holds an offset by topic and partition.
type Offsets map[string]map[int32]int64

// Set adds or replaces an offset.
func (o Offsets) Set(topic string, partition int32, offset int64) {
	if o[topic] == nil {
		o[topic] = map[int32]int64{}
	}
	o[topic][partition] = offset
}

// A Bound is an offset that every partition has.
type Bound int

// The bounds, in the order in which they lie.
const (
	LogStart      Bound = iota
	LastStable          // where the first open transaction begins, and readers of committed records must wait
	HighWatermark       // past all records, those of open transactions too
)

// ListOffsets returns a bound of every partition of some topics, or else an error.
func ListOffsets(ctx context.Context, client *kgo.Client, bound Bound, topics ...string) (Offsets, error) {
	described, err := DescribeTopics(ctx, client, topics...)
	partitions := map[string][]int32{}
	for _, topic := range topics {
		err, partitions[topic] = cmp.Or(err, described[topic].Err), slices.Collect(maps.Keys(described[topic].leaders))
	}
	if err != nil {
		return nil, err
	}
	return ListPartitionOffsets(ctx, client, bound, partitions)
}

// ListExtent returns the LogStart of a topic's partitions, and then a bound at their end.
func ListExtent(ctx context.Context, client *kgo.Client, topic string, end Bound) (starts, ends map[int32]int64, err error) {
	first, err := ListOffsets(ctx, client, LogStart, topic)
	if err != nil {
		return nil, nil, err
	}
	last, err := ListPartitionOffsets(ctx, client, end, map[string][]int32{topic: slices.Collect(maps.Keys(first[topic]))})
	return first[topic], last[topic], err
}

// ListPartitionOffsets returns a bound of some partitions, and needs no leader of any other.
// It has an error unless it has found all, and even then returns those that it has.
func ListPartitionOffsets(ctx context.Context, client *kgo.Client, bound Bound, partitions map[string][]int32) (found Offsets, err error) {
	const latest, earliest, readCommitted = -1, -2, 1
	request, at := kmsg.NewPtrListOffsetsRequest(), int64(latest)
	switch bound {
	case LogStart:
		at = earliest
	case LastStable:
		request.IsolationLevel = readCommitted
	}
	for topic, numbers := range partitions {
		asked := kmsg.ListOffsetsRequestTopic{Topic: topic}
		for _, number := range numbers {
			p := kmsg.NewListOffsetsRequestTopicPartition()
			p.Partition, p.Timestamp = number, at
			asked.Partitions = append(asked.Partitions, p)
		}
		request.Topics = append(request.Topics, asked)
	}

	found = Offsets{}
	failure := func(topic string, partition int32, cause error) error {
		return fmt.Errorf("cannot list the offsets of topic %q partition %d: %w", topic, partition, acl.Denied(cause, acl.Topic(topic, acl.Read)))
	}
	var unanswered error
	for _, shard := range client.RequestSharded(ctx, request) {
		response, ok := shard.Resp.(*kmsg.ListOffsetsResponse)
		if !ok || shard.Err != nil {
			unanswered = cmp.Or(unanswered, shard.Err)
			continue
		}
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				if p.ErrorCode != 0 {
					err = cmp.Or(err, failure(topic.Topic, p.Partition, kerr.ErrorForCode(p.ErrorCode)))
				} else {
					found.Set(topic.Topic, p.Partition, p.Offset)
				}
			}
		}
	}
	for topic, numbers := range partitions {
		for _, number := range numbers {
			if _, ok := found[topic][number]; !ok && err == nil {
				err = failure(topic, number, cmp.Or(unanswered, errUnanswered))
			}
		}
	}
	return found, retry.Kafka(err)
}
