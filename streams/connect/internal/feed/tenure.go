package feed

import (
	"cmp"
	"context"
	"time"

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
