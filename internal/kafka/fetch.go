package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// fetchBytes is what a Fetch asks for. A broker sends the first batch whole, however large.
const fetchBytes = 64 << 10

// A Fetch is one fetch from a partition's leader. Unlike a consumer, it never waits for
// records to come, and shows when there are none.
type Fetch struct {
	Topic     kadm.TopicDetail
	Partition int32
	From      int64
	Committed bool // leave out what is aborted, and stop at what is open
}

// A Fetched is what a [Fetch] has brought.
type Fetched struct {
	Records []*kgo.Record // markers too
	Next    int64         // past what was fetched, even if it was all aborted
	Bytes   int
}

// Do makes the fetch.
func (g Fetch) Do(ctx context.Context, client *kgo.Client) (Fetched, error) {
	detail, ok := g.Topic.Partitions[g.Partition]
	if !ok || detail.Leader < 0 {
		return Fetched{}, kerr.LeaderNotAvailable
	}
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.FetchOffset, p.PartitionMaxBytes = g.Partition, g.From, fetchBytes
	request, isolation := kmsg.NewPtrFetchRequest(), kgo.ReadUncommitted()
	request.Topics = []kmsg.FetchRequestTopic{{Topic: g.Topic.Topic, TopicID: g.Topic.ID, Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	if g.Committed {
		request.IsolationLevel, isolation = 1, kgo.ReadCommitted()
	}
	response, err := fetchWithinQuota(ctx, client.Broker(int(detail.Leader)), request)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return Fetched{}, err
	}
	if len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		return Fetched{}, fmt.Errorf("the broker left topic %q partition %d out of its answer", g.Topic.Topic, g.Partition)
	}
	answer := &response.Topics[0].Partitions[0]
	size := len(answer.RecordBatches)
	bounded, _ := client.OptValue(kgo.WithDecompressor).(kgo.Decompressor)
	fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{
		KeepControlRecords: true, IsolationLevel: isolation, Topic: g.Topic.Topic, Partition: g.Partition, Offset: g.From,
	}, answer, bounded, nil)
	return Fetched{Records: fetched.Records, Next: next, Bytes: size}, fetched.Err
}

// fetchWithinQuota asks again when a broker withholds its answer from a client that is over its quota.
func fetchWithinQuota(ctx context.Context, leader *kgo.Broker, request *kmsg.FetchRequest) (*kmsg.FetchResponse, error) {
	for {
		response, err := request.RequestWith(ctx, leader)
		if err != nil || len(response.Topics) > 0 || response.ThrottleMillis <= 0 {
			return response, err
		}
		select {
		case <-time.After(time.Duration(response.ThrottleMillis) * time.Millisecond):
		case <-ctx.Done():
			return nil, fmt.Errorf("the client is over its quota for fetches: %w", ctx.Err())
		}
	}
}
