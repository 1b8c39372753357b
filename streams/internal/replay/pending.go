package replay

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// glanceBytes is what one look asks for. A broker sends the first batch whole, however large.
const glanceBytes = 64 << 10

// Pending reports whether a consumer of committed records and markers would now get any
// from a position on. Offsets cannot tell, as those before the end may be aborted or
// compacted away, and a consumer does not show a fetch that brought nothing.
func Pending(ctx context.Context, client *kgo.Client, topic string, partition int32, position int64) (bool, error) {
	topics, err := kadm.NewClient(client).ListTopicsWithInternal(ctx, topic)
	if err = cmp.Or(err, topics[topic].Err); err != nil {
		return false, err
	}
	detail, ok := topics[topic].Partitions[partition]
	if !ok || detail.Leader < 0 {
		return false, kerr.LeaderNotAvailable
	}
	decompressor, _ := client.OptValue(kgo.WithDecompressor).(kgo.Decompressor)
	for {
		answer, err := glance(ctx, client.Broker(int(detail.Leader)), topics[topic], partition, position)
		if err != nil {
			return false, err
		}
		fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{
			KeepControlRecords: true, IsolationLevel: kgo.ReadCommitted(), Topic: topic, Partition: partition, Offset: position,
		}, answer, decompressor, nil)
		if fetched.Err != nil || len(fetched.Records) > 0 || next <= position {
			return len(fetched.Records) > 0, fetched.Err
		}
		position = next
	}
}

// glance fetches without waiting for records to come.
func glance(ctx context.Context, leader *kgo.Broker, topic kadm.TopicDetail, partition int32, position int64) (*kmsg.FetchResponseTopicPartition, error) {
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.FetchOffset, p.PartitionMaxBytes = partition, position, glanceBytes
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel = 1 // read_committed
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic.Topic, TopicID: topic.ID, Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	response, err := request.RequestWith(ctx, leader)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return nil, err
	}
	if len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		return nil, fmt.Errorf("the broker left topic %q partition %d out of its answer", topic.Topic, partition)
	}
	return &response.Topics[0].Partitions[0], nil
}
