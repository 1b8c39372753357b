package streams

import (
	"context"
	"time"

	"github.com/weirstreams/weir/internal/kafka"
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
func (in *instance) askEnds(ctx context.Context, feeds []*feed) error {
	ctx, cancel := context.WithTimeout(ctx, auditEvery)
	defer cancel()
	asked, partitions := map[topicPartition]*feed{}, map[string][]int32{}
	for _, feed := range feeds {
		asked[feed.topicPartition], partitions[feed.topic] = feed, append(partitions[feed.topic], feed.partition)
	}
	return kafka.Ends(ctx, in.client, partitions, func(topic string, partition int32, end int64) {
		if feed := asked[topicPartition{topic, partition}]; feed != nil {
			feed.reaches(end)
		}
	})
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
