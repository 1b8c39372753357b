package feed

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/internal/link"
)

// A queue fetches while the sink writes. It has a client for one tenure, so that
// nothing fetched from an old position can reach a new one.
type queue struct {
	feed        *Feed
	grew, eased chan struct{}

	mu        sync.Mutex
	positions map[int32]*position
	runs      [][]*kgo.Record // each of one partition and never empty, as they were fetched
	bytes     int
	err       error // follows the runs

	due time.Time // of the next batches, if they are not full
}

type position struct{ written, fetched, end int64 }

func newQueue(f *Feed) *queue {
	return &queue{feed: f, grew: make(chan struct{}, 1), eased: make(chan struct{}, 1), positions: map[int32]*position{}}
}

func (q *queue) add(partition int32, start, end int64) {
	q.positions[partition] = &position{start, start, end}
	q.reportLag()
}

// fetchWait is long enough for tiered storage, which on Kafka 3.7 answers with nothing if a remote read
// outlasts it. It delays nothing, since the client's partitions never change.
const fetchWait = 5 * time.Second

// fill fetches in the background until stop is called.
func (q *queue) fill(ctx context.Context) (stop func(), err error) {
	offsets := map[int32]kgo.Offset{}
	for partition, at := range q.positions {
		offsets[partition] = kgo.NewOffset().At(at.fetched)
	}
	// A fetch is measured compressed. Under a backlog each has two partitions or more, which a sink can write side by side.
	size := int32(max(q.feed.options.BatchBytes/4, 2))
	unpacker, err := kafka.NewUnpacker(q.feed.link.Options(), func() int64 { return int64(q.feed.options.BatchBytes) })
	if err != nil {
		return nil, err
	}
	client, err := kgo.NewClient(q.feed.link.Options(append(unpacker.Options(),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{q.feed.topic.Name: offsets}),
		kgo.KeepControlRecords(), // so that a position can reach the end of its partition
		kgo.FetchMaxBytes(size), kgo.FetchMaxPartitionBytes(size/2), kgo.FetchMaxWait(fetchWait),
	)...)...)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var fetching sync.WaitGroup
	fetching.Go(func() {
		for q.awaitRoom(ctx) {
			if fetches := unpacker.Poll(ctx, client); ctx.Err() == nil {
				q.put(fetches)
			}
		}
	})
	return func() {
		cancel()
		fetching.Wait()
		client.Close()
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
		case <-q.eased:
		case <-ctx.Done():
		}
	}
	return false
}

func (q *queue) put(fetches kgo.Fetches) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, fetch := range fetches {
		for _, topic := range fetch.Topics {
			for _, p := range topic.Partitions {
				if !link.SameID(kadm.TopicID(topic.TopicID).String(), q.feed.topic.ID.String()) {
					q.err = fmt.Errorf("%w: topic %q was deleted or replaced", kafka.ErrDataLoss, topic.Topic)
				}
				if q.err == nil {
					q.err = q.putPartition(p)
				}
			}
		}
	}
	q.reportLag()
	signal(q.grew)
}

func (q *queue) putPartition(p kgo.FetchPartition) error {
	at := q.positions[p.Partition]
	if at == nil { // the error is of the whole topic or client
		at = &position{}
	}
	at.end = max(at.end, p.HighWatermark)
	p = kafka.RecordsFrom(p, at.fetched)
	if len(p.Records) > 0 {
		q.runs, at.fetched = append(q.runs, p.Records), p.Records[len(p.Records)-1].Offset+1
		for _, r := range p.Records {
			q.bytes += weight(r)
		}
	}
	if p.Err == nil {
		return nil
	}
	err := kafka.FetchError(q.feed.topic.Name, p.Partition, at.fetched, p.Err)
	if retry.Transient(err) {
		q.feed.link.Logger.Warn("waiting", "for", "the topic", "cause", err)
		return nil
	}
	return err
}

func weight(r *kgo.Record) int {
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
				q.due = q.due.Add(q.feed.options.Pace)
			}
			return q.cut(), nil
		} else if !waiting && err != nil {
			return nil, err
		}
		select {
		case <-q.grew:
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	return nil, nil
}

func (q *queue) cut() (batches []Batch) {
	q.mu.Lock()
	defer q.mu.Unlock()
	defer signal(q.eased)
	for taken := 0; len(q.runs) > 0; {
		run := q.runs[0]
		partition := run[0].Partition
		i, found := slices.BinarySearchFunc(batches, partition, func(b Batch, p int32) int { return cmp.Compare(b.Partition, p) })
		for n, r := range run {
			size := weight(r)
			if taken > 0 && taken+size > q.feed.options.BatchBytes {
				q.runs[0] = run[n:]
				return batches
			}
			if !found {
				batches, found = slices.Insert(batches, i, Batch{Partition: partition, From: q.positions[partition].written}), true
			}
			taken, q.bytes, batches[i].Next = taken+size, q.bytes-size, r.Offset+1
			if !r.Attrs.IsControl() {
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
