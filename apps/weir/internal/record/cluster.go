package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/suggest"
	"github.com/weirstreams/weir/streams/access"
	"github.com/weirstreams/weir/streams/admin"
)

// scanTimeout is how long a scan may make no progress.
const scanTimeout = 30 * time.Second

// ErrNoTopic is wrapped by the error about a topic that does not exist.
var ErrNoTopic = errors.New("there is no topic")

// A Cluster is where topics are read.
type Cluster struct {
	Schemas
	Client *kgo.Client

	options []kgo.Opt // for a reader
	admin   admin.Config
	fetches fetchGate
}

// Connect returns once a broker has answered. The registry is optional.
func Connect(ctx context.Context, settings access.Settings) (c *Cluster, err error) {
	c = &Cluster{}
	if settings.Registry.URL != "" {
		if c.Registry, err = settings.RegistryClient(); err != nil {
			return nil, err
		}
	}
	if c.options, err = settings.ClientOptions(); err != nil {
		return nil, err
	}
	c.admin = admin.Config{Brokers: settings.Brokers, ClientOptions: slices.Clip(c.options)}
	promptly := kgo.MetadataMinAge(50 * time.Millisecond)
	c.options = append(c.options, kgo.SeedBrokers(settings.Brokers...), promptly, kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxBytes(8<<20))
	c.Client, err = onceListening(ctx, func() (*kgo.Client, error) { return settings.Dial(ctx, promptly) })
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Close ends the connections.
func (c *Cluster) Close() { c.Client.Close() }

// OtherTopics lists the cluster's topics but for one, in order.
func (c *Cluster) OtherTopics(ctx context.Context, topic string) ([]string, error) {
	all, err := kadm.NewClient(c.Client).ListTopics(ctx)
	delete(all, topic)
	return all.Names(), err
}

// An Extent is the committed part of a topic at some moment, by partition.
type Extent struct {
	Topic        string
	Starts, Ends map[int32]int64
}

// Offsets is at least the number of records.
func (e Extent) Offsets() (n int64) {
	for partition, end := range e.Ends {
		n += max(end-e.Starts[partition], 0)
	}
	return n
}

// Extent returns a topic's as it is now. For one that is missing, it names the nearest.
func (c *Cluster) Extent(ctx context.Context, topic string) (Extent, error) {
	e, began := Extent{Topic: topic}, time.Now()
	err := retry.While(ctx, func(err error) bool {
		return retry.Transient(err) && !errors.Is(err, kafka.ErrNoTopic) && time.Since(began) < scanTimeout
	}, func() (err error) {
		e.Starts, e.Ends, err = kafka.ListExtent(ctx, c.Client, topic, kafka.LastStable)
		return err
	})
	if errors.Is(err, kafka.ErrNoTopic) {
		others, _ := c.OtherTopics(ctx, topic) // only for the hint
		return e, fmt.Errorf("%w %q; %s", ErrNoTopic, topic, suggest.Fix(topic, others))
	}
	return e, readError(topic, err)
}

// readError words an error, or nil, for one who runs no app.
func readError(topic string, err error) error {
	switch {
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return fmt.Errorf("the principal lacks Read on topic %q; have an administrator grant it", topic)
	case errors.Is(err, kafka.ErrDataLoss):
		return fmt.Errorf("cannot read topic %q: records were deleted before they were read, or its log was cut back; run this again", topic)
	}
	return err
}

// Scan visits the committed records of an extent, each partition's in order, until visit
// returns false.
func (c *Cluster) Scan(ctx context.Context, e Extent, visit func(*kgo.Record) (more bool)) error {
	unread, moved := kafka.Range{Topic: e.Topic, From: maps.Clone(e.Starts), End: e.Ends, Timeout: scanTimeout}, time.Now()
	again := func(err error) bool { return retry.Transient(err) && time.Since(moved) < scanTimeout }
	return readError(e.Topic, retry.While(ctx, again, func() error {
		return kafka.ReadRange(ctx, c.options, unread, func(records []*kgo.Record) error {
			for _, r := range records {
				if r.Offset < e.Ends[r.Partition] && !visit(r) {
					return kafka.ErrStop
				}
			}
			moved = time.Now()
			return nil
		})
	}))
}

// Follow visits a topic's committed records from the start of an extent on, a fetch at a time, until
// visit returns false or ctx ends. It tells waiting of each error that may pass.
func (c *Cluster) Follow(ctx context.Context, e Extent, visit func([]*kgo.Record) (more bool), waiting func(error)) error {
	reader, err := kafka.NewReader(append(slices.Clip(c.options), kgo.FetchMaxWait(kafka.LongFetchWait)), kafka.Offsets{e.Topic: e.Starts}, nil)
	if err != nil {
		return err
	}
	defer reader.Close()
	const mostFailures = 10 // in a row; a topic that was replaced fails for good
	failures, partitions, described := 0, int32(len(e.Starts)), time.Now()
	for ctx.Err() == nil {
		if time.Since(described) >= time.Minute {
			topic, _ := kafka.DescribeTopic(ctx, c.Client, e.Topic) // the fetches report any trouble
			for described = time.Now(); partitions < topic.Partitions; partitions++ {
				reader.Assign(e.Topic, partitions, 0)
			}
		}
		polling, cancel := context.WithDeadline(ctx, described.Add(time.Minute))
		batches := reader.Poll(polling)
		cancel()
		var failure error
		for _, b := range batches {
			if len(b.Records) > 0 {
				failures = 0
			}
			if !visit(slices.DeleteFunc(b.Records, func(r *kgo.Record) bool { return r.Attrs.IsControl() })) {
				return nil
			}
			failure = cmp.Or(failure, b.Err)
		}
		if retry.Transient(failure) && failures < mostFailures {
			failures++
			waiting(failure)
		} else if failure != nil {
			return readError(e.Topic, failure)
		}
	}
	return nil
}

// listenTimeout is enough for a `weir dev &` on the line before to open its port.
const listenTimeout = 2 * time.Second

// onceListening dials again for a moment, if the connection could not even be made.
func onceListening(ctx context.Context, dial func() (*kgo.Client, error)) (*kgo.Client, error) {
	for began := time.Now(); ; {
		client, err := dial()
		failed, ok := errors.AsType[*net.OpError](err)
		if !ok || failed.Op != "dial" || time.Since(began) >= listenTimeout || retry.Sleep(ctx, 50*time.Millisecond) != nil {
			return client, err
		}
	}
}
