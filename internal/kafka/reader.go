package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/retry"
)

// ErrDataLoss is wrapped by every report of records or topics that are gone.
var ErrDataLoss = errors.New("data is gone")

// How long a broker holds a fetch for which it has nothing. A partition that is added or
// resumed waits for the fetch in flight, but Kafka 3.7 drops a read from tiered storage that
// outlasts the wait, at every try.
const (
	FetchWait       = 100 * time.Millisecond // for partitions that come and go
	LongFetchWait   = 5 * time.Second        // for those that do not
	TieredFetchWait = 125 * FetchWait        // for a topic that is known to be in tiered storage
)

// A Reader reads partitions outside any group, and never skips a gap. It shows the
// markers of transactions too, or a position could not reach the end of its partition.
// One goroutine uses it.
type Reader struct {
	client       *kgo.Client
	options      []kgo.Opt
	decompressor *decompressor
	positions    Offsets // has every topic that it may read
}

// A Batch is what one fetch has brought from a partition.
type Batch struct {
	Topic     string
	TopicID   kadm.TopicID
	Partition int32 // negative if the batch has only an error of the whole topic or client

	// Records go on from where the partition's last batch ended, and Next follows them.
	Records []*kgo.Record
	Next    int64

	LastStable, HighWatermark int64

	// Err follows the records. After a transient one the reader goes on by itself.
	Err error

	// OutOfRange says that the partition does not have Next. The reader has stopped reading it.
	OutOfRange bool
}

// Detach copies the records that were not compressed. They lie in the broker's response, and
// any one that is kept would keep all of it in memory, with the records of other partitions.
func (b *Batch) Detach() {
	var size int
	b.eachPlainField(func(field *[]byte) { size += len(*field) })
	block := make([]byte, 0, size)
	b.eachPlainField(func(field *[]byte) {
		if *field != nil {
			block = append(block, *field...)
			*field = slices.Clip(block[len(block)-len(*field):])
		}
	})
}

func (b *Batch) eachPlainField(visit func(*[]byte)) {
	for _, r := range b.Records {
		if r.Attrs.CompressionType() == 0 {
			visit(&r.Key)
			visit(&r.Value)
			for i := range r.Headers {
				visit(&r.Headers[i].Value)
			}
		}
	}
}

// NewReader returns a reader that starts at some offsets. They name every topic that it may
// come to read, if need be with no partitions: a client that is given a new topic while it
// asks the cluster about another waits a second to try again.
//
// The options set the isolation level and the size and wait of a fetch. room says by how many
// bytes the records between two polls may outgrow their usual size in memory. It is called
// concurrently, and may be nil.
func NewReader(options []kgo.Opt, from Offsets, room func() int64) (*Reader, error) {
	d, err := newDecompressor(options, room)
	if err != nil {
		return nil, err
	}
	r := &Reader{decompressor: d, positions: Offsets{}}
	r.options = slices.Concat(options, d.options(), []kgo.Opt{kgo.KeepControlRecords(), neverSkip})
	for topic, partitions := range from {
		r.positions[topic] = map[int32]int64{}
		maps.Copy(r.positions[topic], partitions)
	}
	if err := r.connect(); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Reader) connect(more ...kgo.Opt) error {
	from := map[string]map[int32]kgo.Offset{}
	for topic, partitions := range r.positions {
		from[topic] = map[int32]kgo.Offset{}
		for partition, offset := range partitions {
			from[topic][partition] = kgo.NewOffset().At(offset)
		}
	}
	client, err := NewClient(slices.Concat(r.options, more, []kgo.Opt{kgo.ConsumePartitions(from)})...)
	if err != nil {
		return err
	}
	if r.client != nil {
		client.PauseFetchPartitions(r.client.PauseFetchPartitions(nil))
		r.client.Close()
	}
	r.client = client
	return nil
}

// SetFetchWait takes a new client, as one cannot be told another wait.
func (r *Reader) SetFetchWait(wait time.Duration) error { return r.connect(kgo.FetchMaxWait(wait)) }

// Assign starts to read a partition.
func (r *Reader) Assign(topic string, partition int32, offset int64) {
	r.positions.Set(topic, partition, offset)
	r.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: {partition: kgo.NewOffset().At(offset)}})
}

// Unassign stops reading a partition, and drops what was fetched of it.
func (r *Reader) Unassign(topic string, partition int32) {
	delete(r.positions[topic], partition)
	r.client.RemoveConsumePartitions(map[string][]int32{topic: {partition}})
	r.Resume(topic, partition) // a pause would outlast the removal
}

// Pause stops fetching a partition until Resume, and loses nothing.
func (r *Reader) Pause(topic string, partition int32) {
	r.client.PauseFetchPartitions(map[string][]int32{topic: {partition}})
}

// Resume ends a Pause.
func (r *Reader) Resume(topic string, partition int32) {
	r.client.ResumeFetchPartitions(map[string][]int32{topic: {partition}})
}

// Close ends the connections.
func (r *Reader) Close() { r.client.Close() }

// Poll waits for a fetch, and may return no batches, as it does once ctx has ended. A
// partition has two if it has moved to another broker.
func (r *Reader) Poll(ctx context.Context) (batches []Batch) {
	fetches := r.client.PollFetches(ctx)
	r.decompressor.reset()
	for _, fetch := range fetches {
		for _, topic := range fetch.Topics {
			for _, p := range topic.Partitions {
				position, assigned := r.positions[topic.Topic][p.Partition]
				if assigned || p.Partition < 0 && !errors.Is(p.Err, ctx.Err()) {
					batches = append(batches, r.advance(&topic, recordsFrom(p, position), position))
				}
			}
		}
	}
	return batches
}

func (r *Reader) advance(topic *kgo.FetchTopic, p kgo.FetchPartition, position int64) Batch {
	b := Batch{
		Topic: topic.Topic, TopicID: topic.TopicID, Partition: p.Partition, Records: p.Records, Next: position,
		LastStable: p.LastStableOffset, HighWatermark: p.HighWatermark, OutOfRange: errors.Is(p.Err, kerr.OffsetOutOfRange),
	}
	if len(p.Records) > 0 {
		b.Next = p.Records[len(p.Records)-1].Offset + 1
		r.positions[b.Topic][b.Partition] = b.Next
	}
	if p.Err != nil && !errors.Is(p.Err, errNoRoom) {
		b.Err = fetchError(b.Topic, b.Partition, b.Next, p.Err)
	}
	if b.OutOfRange {
		r.Unassign(b.Topic, b.Partition) // nothing may follow a gap
	}
	return b
}

// recordsFrom returns a fetch's records from a position on. If they do not go on from
// there it has none, and kerr.OffsetOutOfRange. The broker would say so itself;
// but a client that is given a position before it knows the topic moves it, in
// silence, to between the log's start and its first open transaction.
func recordsFrom(p kgo.FetchPartition, position int64) kgo.FetchPartition {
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

// fetchError explains why a partition could not be read at a position. A topic that
// is unknown may be so only to a broker that has just started, so the caller must
// find out from metadata whether it was deleted.
func fetchError(topic string, partition int32, position int64, err error) error {
	where := fmt.Sprintf("topic %q partition %d", topic, partition)
	switch {
	case errors.Is(err, kerr.OffsetOutOfRange):
		return OutOfRangeError(topic, partition, position)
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

// OutOfRangeError says that a partition does not have a position.
func OutOfRangeError(topic string, partition int32, position int64) error {
	return fmt.Errorf("%w: topic %q partition %d no longer has offset %d, where the app must go on; retention or a delete removed unread records, or the log was cut back",
		ErrDataLoss, topic, partition, position)
}
