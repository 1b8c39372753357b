package admin

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// fetchBytes is what one fetch asks for. A broker sends the first batch whole, however large.
	fetchBytes = 64 << 10

	largestBatch = 64 << 20 // once unpacked
)

// fetch returns some records from an offset on, markers and aborted ones too, and
// the bytes that they took. Unlike a consumer, it never waits for more.
func (c *cluster) fetch(ctx context.Context, topic string, partition int32, offset int64) ([]*kgo.Record, int, error) {
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.FetchOffset, p.PartitionMaxBytes = partition, offset, fetchBytes
	t := kmsg.NewFetchRequestTopic()
	t.Topic, t.TopicID, t.Partitions = topic, c.topics[topic].ID, []kmsg.FetchRequestTopicPartition{p}
	request := kmsg.NewPtrFetchRequest()
	request.MaxBytes, request.Topics = fetchBytes, []kmsg.FetchRequestTopic{t}

	failed := func(err error) error {
		return fmt.Errorf("cannot read topic %q partition %d: %w", topic, partition, needs(err, "Read", "topic", topic))
	}
	leader := c.topics[topic].Partitions[partition].Leader
	if leader < 0 {
		return nil, 0, failed(kerr.LeaderNotAvailable)
	}
	response, err := request.RequestWith(ctx, c.kafka.Broker(int(leader)))
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return nil, 0, failed(err)
	}
	if len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		return nil, 0, nil
	}
	answer := &response.Topics[0].Partitions[0]
	size := len(answer.RecordBatches)
	bounded, _ := c.kafka.OptValue(kgo.WithDecompressor).(kgo.Decompressor)
	fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{
		KeepControlRecords: true, Offset: offset, IsolationLevel: kgo.ReadUncommitted(), Topic: topic, Partition: partition,
	}, answer, bounded, nil)
	if fetched.Err != nil {
		return nil, size, failed(fetched.Err)
	}
	return fetched.Records, size, nil
}
