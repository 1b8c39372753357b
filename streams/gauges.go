package streams

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	endsEvery  = time.Second
	usageEvery = 5 * time.Second
)

// watchEnds keeps the tasks' lag true. Their fetches cannot, as a partition that
// has much waiting is paused: the lag would stand still just when it grows.
func (in *instance) watchEnds() {
	in.every(endsEvery, func() {
		ctx, cancel := context.WithTimeout(in.alive, auditEvery)
		defer cancel()
		in.askEnds(ctx)
	})
}

// askEnds leaves it to the audit to report a broker that is away.
func (in *instance) askEnds(ctx context.Context) {
	const latest, readCommitted = -1, 1
	feeds := map[topicPartition]*feed{}
	partitions := map[string][]kmsg.ListOffsetsRequestTopicPartition{}
	for _, d := range in.health.share().all() {
		for _, feed := range d.feeds() {
			feeds[feed.topicPartition] = feed
			p := kmsg.NewListOffsetsRequestTopicPartition()
			p.Partition, p.Timestamp = feed.partition, latest
			partitions[feed.topic] = append(partitions[feed.topic], p)
		}
	}
	if len(feeds) == 0 {
		return
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = readCommitted
	for topic, list := range partitions {
		request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: topic, Partitions: list})
	}
	for _, shard := range in.client.RequestSharded(ctx, request) {
		response, ok := shard.Resp.(*kmsg.ListOffsetsResponse)
		if !ok || shard.Err != nil {
			continue
		}
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				if feed := feeds[topicPartition{topic.Topic, p.Partition}]; feed != nil && p.ErrorCode == 0 {
					feed.reaches(p.Offset)
				}
			}
		}
	}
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
