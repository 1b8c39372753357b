package streams

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/streams/internal/acl"
)

const (
	endsEvery  = time.Second
	usageEvery = 5 * time.Second
)

// watchEnds keeps the tasks' lag true, and shows them which inputs to wait for. Their
// fetches cannot, as a partition that has much waiting is paused, and a fetch may hang.
func (in *instance) watchEnds() {
	in.every(endsEvery, func() {
		var feeds []*feed
		for _, d := range in.health.share().all() {
			feeds = append(feeds, d.feeds()...)
		}
		if len(feeds) > 0 {
			_ = in.askEnds(in.alive, feeds) // the audit reports a broker that is away
		}
	})
}

// askEnds returns an error unless it has learned the ends of all.
func (in *instance) askEnds(ctx context.Context, feeds []*feed) (err error) {
	const latest, readCommitted = -1, 1
	ctx, cancel := context.WithTimeout(ctx, auditEvery)
	defer cancel()
	asked := map[topicPartition]*feed{}
	partitions := map[string][]kmsg.ListOffsetsRequestTopicPartition{}
	for _, feed := range feeds {
		asked[feed.topicPartition] = feed
		p := kmsg.NewListOffsetsRequestTopicPartition()
		p.Partition, p.Timestamp = feed.partition, latest
		partitions[feed.topic] = append(partitions[feed.topic], p)
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = readCommitted
	for topic, list := range partitions {
		request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: topic, Partitions: list})
	}
	for _, shard := range in.client.RequestSharded(ctx, request) {
		response, ok := shard.Resp.(*kmsg.ListOffsetsResponse)
		if !ok || shard.Err != nil {
			err = cmp.Or(err, shard.Err)
			continue
		}
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				if refusal := kerr.ErrorForCode(p.ErrorCode); refusal != nil {
					err = cmp.Or(err, fmt.Errorf("cannot find the end of topic %q partition %d: %w", topic.Topic, p.Partition, acl.Denied(refusal, acl.Topic(topic.Topic, acl.Read))))
				} else if feed := asked[topicPartition{topic.Topic, p.Partition}]; feed != nil {
					feed.reaches(p.Offset)
				}
			}
		}
	}
	return err
}

// reaches notes that the partition's committed records go at least this far.
func (f *feed) reaches(end int64) {
	for known := f.end.Load(); known < end && !f.end.CompareAndSwap(known, end); {
		known = f.end.Load()
	}
}

func (in *instance) watchUsage() {
	in.every(usageEvery, func() {
		if usage, err := in.db.Usage(); err == nil { // a failed DB stops the instance by itself
			in.tally.measured(usage)
		}
	})
}

// every calls do now, and then at intervals for as long as the instance runs.
func (in *instance) every(interval time.Duration, do func()) {
	ticks := time.NewTicker(interval)
	defer ticks.Stop()
	for in.alive.Err() == nil {
		do()
		select {
		case <-ticks.C:
		case <-in.alive.Done():
		}
	}
}
