package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/kafka/retry"
)

// fetchBytes is what a Fetch asks for. A broker sends the first batch whole, however large.
const fetchBytes = 64 << 10

// A Fetch is one fetch from a partition's leader. Unlike a consumer, it never waits for
// records to come, and shows when there are none.
type Fetch struct {
	Topic     Topic
	Partition int32
	From      int64
	Committed bool // leave out what is aborted, and stop at what is open
}

// Fetched is what a [Fetch] has brought.
type Fetched struct {
	Records []*kgo.Record // markers too
	Next    int64         // past what was fetched, even if it was all aborted
	Bytes   int
}

// Do makes the fetch.
func (f Fetch) Do(ctx context.Context, client *kgo.Client) (Fetched, error) {
	leader, ok := f.Topic.leaders[f.Partition]
	if !ok || leader < 0 {
		return Fetched{}, kerr.LeaderNotAvailable
	}
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.FetchOffset, p.PartitionMaxBytes = f.Partition, f.From, fetchBytes
	request, isolation := kmsg.NewPtrFetchRequest(), kgo.ReadUncommitted()
	request.Topics = []kmsg.FetchRequestTopic{{Topic: f.Topic.Name, TopicID: f.Topic.ID, Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	if f.Committed {
		request.IsolationLevel, isolation = 1, kgo.ReadCommitted()
	}
	response, err := fetchWithinQuota(ctx, client.Broker(int(leader)), request)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return Fetched{}, err
	}
	if len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		return Fetched{}, fmt.Errorf("the broker left topic %q partition %d out of its answer", f.Topic.Name, f.Partition)
	}
	answer := &response.Topics[0].Partitions[0]
	size := len(answer.RecordBatches)
	bounded, _ := client.OptValue(kgo.WithDecompressor).(kgo.Decompressor)
	processed, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{
		KeepControlRecords: true, IsolationLevel: isolation, Topic: f.Topic.Name, Partition: f.Partition, Offset: f.From,
	}, answer, bounded, nil)
	return Fetched{Records: processed.Records, Next: next, Bytes: size}, processed.Err
}

// fetchWithinQuota asks again when a broker withholds its answer from a client that is over its quota.
func fetchWithinQuota(ctx context.Context, leader *kgo.Broker, request *kmsg.FetchRequest) (*kmsg.FetchResponse, error) {
	for {
		response, err := request.RequestWith(ctx, leader)
		if err != nil || len(response.Topics) > 0 || response.ThrottleMillis <= 0 {
			return response, err
		}
		if err := retry.Sleep(ctx, time.Duration(response.ThrottleMillis)*time.Millisecond); err != nil {
			return nil, fmt.Errorf("the client is over its quota for fetches: %w", err)
		}
	}
}

// Pending reports whether a Reader of committed records may now get any from a position
// on. Offsets cannot tell, as those before the end may be aborted or compacted away, and
// a Reader does not show a fetch that brought nothing. Even with an error, it returns the
// offset before which there is none.
func Pending(ctx context.Context, client *kgo.Client, topic string, partition int32, position int64) (next int64, pending bool, err error) {
	described, err := DescribeTopic(ctx, client, topic)
	if err != nil {
		return position, false, err
	}
	// A new leader refuses this question until it has caught up, while it answers a fetch with nothing.
	ends, err := ListPartitionOffsets(ctx, client, LastStable, map[string][]int32{topic: {partition}})
	if err != nil {
		return position, false, err
	}
	for position < ends[topic][partition] {
		fetched, err := Fetch{Topic: described, Partition: partition, From: position, Committed: true}.Do(ctx, client)
		// An empty answer proves nothing: tiered storage gives one when it is slow.
		if err != nil || len(fetched.Records) > 0 || fetched.Next <= position {
			return position, err == nil, err
		}
		position = fetched.Next
	}
	return position, false, nil
}
