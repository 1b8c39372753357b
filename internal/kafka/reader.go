package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/retry"
)

// ErrDataLoss is wrapped by every report of records or topics that are gone.
var ErrDataLoss = errors.New("data is gone")

// patience is how long a read may stand still before its caller gets to look
// for the reason: a deleted topic is as silent as an open transaction.
const patience = 5 * time.Second

// A Range is the offsets of a partition from From up to End.
type Range struct {
	Topic     string
	Partition int32
	From, End int64
	Markers   bool // those of transactions count as its records
}

// ReadRange hands the records of a range to apply, a fetch at a time, with the offset
// that follows them. It may go past the end, and it moves r.From along. The
// options must set the isolation level.
func ReadRange(ctx context.Context, options []kgo.Opt, r *Range, apply func(records []*kgo.Record, next int64) error) error {
	if r.From >= r.End {
		return nil
	}
	client, err := kgo.NewClient(slices.Concat(options, []kgo.Opt{
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{r.Topic: {r.Partition: kgo.NewOffset().At(r.From)}}),
		kgo.ConsumeResetOffset(kgo.NoResetOffset().AtStart()),
		kgo.KeepControlRecords(),       // a partition that transactions write ends in a marker
		kgo.FetchMaxWait(patience / 2), // long enough for tiered storage
	})...)
	if err != nil {
		return err
	}
	defer client.Close()

	for r.From < r.End {
		pollCtx, cancel := context.WithTimeout(ctx, patience)
		fetches := client.PollFetches(pollCtx)
		cancel()
		var records []*kgo.Record
		err := fetches.Err()
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			fetched := RecordsFrom(p.FetchPartition, r.From)
			records, err = append(records, fetched.Records...), cmp.Or(fetched.Err, err)
		})
		if len(records) > 0 {
			next := records[len(records)-1].Offset + 1
			if err := apply(slices.DeleteFunc(records, func(record *kgo.Record) bool { return record.Attrs.IsControl() && !r.Markers }), next); err != nil {
				return err
			}
			r.From = next
		}
		if errors.Is(err, context.DeadlineExceeded) {
			return retry.Later(fmt.Errorf("topic %q partition %d stands still at offset %d of %d; a broker is away, or a transaction has yet to end",
				r.Topic, r.Partition, r.From, r.End))
		} else if err != nil {
			return FetchError(r.Topic, r.Partition, r.From, err)
		}
	}
	return nil
}

// RecordsFrom returns a fetch's records from a position on. If they do not go on from
// there it has none, and kerr.OffsetOutOfRange. The broker would say so itself;
// but a client that is given a position before it knows the topic moves it, in
// silence, to between the log's start and its first open transaction.
func RecordsFrom(p kgo.FetchPartition, position int64) kgo.FetchPartition {
	if len(p.Records) == 0 {
		return p
	}
	// Compaction leaves holes, but none below the start of the log.
	if first := p.Records[0].Offset; first < position && p.HighWatermark < position || first > position && p.LogStartOffset > position {
		p.Records, p.Err = nil, kerr.OffsetOutOfRange
	}
	for len(p.Records) > 0 && p.Records[0].Offset < position {
		p.Records = p.Records[1:]
	}
	return p
}

// FetchError explains why a partition could not be read at a position. A topic that
// is unknown may be so only to a broker that has just started, so the caller must
// find out from metadata whether it was deleted.
func FetchError(topic string, partition int32, position int64, err error) error {
	where := fmt.Sprintf("topic %q partition %d", topic, partition)
	switch {
	case errors.Is(err, kerr.OffsetOutOfRange):
		return fmt.Errorf("%w: %s no longer has offset %d, where the app must go on; retention or a delete removed unread records, or the log was cut back",
			ErrDataLoss, where, position)
	case errors.As(err, new(*kgo.ErrDataLoss)):
		return fmt.Errorf("%w: %s was cut back behind what the app had read, as after an unclean leader election: %w", ErrDataLoss, where, err)
	case errors.Is(err, kgo.ErrMaxDecompress):
		return fmt.Errorf("%s offset %d: the batch unpacks to more than the app allows; if it is genuine, raise kgo.MaxDecompressBatchBytes in Config.ClientOptions",
			where, position)
	// The client takes a hang-up on a new connection for a mistake about TLS or SASL,
	// and goes on trying. A dying broker does the same, as does a load balancer before a dead one.
	// Tiered storage reports its own trouble as an unknown error.
	case kerr.IsRetriable(err), errors.Is(err, kerr.UnknownServerError), errors.Is(err, context.Canceled), errors.As(err, new(*kgo.ErrFirstReadEOF)):
		return retry.Later(fmt.Errorf("cannot read %s: %w", where, err))
	}
	return fmt.Errorf("cannot read %s at offset %d: %w", where, position, acl.Denied(err, acl.Topic(topic, acl.Read)))
}
