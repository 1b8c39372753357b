package kafka

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/kafka/acl"
)

// Ends tells found where the committed records of some partitions end, and returns an error
// unless it has told of all. Unlike kadm, it needs no leader of a topic's other partitions.
func Ends(ctx context.Context, client *kgo.Client, partitions map[string][]int32, found func(topic string, partition int32, end int64)) error {
	const readCommitted = 1
	return listEnds(ctx, client, readCommitted, partitions, found)
}

// HighWatermarks is Ends with the records of open transactions, and those behind them.
func HighWatermarks(ctx context.Context, client *kgo.Client, partitions map[string][]int32, found func(topic string, partition int32, end int64)) error {
	const readUncommitted = 0
	return listEnds(ctx, client, readUncommitted, partitions, found)
}

func listEnds(ctx context.Context, client *kgo.Client, isolation int8, partitions map[string][]int32, found func(string, int32, int64)) (err error) {
	const latest = -1
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = isolation
	for topic, numbers := range partitions {
		asked := kmsg.ListOffsetsRequestTopic{Topic: topic}
		for _, number := range numbers {
			p := kmsg.NewListOffsetsRequestTopicPartition()
			p.Partition, p.Timestamp = number, latest
			asked.Partitions = append(asked.Partitions, p)
		}
		request.Topics = append(request.Topics, asked)
	}
	for _, shard := range client.RequestSharded(ctx, request) {
		response, ok := shard.Resp.(*kmsg.ListOffsetsResponse)
		if !ok || shard.Err != nil {
			err = cmp.Or(err, shard.Err)
			continue
		}
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				if refusal := acl.Denied(kerr.ErrorForCode(p.ErrorCode), acl.Topic(topic.Topic, acl.Read)); refusal != nil {
					err = cmp.Or(err, fmt.Errorf("cannot find the end of topic %q partition %d: %w", topic.Topic, p.Partition, refusal))
				} else {
					found(topic.Topic, p.Partition, p.Offset)
				}
			}
		}
	}
	return err
}
