package kafkaio

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A Tail reads partitions from their starts, and each time goes on where it stopped.
type Tail struct {
	client *kgo.Client
	see    func(context.Context, *kgo.Record) error
	next   map[Partition]int64 // the first offset not yet read
}

// NewTail returns one that gives see each record but the markers of transactions.
func NewTail(client *kgo.Client, see func(context.Context, *kgo.Record) error) *Tail {
	return &Tail{client: client, see: see, next: map[Partition]int64{}}
}

// Begun reports whether it has been given any partition.
func (t *Tail) Begun() bool { return len(t.next) > 0 }

// SkipTo lets ReadTo not wait for what is before each partition's start. An emptied
// partition has an end that no record will reach.
func (t *Tail) SkipTo(starts map[Partition]int64) {
	t.follow(starts)
	for p, start := range starts {
		t.next[p] = max(t.next[p], start)
	}
}

func (t *Tail) follow(partitions map[Partition]int64) {
	for p := range partitions {
		if _, known := t.next[p]; !known {
			t.next[p] = 0
			t.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{p.Topic: {p.Number: kgo.NewOffset().AtStart()}})
		}
	}
}

// ReadTo reads each partition at least as far as its end.
func (t *Tail) ReadTo(ctx context.Context, ends map[Partition]int64) error {
	t.follow(ends)
	for p, end := range ends {
		for t.next[p] < end {
			if err := t.Poll(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// Poll waits for more records of the partitions that it has been given.
func (t *Tail) Poll(ctx context.Context) error {
	fetches := t.client.PollFetches(ctx)
	for r := range fetches.RecordsAll() {
		t.next[Partition{r.Topic, r.Partition}] = r.Offset + 1
		if r.Attrs.IsControl() {
			continue
		}
		if err := t.see(ctx, r); err != nil {
			return err
		}
	}
	return fetches.Err()
}
