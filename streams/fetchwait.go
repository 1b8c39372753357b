package streams

import (
	"cmp"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
)

// A fetchWait is how long the fetcher lets a broker take. Tiered storage in
// Kafka 3.7 drops a remote read that outlasts it, at every try. So it grows while an
// input has records that no fetch brings, and is short again once all are caught up.
type fetchWait struct {
	long  time.Duration // 0 while it is short
	since time.Time
}

func (f *fetcher) lengthenWait() {
	f.change(func() {
		if f.wait.long < kafka.TieredFetchWait && time.Since(f.wait.since) > inputPatience/2 {
			f.setWait(5 * cmp.Or(f.wait.long, kafka.FetchWait))
		}
	})
}

func (f *fetcher) shortenWait() {
	if f.wait.long == 0 {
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
	f.wait = fetchWait{long, time.Now()}
	if err := f.connect(f.in.inputTopics(), kgo.FetchMaxWait(cmp.Or(long, kafka.FetchWait))); err != nil {
		f.in.fail(err)
		return
	}
	for _, feed := range f.feeds {
		if feed.paused.Load() {
			f.client.PauseFetchPartitions(feed.set())
		}
		f.consume(feed.topicPartition, feed.next)
	}
}
