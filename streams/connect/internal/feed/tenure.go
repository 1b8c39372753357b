package feed

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/kafka/retry"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/streams/connect"
)

// A Tenure is the time for which an instance holds some partitions: one generation of
// the group. Its methods are for the sink to call within Assign, Write and Check.
type Tenure struct {
	*assignment
	feed        *Feed
	admin       *kgo.Client
	letters     *mailbox
	coordinator *kgo.Broker // nil until it is needed, and after a failure
}

func (t *Tenure) serve(sink Sink) error {
	defer sink.Revoke()
	defer t.feed.report(func(s *connect.TableStatus) { s.Lag = 0 })
	q := newQueue(t.feed)
	if err := t.assign(t.held, sink, q); err != nil {
		return err
	}
	stop, err := q.fill(t.wanted)
	if err != nil {
		return err
	}
	defer stop()
	t.feed.link.Update(func(s *connect.Status) { s.NotReady, s.Tables[0].State = "", connect.Following })

	for {
		idle, cancel := context.WithTimeout(t.wanted, checkEvery)
		batches, err := q.take(idle)
		cancel()
		switch {
		case len(batches) > 0:
			if err = sink.Write(t.held, t, batches); err == nil {
				q.written(batches)
			}
		case t.wanted.Err() != nil:
			return err
		case err == nil:
			err = t.check(sink)
		}
		if err != nil {
			return err
		}
	}
}

const (
	checkEvery   = 3 * time.Second
	checkTimeout = 15 * time.Second
)

func (t *Tenure) check(sink Sink) error {
	ctx, cancel := context.WithTimeout(t.wanted, checkTimeout)
	defer cancel()
	if err := sink.Check(ctx, t); t.wanted.Err() == nil {
		return err
	}
	return nil
}

func (t *Tenure) assign(ctx context.Context, sink Sink, q *queue) error {
	if len(t.partitions) == 0 {
		return nil
	}
	topic, group := t.feed.topic, t.feed.link.AppID
	commits, err := kafka.GroupOffsets(ctx, t.admin, group)
	if err != nil {
		return acl.Denied(err, acl.Group(group))
	}
	own := map[string][]int32{topic.Name: t.partitions}
	starts, startsErr := kafka.ListPartitionOffsets(ctx, t.admin, kafka.LogStart, own)
	ends, endsErr := kafka.ListPartitionOffsets(ctx, t.admin, kafka.HighWatermark, own)
	if err := cmp.Or(startsErr, endsErr); err != nil {
		return err
	}
	// All of that was asked for by name.
	if topic, err = t.feed.describe(ctx, t.admin); err != nil {
		return err
	}
	for _, partition := range t.partitions {
		claim := Claim{Topic: topic, Partition: partition, Offset: -1, Oldest: starts[topic.Name][partition]}
		if commit, ok := commits.Lookup(topic.Name, partition); ok {
			claim.Offset, claim.Metadata = commit.At, commit.Metadata
		}
		start, err := sink.Assign(ctx, t, claim)
		if err != nil {
			return err
		}
		if start > ends[topic.Name][partition] { // a zombie may have written on since the end was listed
			if ends, err = kafka.ListPartitionOffsets(ctx, t.admin, kafka.HighWatermark, own); err != nil {
				return err
			}
		}
		end := ends[topic.Name][partition]
		if start < claim.Oldest || start > end {
			return kafka.OutOfRangeError(topic.Name, partition, start)
		}
		q.add(partition, start, end)
	}
	return nil
}

// Progress is what the group keeps for a partition. Metadata is UTF-8 text of at most 4,096 bytes.
type Progress struct {
	Partition int32
	Offset    int64
	Metadata  string
}

// Commit stores progress in the group, and succeeds only while no later tenure has begun.
// After an error it may be stored or not, until the tenure ends. So a sink whose
// guarantee rests on it returns the error, and one that only mirrors its offsets may go on.
func (t *Tenure) Commit(ctx context.Context, progress ...Progress) error {
	group := t.feed.link.AppID
	err := t.commit(ctx, progress)
	if err == nil {
		return nil
	}
	t.coordinator = nil
	err = fmt.Errorf("cannot commit to group %q: %w", group, acl.Denied(err, acl.Group(group), acl.Topic(t.feed.topic.Name, acl.Read)))
	if deposed(err) {
		return retry.Later(err)
	}
	return retry.Kafka(err)
}

// commit asks once. The client would ask again on a new connection, and the first
// request could then arrive late, and undo a later commit of the same generation.
func (t *Tenure) commit(ctx context.Context, progress []Progress) error {
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group, request.MemberID, request.Generation = t.feed.link.AppID, t.member, t.generation
	topic := kmsg.NewOffsetCommitRequestTopic()
	topic.Topic, topic.TopicID = t.feed.topic.Name, t.feed.topic.ID
	for _, p := range progress {
		partition := kmsg.NewOffsetCommitRequestTopicPartition()
		partition.Partition, partition.Offset, partition.Metadata = p.Partition, p.Offset, &p.Metadata
		topic.Partitions = append(topic.Partitions, partition)
	}
	request.Topics = append(request.Topics, topic)

	if t.coordinator == nil {
		found := kadm.NewClient(t.admin).FindGroupCoordinators(ctx, request.Group)[request.Group]
		if found.Err != nil {
			return found.Err
		}
		t.coordinator = t.admin.Broker(int(found.NodeID))
	}
	response, err := request.RequestWith(ctx, t.coordinator)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			err = cmp.Or(err, kerr.ErrorForCode(partition.ErrorCode))
		}
	}
	return err
}
