package kafkaio

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A Client loads a workload's input, and reads its committed output.
type Client struct {
	client *kgo.Client
	admin  *kadm.Client
	see    func(context.Context, *kgo.Record) error
	next   map[Partition]int64 // the first offset not yet read
}

// A Partition is one of a topic.
type Partition struct {
	Topic  string
	Number int32
}

// Connect returns a Client whose reads give see each record but the markers of transactions.
func Connect(brokers []string, see func(context.Context, *kgo.Record) error, more ...kgo.Opt) (*Client, error) {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(brokers...),
		// The outputs appear while this client already looks for them.
		kgo.MetadataMinAge(PollInterval),

		kgo.ProducerBatchCompression(kgo.Lz4Compression()),
		kgo.MaxBufferedRecords(100_000),
		// A broker that has just restarted may not know the topics yet.
		kgo.UnknownTopicRetries(-1),

		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		// Only its marker shows that a reader has passed a transaction's end.
		kgo.KeepControlRecords(),
		kgo.FetchMaxWait(PollInterval),
		kgo.FetchMaxPartitionBytes(4 << 20),
	}, more...)...)
	if err != nil {
		return nil, fmt.Errorf("brokers %v: %w", brokers, err)
	}
	return &Client{client: client, admin: kadm.NewClient(client), see: see, next: map[Partition]int64{}}, nil
}

// Close releases the connections.
func (c *Client) Close() { c.client.Close() }

// Create returns once every partition of the new topics serves, so that a program
// started next finds them.
func (c *Client) Create(ctx context.Context, partitions int, configs map[string]*string, topics ...string) error {
	created, err := c.admin.CreateTopics(ctx, int32(partitions), -1, configs, topics...)
	if err != nil {
		return fmt.Errorf("creating %v: %w; check that Kafka runs at %v", topics, err, c.client.OptValue(kgo.SeedBrokers))
	}
	for _, topic := range created.Sorted() {
		if errors.Is(topic.Err, kerr.TopicAlreadyExists) {
			return fmt.Errorf("topic %q exists already, and its records would spoil the check; delete it or use another prefix", topic.Topic)
		}
		if topic.Err != nil {
			return fmt.Errorf("creating topic %q: %w %s", topic.Topic, topic.Err, topic.ErrMessage)
		}
	}
	return c.awaitPartitions(ctx, partitions, topics...)
}

// Grow raises a topic's count of partitions, and returns once this client can write to all of them.
func (c *Client) Grow(ctx context.Context, partitions int, topic string) error {
	grown, err := c.admin.UpdatePartitions(ctx, partitions, topic)
	if err := errors.Join(err, grown.Error()); err != nil {
		return fmt.Errorf("giving topic %q %d partitions: %w", topic, partitions, err)
	}
	if err := c.awaitPartitions(ctx, partitions, topic); err != nil {
		return err
	}
	// The producer fails a record for a partition that it has not heard of.
	return Until(ctx, PollInterval, func() (bool, error) {
		c.client.ForceMetadataRefresh()
		leader, _, err := c.client.PartitionLeader(topic, int32(partitions-1))
		return leader >= 0 && err == nil, nil
	})
}

func (c *Client) awaitPartitions(ctx context.Context, partitions int, topics ...string) error {
	return Until(ctx, PollInterval, func() (bool, error) {
		ends, err := c.Offsets(ctx, HighWatermark, topics...)
		return len(ends) == partitions*len(topics), err
	})
}

// Load writes the next count records, and returns once the broker has them.
func (c *Client) Load(ctx context.Context, count int, record func(i int) (*kgo.Record, error)) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	acknowledged := func(r *kgo.Record, err error) {
		if err != nil {
			fail(fmt.Errorf("loading topic %q: %w", r.Topic, err))
		}
	}
	for i := 0; i < count && ctx.Err() == nil; i++ {
		r, err := record(i)
		if err != nil {
			return err
		}
		c.client.Produce(ctx, r, acknowledged)
	}
	_ = c.client.Flush(ctx) // it fails only by its context, whose cause says more
	return context.Cause(ctx)
}

// A Bound lists one kind of offset.
type Bound func(*kadm.Client, context.Context, ...string) (kadm.ListedOffsets, error)

// The bounds. A read to the HighWatermark waits for the open transactions to end.
var (
	logStart      Bound = (*kadm.Client).ListStartOffsets
	LastStable    Bound = (*kadm.Client).ListCommittedOffsets
	HighWatermark Bound = (*kadm.Client).ListEndOffsets
)

// Offsets leaves out a topic that does not exist, and waits for a partition
// that has no leader.
func (c *Client) Offsets(ctx context.Context, list Bound, topics ...string) (map[Partition]int64, error) {
	for {
		listed, err := list(c.admin, ctx, topics...)
		offsets := make(map[Partition]int64)
		listed.Each(func(o kadm.ListedOffset) {
			switch {
			case o.Err == nil:
				offsets[Partition{o.Topic, o.Partition}] = o.Offset
			case !errors.Is(o.Err, kerr.UnknownTopicOrPartition):
				err = o.Err
			}
		})
		if err == nil {
			return offsets, nil
		}
		if !retriable(err) || Sleep(ctx, PollInterval) != nil {
			return nil, fmt.Errorf("listing the offsets of %v: %w", topics, err)
		}
	}
}

func retriable(err error) bool {
	// ShardErrors does not unwrap.
	if shards, ok := errors.AsType[*kadm.ShardErrors](err); ok && len(shards.Errs) > 0 {
		err = shards.Errs[0].Err
	}
	return kerr.IsRetriable(err)
}

// Read goes on where it stopped, at least as far as the bound lies now, and returns
// how many partitions it has found.
func (c *Client) Read(ctx context.Context, to Bound, topics ...string) (partitions int, err error) {
	ends, err := c.Offsets(ctx, to, topics...)
	if err != nil {
		return 0, err
	}
	starts, err := c.Offsets(ctx, logStart, topics...)
	if err != nil {
		return 0, err
	}
	for p := range ends {
		if _, known := c.next[p]; !known {
			c.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{p.Topic: {p.Number: kgo.NewOffset().AtStart()}})
		}
		// An emptied partition has an end that no record will reach.
		c.next[p] = max(c.next[p], starts[p])
	}
	for p, end := range ends {
		for c.next[p] < end {
			if err := c.Poll(ctx); err != nil {
				return 0, fmt.Errorf("reading %v: %w", topics, err)
			}
		}
	}
	return len(ends), nil
}

// Begun reports whether Read has found any partition.
func (c *Client) Begun() bool { return len(c.next) > 0 }

// Poll waits for more records of the partitions that Read has found.
func (c *Client) Poll(ctx context.Context) error {
	fetches := c.client.PollFetches(ctx)
	for r := range fetches.RecordsAll() {
		c.next[Partition{r.Topic, r.Partition}] = r.Offset + 1
		if r.Attrs.IsControl() {
			continue
		}
		if err := c.see(ctx, r); err != nil {
			return err
		}
	}
	return fetches.Err()
}

// PollInterval is the time between two looks at something that is awaited.
const PollInterval = 100 * time.Millisecond

// Sleep waits, and returns why ctx has ended if it has.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return context.Cause(ctx)
}

// Until calls done, with a pause between the calls, until it holds or fails, or ctx ends.
func Until(ctx context.Context, pause time.Duration, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := Sleep(ctx, pause); err != nil {
			return err
		}
	}
}
