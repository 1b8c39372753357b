package streams

import (
	"errors"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/task"
)

// A fetcher reads the tasks' inputs, and pauses those that have much waiting.
type fetcher struct {
	*poller
	in    *instance
	feeds map[topicPartition]*feed

	floor int64 // what a partition may queue, however full the others are
	wait  fetchWait
}

// A feed is one input of one task.
type feed struct {
	topicPartition
	intake // the task's own

	task   *activeTask
	index  int
	next   int64
	queued atomic.Int64
	paused atomic.Bool

	committed, end atomic.Int64 // between them lies the lag
}

// A delivery is a feed's part of one fetch.
type delivery struct {
	feed    *feed
	records []task.Record
	size    int64
	more    bool // the fetch did not reach the partition's end

	outOfRange bool // the partition does not have the feed's position
}

func newFetcher(in *instance) (f *fetcher, err error) {
	var partitions int64
	for _, sub := range in.plan.Subs {
		partitions += int64(len(sub.Inputs)) * int64(sub.Tasks(in.topics.Partitions))
	}
	f = &fetcher{in: in, feeds: map[topicPartition]*feed{}, floor: max(in.shares.queues/partitions/2, 16<<10)}
	// A partition is paused only after a fetch, so each may hold one beyond its floor.
	perPartition := min(8*f.floor, in.shares.fetch()/4)
	f.poller, err = newPoller(in, in.inputTopics(), kgo.FetchMaxPartitionBytes(int32(perPartition)))
	return f, err
}

// inputTopics lists what the tasks read, repartition topics included.
func (in *instance) inputTopics() (topics []string) {
	for _, sub := range in.plan.Subs {
		for _, input := range sub.Inputs {
			topics = append(topics, input.Topic)
		}
	}
	return topics
}

func (f *fetcher) run() {
	f.poll(f.in.alive, func(fetches kgo.Fetches) {
		// All ends go first, so that a task that has one partition's records waits for the others'.
		fetches.EachPartition(f.noteEnd)
		fetches.EachPartition(f.deliver)
		f.shortenWait()
	})
}

func (f *fetcher) noteEnd(p kgo.FetchTopicPartition) {
	if feed := f.feeds[topicPartition{p.Topic, p.Partition}]; feed != nil && len(p.Records) > 0 {
		feed.reaches(p.LastStableOffset)
	}
}

func (f *fetcher) add(feeds []*feed) {
	f.change(func() {
		for _, feed := range feeds {
			f.feeds[feed.topicPartition] = feed
			f.consume(feed.topicPartition, feed.next)
		}
	})
}

func (f *fetcher) remove(feeds []*feed) {
	f.change(func() {
		for _, feed := range feeds {
			delete(f.feeds, feed.topicPartition)
			f.queued.Add(-feed.queued.Load())
			f.forget(feed.topicPartition)
		}
	})
}

func (f *fetcher) deliver(p kgo.FetchTopicPartition) {
	feed := f.feeds[topicPartition{p.Topic, p.Partition}]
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
		if own, all := feed.queued.Add(size), f.queued.Add(size); own > f.floor && all > f.in.shares.queues {
			f.client.PauseFetchPartitions(feed.set())
			feed.paused.Store(true)
		}
		feed.task.deliver(delivery{feed: feed, records: records, size: size, more: feed.next < p.LastStableOffset})
	}
	if p.Err == nil {
		return
	}
	switch err := kafka.FetchError(p.Topic, p.Partition, feed.next, p.Err); {
	case errors.Is(p.Err, kerr.OffsetOutOfRange):
		delete(f.feeds, feed.topicPartition) // nothing may follow a gap
		f.client.PauseFetchPartitions(feed.set())
		feed.task.deliver(delivery{feed: feed, outOfRange: true})
	case retry.Transient(err):
		f.in.log.Warn("waiting", "for", "an input", "cause", err)
	default:
		f.in.fail(err)
	}
}

// consumed notes that a task has worked off some of a feed's queue.
func (f *fetcher) consumed(feed *feed, bytes int64) {
	own, all := feed.queued.Add(-bytes), f.queued.Add(-bytes)
	if (own < f.floor || all < f.in.shares.queues/2) && feed.paused.CompareAndSwap(true, false) {
		f.change(func() {
			if !feed.paused.Load() {
				f.client.ResumeFetchPartitions(feed.set())
			}
		})
	}
}
