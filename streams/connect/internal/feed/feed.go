package feed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/internal/link"
)

// A Sink is called by the goroutine of Run alone. An error of its ends Run.
type Sink interface {
	// Target identifies what is written, by whatever address it is reached. Sinks that
	// differ in it cannot be in the group at once, or each would get only some partitions.
	Target() string

	// Assign is called for each partition at the start of a generation, and returns the offset
	// to start at. If the partition no longer has that, Run ends with kafka.ErrDataLoss.
	Assign(ctx context.Context, gen *Generation, claim Claim) (start int64, err error)

	// Write takes one batch for each partition that has moved, in the order of the partitions.
	// A rebalance waits for it. Its ctx ends if the instance drops out of the group.
	Write(ctx context.Context, gen *Generation, batches []Batch) error

	// Check is called when there has been nothing to write for a while, so that a database
	// which has gone, or has come back with less, is noticed. A rebalance ends its ctx.
	Check(ctx context.Context, gen *Generation) error

	// Revoke says that a generation has ended, however it did, and with it all its claims.
	Revoke()
}

// A Claim is a partition that has been assigned, and what Kafka knows of it.
type Claim struct {
	Topic     kafka.Topic
	Partition int32

	// Offset and Metadata are the group's last commit. Offset is -1 if there is none.
	Offset   int64
	Metadata string

	// Oldest is where the log starts, and so where a sink with no progress does.
	Oldest int64

	// End is where the log ended as the generation began.
	End int64
}

// A Batch is the committed records of a partition from offset From up to Next. From is
// where the batch before it ended, or what Assign returned. It has no records if it
// holds only the markers of transactions.
type Batch struct {
	Partition  int32
	From, Next int64
	Records    []*kgo.Record

	markers int
}

// Options are a feed's settings.
type Options struct {
	Topic string

	// BatchBytes bounds the memory of the records of one Write, unless it has only one.
	// As much again is fetched meanwhile. The default is 16 MiB.
	BatchBytes int

	// MinInterval is the least time from the start of one Write to the next, unless either is full.
	MinInterval time.Duration

	// AppendOnly says that the sink deletes no rows. Any other is stopped where compaction may
	// have removed a tombstone unread. For that the feed adds "caughtUp" and "retention" to metadata
	// that is a JSON object, and commits an idle partition's last progress again now and then.
	AppendOnly bool

	// StartOver ends the error of such a stop. It says how to fill the table afresh.
	StartOver string
}

// A Feed keeps the first table of its link's status current, but for the count of rows.
type Feed struct {
	link    *link.Link
	options Options
	topic   kafka.Topic // as first seen, so that no later Run takes another topic of that name for it
	joined  bool        // in any Run

	placement placement
	warnOnce  sync.Once
}

// New checks the options. It does no I/O.
func New(l *link.Link, o Options) (*Feed, error) {
	switch {
	case !plan.LegalName(o.Topic):
		return nil, fmt.Errorf("SinkOptions.Topic is %q; it must be %s", o.Topic, plan.NameRule)
	case o.Topic == l.DeadLetterTopic:
		return nil, fmt.Errorf("Config.DeadLetterTopic is %q, which the sink reads; name another topic", o.Topic)
	}
	o.BatchBytes = cmp.Or(o.BatchBytes, 16<<20)
	o.StartOver = cmp.Or(o.StartOver, fmt.Sprintf("To fill the table afresh, drop it and delete consumer group %q", l.AppID))
	return &Feed{link: l, options: o}, nil
}

// Run is the work of link.Run, or its last step. It joins the group and feeds the sink
// until something fails or ctx ends, then leaves the group, and never returns nil.
// A topic that has yet to be created is an error for which link.Run waits.
func (f *Feed) Run(ctx context.Context, admin *kgo.Client, sink Sink) error {
	topic, err := f.describe(ctx, admin)
	if err != nil {
		return err
	}
	topic.ID = cmp.Or(topic.ID, f.topic.ID)
	f.topic = topic
	letters, err := newDeadLetterWriter(ctx, f.link, admin)
	if err != nil {
		return err
	}
	defer letters.close()

	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	g, err := join(ctx, f.link, topic.Name, sink.Target(), fail)
	if err != nil {
		return err
	}
	defer g.leave()
	watching.Go(func() { fail(f.watch(ctx, admin, g)) })

	for ctx.Err() == nil {
		f.link.Waiting("it is joining its consumer group")
		select {
		case a := <-g.assignments:
			f.joined = true
			gen := &Generation{feed: f, admin: admin, letters: letters, assignment: a}
			gen.tombstones = tombstoneGuard{gen: gen, partitions: map[int32]*guarded{}}
			if err := gen.serve(sink); err != nil && !a.interrupted(err) {
				fail(err)
			}
			close(a.done)
		case <-ctx.Done():
		}
	}
	err = context.Cause(ctx)
	if f.joined && errors.Is(err, errForeignMembers) {
		return retry.Later(err) // the database may have moved, and the others have yet to notice
	}
	return err
}

func (f *Feed) describe(ctx context.Context, admin *kgo.Client) (kafka.Topic, error) {
	topic, err := kafka.DescribeTopic(ctx, admin, f.options.Topic)
	missing, seen := errors.Is(err, kafka.ErrNoTopic), f.topic.Name != ""
	switch {
	case seen && (missing || err == nil && !kafka.SameID(topic.ID.String(), f.topic.ID.String())):
		return topic, fmt.Errorf("%w: topic %q was deleted or replaced", kafka.ErrDataLoss, f.options.Topic)
	case missing:
		return topic, fmt.Errorf("%w; create it, or start what writes it", err)
	}
	return topic, acl.Denied(err, acl.Topic(f.options.Topic, acl.Read))
}

// watchEvery is how often the topic is looked at. A fetch says nothing of a deleted
// topic, and the group would take minutes to hear of added partitions.
const watchEvery = 2 * time.Second

func (f *Feed) watch(ctx context.Context, admin *kgo.Client, g *group) error {
	partitions := f.topic.Partitions
	for ticks := time.Tick(watchEvery); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return ctx.Err()
		}
		topic, err := f.describe(ctx, admin)
		if err != nil {
			return err
		}
		if cmp.Or(f.topic.ID, topic.ID) != f.topic.ID {
			return retry.Later(fmt.Errorf("topic %q has been given an id by a broker upgrade", topic.Name))
		}
		if topic.Partitions != partitions {
			partitions = topic.Partitions
			g.client.ForceMetadataRefresh()
		}
	}
}

func (f *Feed) report(change func(*connect.TableStatus)) {
	f.link.Update(func(s *connect.Status) { change(&s.Tables[0]) })
}
