package feed

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/retry"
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
	admin, topic, group := kadm.NewClient(t.admin), t.feed.topic, t.feed.link.AppID
	commits, err := admin.FetchOffsets(ctx, group)
	if err = cmp.Or(err, commits.Error()); err != nil {
		return retry.Kafka(fmt.Errorf("cannot read the offsets of group %q: %w", group, acl.Denied(err, acl.Group(group))))
	}
	starts, startsErr := admin.ListStartOffsets(ctx, topic.Name)
	ends, endsErr := admin.ListEndOffsets(ctx, topic.Name)
	if err := cmp.Or(startsErr, endsErr, starts.Error(), ends.Error()); err != nil {
		return retry.Kafka(fmt.Errorf("cannot list the offsets of topic %q: %w", topic.Name, acl.Denied(err, acl.Topic(topic.Name, acl.Read))))
	}
	// All of that was asked for by name.
	if topic, err = t.feed.describe(ctx, t.admin); err != nil {
		return err
	}
	for _, partition := range t.partitions {
		oldest, hasStart := starts.Lookup(topic.Name, partition)
		end, hasEnd := ends.Lookup(topic.Name, partition)
		if !hasStart || !hasEnd {
			return retry.Later(fmt.Errorf("topic %q partition %d is too new to have offsets", topic.Name, partition))
		}
		claim := Claim{Topic: topic, Partition: partition, Offset: -1, Oldest: oldest.Offset}
		if commit, ok := commits.Lookup(topic.Name, partition); ok && commit.At >= 0 {
			claim.Offset, claim.Metadata = commit.At, commit.Metadata
		}
		start, err := sink.Assign(ctx, t, claim)
		if err != nil {
			return err
		}
		if start > end.Offset { // a zombie may have written on since the end was listed
			ends, err = admin.ListEndOffsets(ctx, topic.Name)
			if cmp.Or(err, ends.Error()) != nil {
				return retry.Kafka(fmt.Errorf("cannot list the offsets of topic %q: %w", topic.Name, cmp.Or(err, ends.Error())))
			}
			end, _ = ends.Lookup(topic.Name, partition)
		}
		if start < oldest.Offset || start > end.Offset {
			return kafka.FetchError(topic.Name, partition, start, kerr.OffsetOutOfRange)
		}
		q.add(partition, start, end.Offset)
	}
	return nil
}
