package runtime

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/task"
)

// A fetcher reads the tasks' inputs, and pauses those that have much waiting.
type fetcher struct {
	*env
	poller *poller
	feeds  map[task.TopicPartition]*feed
	floor  int64 // what a partition may queue, however full the others are

	// longWait is how long a broker may take over a fetch, or 0 for the usual time. Tiered
	// storage in Kafka 3.7 drops a remote read that outlasts it, at every try. So it grows
	// while an input has records that no fetch brings, until all are caught up.
	longWait    time.Duration
	waitChanged time.Time
}

// A feed is one input of one task.
type feed struct {
	task.TopicPartition
	feedState // the runner's own

	to     *inputs
	index  int
	next   int64
	queued atomic.Int64
	paused atomic.Bool

	committed, end atomic.Int64 // between them lies the lag
}

// reaches notes that the partition's committed records go at least this far.
func (f *feed) reaches(end int64) {
	for known := f.end.Load(); known < end && !f.end.CompareAndSwap(known, end); {
		known = f.end.Load()
	}
}

// A delivery is a feed's part of one fetch.
type delivery struct {
	feed    *feed
	records []task.Record
	size    int64
	more    bool // the fetch did not reach the partition's end

	outOfRange bool // the partition does not have the feed's position
}

func startFetcher(e *env) (f *fetcher, err error) {
	var partitions int64
	for _, sub := range e.Plan.Subs {
		partitions += int64(len(sub.Inputs)) * int64(sub.Tasks(e.topics.Partitions))
	}
	f = &fetcher{env: e, feeds: map[task.TopicPartition]*feed{}, floor: max(e.memory.queues/partitions/2, 16<<10)}
	// A partition is paused only after a fetch, so each may hold one beyond its floor.
	perPartition := min(8*f.floor, e.memory.fetch()/4)
	if f.poller, err = newPoller(e, e.layout.InputTopics(), kgo.FetchMaxPartitionBytes(int32(perPartition))); err != nil {
		return nil, err
	}
	e.background.Go(func() {
		f.poller.poll(e.alive, func(fetches kgo.Fetches) {
			// All ends go first, so that a task that has one partition's records waits for the others'.
			fetches.EachPartition(f.noteEnd)
			fetches.EachPartition(f.take)
			f.shortenWait()
		})
	})
	// Fetches alone cannot keep the ends true, as a partition may be paused, and a fetch may hang.
	e.every(time.Second, func(ctx context.Context) {
		var feeds []*feed
		for _, t := range e.health.assignment().all() {
			feeds = append(feeds, t.feeds()...)
		}
		if len(feeds) > 0 {
			_ = f.listEnds(ctx, feeds) // the audit reports a broker that is unavailable
		}
	})
	return f, nil
}

func (f *fetcher) add(feeds []*feed) {
	f.poller.change(func() {
		for _, feed := range feeds {
			f.feeds[feed.TopicPartition] = feed
			f.poller.consume(feed.TopicPartition, feed.next)
		}
	})
}

func (f *fetcher) remove(feeds []*feed) {
	f.poller.change(func() {
		for _, feed := range feeds {
			delete(f.feeds, feed.TopicPartition)
			f.poller.queued.Add(-feed.queued.Load())
			f.poller.forget(feed.TopicPartition)
		}
	})
}

func (f *fetcher) noteEnd(p kgo.FetchTopicPartition) {
	if feed := f.feeds[partitionOf(p)]; feed != nil && len(p.Records) > 0 {
		feed.reaches(p.LastStableOffset)
	}
}

// listEnds returns an error unless it has learned the ends of all.
func (f *fetcher) listEnds(ctx context.Context, feeds []*feed) error {
	asked, partitions := map[task.TopicPartition]*feed{}, map[string][]int32{}
	for _, feed := range feeds {
		asked[feed.TopicPartition], partitions[feed.Topic] = feed, append(partitions[feed.Topic], feed.Partition)
	}
	return kafka.Ends(ctx, f.client, partitions, func(topic string, partition int32, end int64) {
		if feed := asked[task.TopicPartition{Topic: topic, Partition: partition}]; feed != nil {
			feed.reaches(end)
		}
	})
}

func (f *fetcher) take(p kgo.FetchTopicPartition) {
	feed := f.feeds[partitionOf(p)]
	if feed == nil {
		return
	}
	p.FetchPartition = kafka.RecordsFrom(p.FetchPartition, feed.next)
	if len(p.Records) > 0 {
		records := make([]task.Record, len(p.Records))
		var size int64
		for i, r := range p.Records {
			records[i] = task.Record{
				Key: r.Key, Value: r.Value, Headers: task.ConvertHeaders[task.Header](r.Headers),
				Time: task.Timestamp(r.Timestamp), Offset: r.Offset, Control: r.Attrs.IsControl(),
			}
			size += int64(records[i].Size())
		}
		feed.next = records[len(records)-1].Offset + 1
		own, all := feed.queued.Add(size), f.poller.queued.Add(size)
		if own > f.floor && all > f.memory.queues {
			f.poller.pause(feed.TopicPartition)
			feed.paused.Store(true)
		}
		feed.to.deliver(delivery{feed: feed, records: records, size: size, more: feed.next < p.LastStableOffset})
	}
	if p.Err == nil {
		return
	}
	switch err := kafka.FetchError(p.Topic, p.Partition, feed.next, p.Err); {
	case errors.Is(p.Err, kerr.OffsetOutOfRange):
		delete(f.feeds, feed.TopicPartition) // nothing may follow a gap
		f.poller.pause(feed.TopicPartition)
		feed.to.deliver(delivery{feed: feed, outOfRange: true})
	case retry.Transient(err):
		f.Log.Warn("waiting", "for", "an input", "cause", err)
	default:
		f.fail(err)
	}
}

// consumed notes that a task has worked off some of a feed's queue.
func (f *fetcher) consumed(feed *feed, bytes int64) {
	own, all := feed.queued.Add(-bytes), f.poller.queued.Add(-bytes)
	if (own < f.floor || all < f.memory.queues/2) && feed.paused.CompareAndSwap(true, false) {
		f.poller.change(func() {
			if !feed.paused.Load() {
				f.poller.resume(feed.TopicPartition)
			}
		})
	}
}

func (f *fetcher) lengthenWait() {
	f.poller.change(func() {
		if f.longWait < kafka.TieredFetchWait && time.Since(f.waitChanged) > inputTimeout/2 {
			f.setWait(5 * cmp.Or(f.longWait, kafka.FetchWait))
		}
	})
}

func (f *fetcher) shortenWait() {
	if f.longWait == 0 {
		return
	}
	for _, feed := range f.feeds {
		if feed.next < feed.end.Load() {
			return
		}
	}
	f.setWait(0)
}

// setWait takes a new client, as one cannot be told another wait.
func (f *fetcher) setWait(long time.Duration) {
	f.longWait, f.waitChanged = long, time.Now()
	if err := f.poller.connect(f.layout.InputTopics(), kgo.FetchMaxWait(cmp.Or(long, kafka.FetchWait))); err != nil {
		f.fail(err)
		return
	}
	for _, feed := range f.feeds {
		if feed.paused.Load() {
			f.poller.pause(feed.TopicPartition)
		}
		f.poller.consume(feed.TopicPartition, feed.next)
	}
}
