package feed

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/streams/connect"
)

// A queue fetches while the sink writes. It has a client for one generation, so that
// nothing fetched from an old position can reach a new one.
type queue struct {
	feed            *Feed
	filled, drained chan struct{}

	mu        sync.Mutex
	positions map[int32]*position
	runs      [][]*kgo.Record // each of one partition and never empty, as they were fetched
	bytes     int
	err       error // follows the runs

	due time.Time // of the next batches, if they are not full
}

type position struct{ written, end int64 }

func newQueue(f *Feed) *queue {
	return &queue{feed: f, filled: make(chan struct{}, 1), drained: make(chan struct{}, 1), positions: map[int32]*position{}}
}

func (q *queue) add(partition int32, start, end int64) {
	q.positions[partition] = &position{start, end}
	q.reportLag()
}

// fill fetches in the background until stop is called.
func (q *queue) fill(ctx context.Context) (stop func(), err error) {
	from := kafka.Offsets{}
	for partition, at := range q.positions {
		from.Set(q.feed.topic.Name, partition, at.written)
	}
	// A fetch is measured compressed. Under a backlog each has two partitions or more, which a sink can write side by side.
	size := int32(max(q.feed.options.BatchBytes/4, 2))
	options := q.feed.link.Options(kgo.FetchMaxBytes(size), kgo.FetchMaxPartitionBytes(size/2), kgo.FetchMaxWait(kafka.LongFetchWait))
	reader, err := kafka.NewReader(options, from, func() int64 { return int64(q.feed.options.BatchBytes) })
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var fetching sync.WaitGroup
	fetching.Go(func() {
		for q.awaitRoom(ctx) {
			if batches := reader.Poll(ctx); ctx.Err() == nil {
				q.put(batches)
			}
		}
	})
	return func() {
		cancel()
		fetching.Wait()
		reader.Close()
	}, nil
}

func (q *queue) awaitRoom(ctx context.Context) bool {
	for ctx.Err() == nil {
		q.mu.Lock()
		room := q.err == nil && q.bytes < q.feed.options.BatchBytes
		q.mu.Unlock()
		if room {
			return true
		}
		select {
		case <-q.drained:
		case <-ctx.Done():
		}
	}
	return false
}

func (q *queue) put(batches []kafka.Batch) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, b := range batches {
		if q.err == nil {
			q.err = q.putBatch(b)
		}
	}
	q.reportLag()
	signal(q.filled)
}

func (q *queue) putBatch(b kafka.Batch) error {
	if !kafka.SameID(b.TopicID.String(), q.feed.topic.ID.String()) {
		return fmt.Errorf("%w: topic %q was deleted or replaced", kafka.ErrDataLoss, b.Topic)
	}
	if at := q.positions[b.Partition]; at != nil {
		at.end = max(at.end, b.HighWatermark)
	}
	if len(b.Records) > 0 {
		q.runs = append(q.runs, b.Records)
		for _, r := range b.Records {
			q.bytes += sizeOf(r)
		}
	}
	return retry.Tolerate(q.feed.link.Logger, "the topic", b.Err)
}

func sizeOf(r *kgo.Record) int {
	n := int(unsafe.Sizeof(*r)) + len(r.Key) + len(r.Value)
	for _, header := range r.Headers {
		n += len(header.Key) + len(header.Value)
	}
	return n
}

// take waits until the queue is full, or has anything at a time that is due. It returns
// no batches if ctx has ended, or with the error at which fetching did.
func (q *queue) take(ctx context.Context) ([]Batch, error) {
	timer := time.NewTimer(time.Until(q.due))
	defer timer.Stop()
	for ctx.Err() == nil {
		q.mu.Lock()
		waiting, full, err := len(q.runs) > 0, q.bytes >= q.feed.options.BatchBytes, q.err
		q.mu.Unlock()
		if waiting && (full || !time.Now().Before(q.due)) {
			q.due = time.Now()
			if !full { // the tail of a backlog does not wait
				q.due = q.due.Add(q.feed.options.MinInterval)
			}
			return q.cut(), nil
		} else if !waiting && err != nil {
			return nil, err
		}
		select {
		case <-q.filled:
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	return nil, nil
}

func (q *queue) cut() (batches []Batch) {
	q.mu.Lock()
	defer q.mu.Unlock()
	defer signal(q.drained)
	for taken := 0; len(q.runs) > 0; {
		run := q.runs[0]
		partition := run[0].Partition
		i, found := slices.BinarySearchFunc(batches, partition, func(b Batch, p int32) int { return cmp.Compare(b.Partition, p) })
		for n, r := range run {
			size := sizeOf(r)
			if taken > 0 && taken+size > q.feed.options.BatchBytes {
				q.runs[0] = run[n:]
				return batches
			}
			if !found {
				batches, found = slices.Insert(batches, i, Batch{Partition: partition, From: q.positions[partition].written}), true
			}
			taken, q.bytes, batches[i].Next = taken+size, q.bytes-size, r.Offset+1
			if r.Attrs.IsControl() {
				batches[i].markers++
			} else {
				batches[i].Records = append(batches[i].Records, r)
			}
		}
		q.runs = slices.Delete(q.runs, 0, 1)
	}
	return batches
}

func (q *queue) written(batches []Batch) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, b := range batches {
		q.positions[b.Partition].written = b.Next
	}
	q.reportLag()
}

func (q *queue) reportLag() {
	var lag int64
	for _, at := range q.positions {
		lag += max(at.end-at.written, 0)
	}
	q.feed.report(func(s *connect.TableStatus) { s.Lag = lag })
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
