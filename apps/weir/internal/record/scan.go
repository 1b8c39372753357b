package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/apps/weir/internal/suggest"
	"github.com/weirstreams/weir/streams/access"
)

// scanPatience is how long a scan may stand still.
const scanPatience = 30 * time.Second

// ErrNoTopic is wrapped by the error about a topic that does not exist.
var ErrNoTopic = errors.New("there is no topic")

// A Cluster is where topics are read.
type Cluster struct {
	Schemas
	Admin *kadm.Client

	client   *kgo.Client
	settings access.Settings
}

// Connect returns once a broker has answered. The registry is optional.
func Connect(ctx context.Context, settings access.Settings) (c *Cluster, err error) {
	c = &Cluster{settings: settings}
	if settings.Registry.URL != "" {
		if c.Registry, err = settings.RegistryClient(); err != nil {
			return nil, err
		}
	}
	client, err := onceListening(ctx, func() (*kgo.Client, error) {
		return settings.Dial(ctx, kgo.MetadataMinAge(50*time.Millisecond))
	})
	if err != nil {
		return nil, err
	}
	c.client, c.Admin = client, kadm.NewClient(client)
	return c, nil
}

// Close ends the connections.
func (c *Cluster) Close() { c.Admin.Close() }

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
	e := Extent{topic, map[int32]int64{}, map[int32]int64{}}
	list := func(into map[int32]int64, ask func(context.Context, ...string) (kadm.ListedOffsets, error)) error {
		offsets, err := ask(ctx, topic)
		offsets.Each(func(o kadm.ListedOffset) { into[o.Partition] = o.Offset })
		return errors.Join(err, offsets.Error())
	}
	err := whileUnsettled(ctx, func() error {
		err := list(e.Starts, c.Admin.ListStartOffsets)
		if err == nil {
			err = list(e.Ends, c.Admin.ListCommittedOffsets)
		}
		if errors.Is(err, kerr.UnknownTopicOrPartition) && c.surelyLacks(ctx, topic) {
			return ErrNoTopic
		}
		return err
	})
	switch {
	case errors.Is(err, ErrNoTopic):
		all, _ := c.Admin.ListTopics(ctx) // only for the hint
		delete(all, topic)
		return e, fmt.Errorf("%w %q; %s", ErrNoTopic, topic, suggest.Fix(topic, slices.Sorted(maps.Keys(all))))
	case err != nil:
		return e, readError(topic, err)
	}
	return e, nil
}

func readError(topic string, err error) error {
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		return fmt.Errorf("the principal lacks Read on topic %q; have an administrator grant it", topic)
	}
	return fmt.Errorf("cannot read topic %q: %w", topic, err)
}

// Scan visits the committed records of an extent, each partition's in order, until visit
// returns false.
func (c *Cluster) Scan(ctx context.Context, e Extent, visit func(*kgo.Record) (more bool)) error {
	unread := map[int32]kgo.Offset{}
	for partition, end := range e.Ends {
		if end > e.Starts[partition] {
			unread[partition] = kgo.NewOffset().At(e.Starts[partition])
		}
	}
	if len(unread) == 0 {
		return nil
	}
	client, err := c.settings.Dial(ctx,
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{e.Topic: maps.Clone(unread)}),
		kgo.ConsumeResetOffset(kgo.NoResetOffset().AtStart()), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), // a partition that transactions write ends in a marker
		kgo.FetchMaxWait(FetchWait), kgo.FetchMaxBytes(8<<20))
	if err != nil {
		return err
	}
	defer client.Close()

	var passing error
	for moved := time.Now(); len(unread) > 0; {
		poll, cancel := context.WithDeadline(ctx, moved.Add(scanPatience))
		fetches := client.PollFetches(poll)
		cancel()
		if fetches.NumRecords() > 0 {
			moved, passing = time.Now(), nil
		}
		switch err := fetches.Err(); {
		case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil && passing == nil:
			return fmt.Errorf("topic %q has given nothing for %v from partitions %v; a broker is away, or a transaction has yet to end",
				e.Topic, scanPatience, slices.Sorted(maps.Keys(unread)))
		case errors.Is(err, context.DeadlineExceeded):
			return readError(e.Topic, cmp.Or(passing, err))
		case Passing(err):
			passing = err
		case err != nil:
			return readError(e.Topic, err)
		}
		for r := range fetches.RecordsAll() {
			end := e.Ends[r.Partition]
			if r.Offset < end && !r.Attrs.IsControl() && !visit(r) {
				return nil
			}
			if _, open := unread[r.Partition]; open && r.Offset+1 >= end {
				delete(unread, r.Partition)
				client.PauseFetchPartitions(map[string][]int32{e.Topic: {r.Partition}})
			}
		}
	}
	return nil
}
