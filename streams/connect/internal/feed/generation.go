package feed

import (
	"cmp"
	"context"
	"fmt"
	"slices"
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

// A Generation is one of the group, during which an instance owns some partitions.
// Its methods are for the sink to call within Assign, Write and Check.
type Generation struct {
	*assignment
	feed        *Feed
	admin       *kgo.Client
	letters     *deadLetterWriter
	coordinator *kgo.Broker // nil until it is needed, and after a failure
	topic       kafka.Topic // as it began
	tombstones  tombstoneGuard
}

func (gen *Generation) serve(sink Sink) error {
	defer sink.Revoke()
	defer gen.feed.report(func(s *connect.TableStatus) { s.Lag = 0 })
	q := newQueue(gen.feed)
	if err := gen.assign(gen.untilLost, sink, q); err != nil {
		return err
	}
	stop, err := q.fill(gen.untilRevoked)
	if err != nil {
		return err
	}
	defer stop()
	gen.feed.link.Update(func(s *connect.Status) {
		s.NotReady = ""
		if s.Tables[0].State != connect.Loading { // which is the sink's to begin and end
			s.Tables[0].State = connect.Following
		}
	})

	for {
		idle, cancel := context.WithTimeout(gen.untilRevoked, checkEvery)
		batches, err := q.take(idle)
		cancel()
		switch {
		case len(batches) > 0:
			err = gen.write(sink, q, batches)
		case gen.untilRevoked.Err() != nil:
			return err
		case err == nil:
			err = gen.check(sink)
		}
		if err == nil {
			err = gen.tombstones.keepUp(gen.untilLost)
		}
		if err != nil {
			return err
		}
	}
}

func (gen *Generation) write(sink Sink, q *queue, batches []Batch) error {
	if err := gen.tombstones.admit(gen.untilLost, batches); err != nil {
		return err
	}
	if err := sink.Write(gen.untilLost, gen, batches); err != nil {
		return err
	}
	gen.tombstones.written(batches)
	q.written(batches)
	return nil
}

const (
	checkEvery   = 3 * time.Second
	checkTimeout = 15 * time.Second
)

func (gen *Generation) check(sink Sink) error {
	ctx, cancel := context.WithTimeout(gen.untilRevoked, checkTimeout)
	defer cancel()
	if err := sink.Check(ctx, gen); gen.untilRevoked.Err() == nil {
		return err
	}
	return nil
}

func (gen *Generation) assign(ctx context.Context, sink Sink, q *queue) error {
	if len(gen.partitions) == 0 {
		return nil
	}
	topic, group := gen.feed.topic, gen.feed.link.AppID
	commits, err := kafka.GroupOffsets(ctx, gen.admin, group)
	if err != nil {
		return acl.Denied(err, acl.Group(group))
	}
	own := map[string][]int32{topic.Name: gen.partitions}
	starts, startsErr := kafka.ListPartitionOffsets(ctx, gen.admin, kafka.LogStart, own)
	ends, endsErr := kafka.ListPartitionOffsets(ctx, gen.admin, kafka.HighWatermark, own)
	if err := cmp.Or(startsErr, endsErr); err != nil {
		return err
	}
	// All of that was asked for by name.
	if topic, err = gen.feed.describe(ctx, gen.admin); err != nil {
		return err
	}
	gen.topic = topic
	if err := gen.tombstones.readRetention(ctx); err != nil {
		return err
	}
	for _, partition := range gen.partitions {
		claim := Claim{Topic: topic, Partition: partition, Offset: -1, Oldest: starts[topic.Name][partition], End: ends[topic.Name][partition]}
		if commit, ok := commits.Lookup(topic.Name, partition); ok {
			claim.Offset, claim.Metadata = commit.At, commit.Metadata
		}
		start, err := sink.Assign(ctx, gen, claim)
		if err != nil {
			return err
		}
		if start > ends[topic.Name][partition] { // a zombie may have written on since the end was listed
			if ends, err = kafka.ListPartitionOffsets(ctx, gen.admin, kafka.HighWatermark, own); err != nil {
				return err
			}
		}
		end := ends[topic.Name][partition]
		if start < claim.Oldest || start > end {
			return kafka.OutOfRangeError(topic.Name, partition, start)
		}
		q.add(partition, start, end)
		gen.tombstones.add(claim, start)
	}
	return nil
}

// Number is the same for all members of a generation.
func (gen *Generation) Number() int32 { return gen.generation }

// Others returns the group's progress in the partitions of other members.
func (gen *Generation) Others(ctx context.Context) (others []Progress, err error) {
	if len(gen.partitions) > 0 && len(gen.partitions) == int(gen.topic.Partitions) {
		return nil, nil
	}
	commits, err := kafka.GroupOffsets(ctx, gen.admin, gen.feed.link.AppID)
	for partition, commit := range commits[gen.feed.topic.Name] {
		if !slices.Contains(gen.partitions, partition) {
			others = append(others, Progress{partition, commit.At, commit.Metadata})
		}
	}
	return others, err
}

// Progress is what the group keeps for a partition. Metadata is UTF-8 text of at most 4,096 bytes.
type Progress struct {
	Partition int32
	Offset    int64
	Metadata  string
}

// Commit stores progress in the group, and succeeds only while no later generation has begun.
// After an error it may be stored or not, until the generation ends. So a sink whose
// guarantee rests on it returns the error, and one that only mirrors its offsets may go on.
func (gen *Generation) Commit(ctx context.Context, progress ...Progress) error {
	group := gen.feed.link.AppID
	err := gen.commit(ctx, progress)
	if err == nil {
		return nil
	}
	gen.coordinator = nil
	err = fmt.Errorf("cannot commit to group %q: %w", group, acl.Denied(err, acl.Group(group), acl.Topic(gen.feed.topic.Name, acl.Read)))
	if staleGeneration(err) {
		return retry.Later(err)
	}
	return retry.Kafka(err)
}

// commit asks once. The client would ask again on a new connection, and the first
// request could then arrive late, and undo a later commit of the same generation.
func (gen *Generation) commit(ctx context.Context, progress []Progress) error {
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group, request.MemberID, request.Generation = gen.feed.link.AppID, gen.member, gen.generation
	topic := kmsg.NewOffsetCommitRequestTopic()
	topic.Topic, topic.TopicID = gen.feed.topic.Name, gen.feed.topic.ID
	for _, p := range progress {
		partition := kmsg.NewOffsetCommitRequestTopicPartition()
		partition.Partition, partition.Offset, partition.Metadata = p.Partition, p.Offset, new(gen.tombstones.stamp(p))
		topic.Partitions = append(topic.Partitions, partition)
	}
	request.Topics = append(request.Topics, topic)

	if gen.coordinator == nil {
		found := kadm.NewClient(gen.admin).FindGroupCoordinators(ctx, request.Group)[request.Group]
		if found.Err != nil {
			return found.Err
		}
		gen.coordinator = gen.admin.Broker(int(found.NodeID))
	}
	response, err := request.RequestWith(ctx, gen.coordinator)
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
