package streams

import (
	"crypto/rand"
	"fmt"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/task"
)

// recover brings the task to its last commit. It is the one way in: after a
// start, a crash, a rebalance or an abort.
func (t *activeTask) recover(s *survey) error {
	if err := s.wait(t.ctx); err != nil {
		return err
	}
	committed := s.meta.Checkpoints[t.key()]
	t.in.purger.allow(t.taskID, committed)
	from, err := t.position(s, committed)
	if err != nil {
		return err
	}
	from.OutputHeaders = t.outputHeaders(s)
	stores, err := t.in.openStores(t.ctx, t.taskID, s)
	if err != nil {
		return err
	}
	t.restoring.Store(stores)
	if err := stores.catchUp(t.ctx); err != nil {
		return err
	}
	for _, tail := range stores.tails {
		t.stores[tail.name] = tail.store
	}

	t.globals = t.in.globals.Readers()
	env := task.Env{
		Surroundings: task.Surroundings{Globals: t.globals, Describe: t.describe, Backpressure: t.in.repartitions.backpressure},

		Partitions: t.in.topics.Partitions, Limits: t.in.topics.Limits, Rules: t.in.topics.Rules, Stores: t.stores, CacheBytes: t.in.cacheBytes(),
		KeyHeaders: &t.in.keyHeaders, WriterID: make([]byte, 12), Wait: t.waitForService, Now: time.Now,

		Today: func() int64 { return time.Now().UnixMilli() }, MergeBytes: t.in.mergeBytes(),
		Spill: func() (task.SpillFile, error) { return t.in.db.TempFile() },
	}
	rand.Read(env.WriterID)
	env.Await = t.awaitCall
	if t.engine, err = task.NewTask(t.sub, t.partition, env, from); err != nil {
		return err
	}
	if !maps.Equal(from.Offsets, committed.Offsets) {
		t.engine.Touch() // with no checkpoint, records that expire unread would go unnoticed
	}
	if t.sub.GoesByTime() {
		t.engine.Touch() // others learn its time from the group's offsets, which may have expired
	}
	t.pending = t.engine.Pending()
	if t.halt != nil {
		t.engine.HaltAt(t.halt.Topic, t.halt.Offset)
	}
	for i, input := range t.in.inputsOf(t.taskID) {
		next := from.Offsets[input.Topic]
		feed := &feed{topicPartition: topicPartition{input.Topic, t.partition}, task: t, index: i, next: next}
		feed.committed.Store(next)
		feed.reaches(s.stable[input.Topic][t.partition].Offset)
		feed.intake = intake{taken: next, more: next < feed.end.Load()}
		t.feeds = append(t.feeds, feed)
	}
	return t.learnEnds()
}

// outputHeaders are the task's own, or for an output that it has yet to write to,
// those of another partition. Whoever joins that topic needs one header in all of it.
func (t *activeTask) outputHeaders(s *survey) map[string][]byte {
	headers := maps.Clone(s.outputHeaders[t.sub])
	maps.Copy(headers, s.meta.Checkpoints[t.key()].OutputHeaders)
	return headers
}

// position returns where the task goes on: at its checkpoint, unless an operator
// has moved the group's offset.
func (t *activeTask) position(s *survey, committed task.Checkpoint) (task.Checkpoint, error) {
	from := committed
	from.Offsets = map[string]int64{}
	for _, input := range t.in.inputsOf(t.taskID) {
		next, begun := committed.Offsets[input.Topic]
		if !begun && !input.Repartition {
			next = s.starts[input.Topic][t.partition].Offset
		}
		if group, ok := s.group.Lookup(input.Topic, t.partition); ok && group.At >= 0 && group.At != next && !isSealed(group.At, group.Metadata) {
			if input.Repartition || (input.Stateful || t.sub.Times(input)) && begun && group.At < next {
				return from, fmt.Errorf("%w: the offset of group %q on topic %q partition %d was moved from %d to %d, which would lose records or apply them twice. "+
					"To process the inputs again, run %s. To go on, while no instance runs:\n  %s",
					ErrIncompatible, t.in.config.AppID, input.Topic, t.partition, next, group.At, task.UnderNewAppID, t.in.moveCommand(input.Topic, t.partition, next))
			}
			t.in.log.Warn("following an offset that was moved by hand", "topic", input.Topic, "partition", t.partition, "from", next, "to", group.At)
			next = group.At
		}
		if start, end := s.starts[input.Topic][t.partition].Offset, s.ends[input.Topic][t.partition].Offset; next < start || next > end {
			return from, t.gapError(input, next, start, end)
		}
		from.Offsets[input.Topic] = next
	}
	return from, nil
}

func (t *activeTask) gapError(input task.Input, position, start, end int64) error {
	fix := "Run " + task.UnderNewAppID
	if !input.Repartition && position < start {
		fix += ". Or, to go on without those records, while no instance runs:\n  " + t.in.moveCommand(input.Topic, t.partition, start)
	}
	return fmt.Errorf("%w; it now runs from %d to %d\n%s", kafka.FetchError(input.Topic, t.partition, position, kerr.OffsetOutOfRange), start, end, fix)
}

// moveCommand returns the command with which an operator sets the app's offset.
func (in *instance) moveCommand(topic string, partition int32, offset int64) string {
	return fmt.Sprintf("kafka-consumer-groups.sh --bootstrap-server %s --group %s --reset-offsets --topic %s:%d --to-offset %d --execute",
		in.config.Brokers[0], in.config.AppID, topic, partition, offset)
}
