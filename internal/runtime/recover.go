package runtime

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/protocol"
	"github.com/weirstreams/weir/internal/task"
)

// A recovery makes the reads of a protocol.Recovery in the background, for all the tasks
// and standbys that start together.
type recovery struct {
	*services
	*protocol.Recovery
	done    chan struct{}
	err     error
	applied map[string]int64 // as in task.Checkpoints
}

func startRecovery(s *services, reads *protocol.Recovery) *recovery {
	r := &recovery{services: s, Recovery: reads, done: make(chan struct{})}
	s.background.Go(func() {
		defer close(r.done)
		r.err = s.retry(s.alive, "the tasks' checkpoints", r.read)
	})
	return r
}

func (r *recovery) wait(ctx context.Context) error {
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *recovery) read(ctx context.Context) error {
	err := r.topics.Audit(ctx)
	for _, read := range r.Reads() {
		switch {
		case err != nil:
		case read.Kind == protocol.ReadMeta:
			err = r.readMeta(ctx)
		case read.Kind == protocol.ReadGroup:
			err = r.readGroup(ctx)
		default:
			err = r.listOffsets(ctx, read)
		}
	}
	return err
}

func (r *recovery) listOffsets(ctx context.Context, read protocol.Read) error {
	bound := map[protocol.ReadKind]kafka.Bound{
		protocol.ListStarts: kafka.LogStart, protocol.ListStable: kafka.LastStable, protocol.ListEnds: kafka.HighWatermark,
	}[read.Kind]
	listed, err := kafka.ListOffsets(ctx, r.client, bound, read.Topics...)
	*read.Into = byPartition(listed)
	return err
}

func byPartition(listed kafka.Offsets) protocol.Offsets {
	offsets := protocol.Offsets{}
	for topic, partitions := range listed {
		for partition, offset := range partitions {
			offsets[task.TopicPartition{Topic: topic, Partition: partition}] = offset
		}
	}
	return offsets
}

func (r *recovery) readMeta(ctx context.Context) error {
	contents, checkpoints, err := r.checkpoints.read(ctx)
	if err != nil {
		return err
	}
	r.topics.AdoptGaps(contents)
	r.Retention, r.applied, r.Checkpoints = contents, checkpoints.Applied, map[protocol.TaskID]task.Checkpoint{}
	for id := range r.layout.Tasks() {
		r.Checkpoints[id] = checkpoints.Of(id.Sub, id.Partition)
	}
	return nil
}

// readGroup minds only the starting tasks' partitions. Of those that other instances
// are busy with, one or another is nearly always in a transaction.
func (r *recovery) readGroup(ctx context.Context) error {
	committed, err := r.admin.FetchOffsets(kadm.RequireStable(ctx), r.AppID)
	for _, id := range r.Tasks {
		for _, input := range id.Sub.Inputs {
			err = cmp.Or(err, committed[input.Topic][id.Partition].Err)
		}
	}
	if err != nil {
		return retry.Transaction(fmt.Errorf("cannot fetch the offsets of group %q: %w", r.AppID, err))
	}
	r.Group = groupOffsets(committed)
	return nil
}

func groupOffsets(committed kadm.OffsetResponses) map[task.TopicPartition]protocol.GroupOffset {
	offsets := map[task.TopicPartition]protocol.GroupOffset{}
	committed.Each(func(o kadm.OffsetResponse) {
		if o.At >= 0 {
			offsets[task.TopicPartition{Topic: o.Topic, Partition: o.Partition}] = protocol.GroupOffset{Offset: o.At, Metadata: o.Metadata}
		}
	})
	return offsets
}

// resume returns how a task goes on, or tells an operator why it cannot.
func (r *recovery) resume(ctx context.Context, id protocol.TaskID) (protocol.Resumption, error) {
	if err := r.wait(ctx); err != nil {
		return protocol.Resumption{}, err
	}
	resume, bad := r.Resume(id)
	r.purger.allow(resume.Purge)
	for topic, from := range resume.MovedFrom {
		r.Log.Warn("following an offset that was moved by hand", "topic", topic, "partition", id.Partition, "from", from, "to", r.Group[id.In(topic)].Offset)
	}
	if bad == nil {
		return resume, r.checkTombstones(ctx, id, resume)
	}
	topic := bad.Input.Topic
	if bad.Moved {
		return resume, fmt.Errorf("%w: the offset of group %q on topic %q partition %d was moved from %d to %d, which would lose records or apply them twice. "+
			"To process the inputs again, run %s. To go on, while no instance runs:\n  %s",
			plan.ErrIncompatible, r.AppID, topic, id.Partition, bad.Position, r.Group[id.In(topic)].Offset, task.UnderNewGeneration, r.moveCommand(topic, id.Partition, bad.Position))
	}
	fix := "Run " + task.UnderNewGeneration
	if !bad.Input.Repartition && !bad.Backfill && bad.Position < bad.Start {
		fix += ". Or, to go on without those records, while no instance runs:\n  " + r.moveCommand(topic, id.Partition, bad.Start)
	}
	return resume, fmt.Errorf("%w; it now runs from %d to %d\n%s", kafka.OutOfRangeError(topic, id.Partition, bad.Position), bad.Start, bad.End, fix)
}
