package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka/retry"
)

// ErrStop is for the function that ReadRange calls, to end the read without an error.
var ErrStop = errors.New("the read was stopped")

// A Range is the offsets of some partitions of a topic, from From up to End.
type Range struct {
	Topic     string
	From, End map[int32]int64 // by partition
	Markers   bool            // those of transactions count as its records

	// Timeout is how long a read may get nothing before its caller gets to look for the
	// reason: a deleted topic is as silent as an open transaction. The default is LongFetchWait.
	Timeout time.Duration
}

// PartitionRange returns the Range of one partition.
func PartitionRange(topic string, partition int32, from, end int64) Range {
	return Range{Topic: topic, From: map[int32]int64{partition: from}, End: map[int32]int64{partition: end}}
}

// ReadRange hands the records of a range to apply, a Batch at a time. It may go past the
// end. It moves r.From along, so that it can be called again after a transient error.
// The options must set the isolation level.
func ReadRange(ctx context.Context, options []kgo.Opt, r Range, apply func([]*kgo.Record) error) error {
	unread := map[int32]int64{}
	for partition, end := range r.End {
		if r.From[partition] < end {
			unread[partition] = r.From[partition]
		}
	}
	if len(unread) == 0 {
		return nil
	}
	reader, err := NewReader(append(slices.Clip(options), kgo.FetchMaxWait(LongFetchWait)), Offsets{r.Topic: unread}, nil)
	if err != nil {
		return err
	}
	defer reader.Close()

	for len(unread) > 0 {
		polling, cancel := context.WithTimeout(ctx, cmp.Or(r.Timeout, LongFetchWait))
		batches := reader.Poll(polling)
		stalled := len(batches) == 0 && polling.Err() != nil
		cancel()
		if stalled && errors.Is(ctx.Err(), context.Canceled) {
			return retry.Later(fmt.Errorf("cannot read topic %q: %w", r.Topic, ctx.Err()))
		} else if stalled {
			partition := slices.Min(slices.Collect(maps.Keys(unread)))
			return retry.Later(fmt.Errorf("topic %q partition %d is stalled at offset %d of %d; a broker is unavailable, or a transaction has yet to end",
				r.Topic, partition, r.From[partition], r.End[partition]))
		}
		for _, b := range batches {
			if len(b.Records) > 0 {
				err = apply(slices.DeleteFunc(b.Records, func(record *kgo.Record) bool { return record.Attrs.IsControl() && !r.Markers }))
				r.From[b.Partition] = b.Next
			}
			switch {
			case errors.Is(err, ErrStop):
				return nil
			case err != nil || b.Err != nil:
				return cmp.Or(err, b.Err)
			case b.Next >= r.End[b.Partition]:
				delete(unread, b.Partition)
				reader.Pause(r.Topic, b.Partition)
			}
		}
	}
	return nil
}
