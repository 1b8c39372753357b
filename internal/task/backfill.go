package task

import (
	"fmt"
	"slices"
	"sync/atomic"
)

// A Backfill is a second reading of a topic, outside the consumer group. It is fed like an
// input, under the index that follows those of the Inputs.
//
// That of an input follows the task's own position in it. Its records are for the steps that
// are Filling, and the input's for those that are Kept. Once it has caught up it ends, and the
// input's records are for Everyone. So each step gets each record once, and in order.
//
// That of any other topic reads it to the end that it has in the backfill's Stage.
type Backfill struct {
	Name   string // in the checkpoint
	Topic  string
	Stage  int
	Writes []string // as in a ScanPlan
}

// backfillEnded is the position of one that has caught up with its input.
const backfillEnded = -1

type backfill struct {
	Backfill
	reader  *input
	live    *input // nil unless the topic is an input
	from    int64
	ended   bool
	blocked func() bool
	stages  *Stages
}

func (s *Stages) openBackfills(from Checkpoint) {
	for _, declared := range s.change.Backfills {
		next := from.Backfills[declared.Name]
		b := &backfill{Backfill: declared, from: next, stages: s, blocked: s.inputs.blockedBy(declared.Writes)}
		b.reader = &input{Input: Input{Topic: b.Topic}, next: next, stages: s, rereads: true}
		i := s.inputs.sub.InputIndex(b.Topic)
		if i >= 0 {
			b.live, s.inputs.all[i].backfill = s.inputs.all[i], b
		}
		b.ended = next == backfillEnded || b.live != nil && (b.Stage <= s.ended || b.caughtUp())
		s.backfills = append(s.backfills, b)
	}
}

// OnBackfill sets the step that takes the records of a topic's backfill.
func (s *Stages) OnBackfill(topic, step string, take func(*Record) error) {
	in := s.backfills[slices.IndexFunc(s.backfills, func(b *backfill) bool { return b.Topic == topic })].reader
	in.step, in.onRecord = step, tolerant(s.inputs, in, take, func(r *Record) Record { return *r })
}

// BackfillWanted reports whether the backfill with a feed's index still needs records.
func (t *Task) BackfillWanted(index int) bool {
	return t.ctx.Stages.backfills[index-len(t.sub.Inputs)].wanted()
}

func (b *backfill) wanted() bool { return !b.ended && b.stages.ended < b.Stage }

func (b *backfill) caughtUp() bool {
	return b.reader.next >= b.live.next || len(b.reader.queue) > 0 && b.reader.head().Offset >= b.live.next
}

func (b *backfill) end() int64 {
	if b.live != nil {
		return b.live.next
	}
	return b.stages.ends[TopicPartition{b.Topic, b.stages.inputs.partition}]
}

func (b *backfill) reached() bool { return !b.wanted() || b.live == nil && b.reader.next >= b.end() }

func (b *backfill) ready() bool {
	return b.wanted() && (b.live != nil && b.caughtUp() || len(b.reader.queue) > 0 && !b.blocked())
}

func (b *backfill) run() (size int, err error) {
	if b.live != nil && b.caughtUp() {
		b.ended, b.reader.queue, b.reader.queued = true, nil, 0
		return timerSize, nil
	}
	if b.live != nil {
		b.stages.Audience = Filling
	}
	b.stages.inputs.enter(b.reader)
	head := b.reader.head()
	if !head.Control {
		if err := b.reader.onRecord(head); err != nil {
			return 0, err
		}
	}
	b.stages.inputs.current = nil
	size = head.Size()
	b.reader.pop()
	return size, nil
}

func (b *backfill) save(next *Checkpoint) {
	position := b.reader.next
	if b.ended {
		position = backfillEnded
	}
	setEntry(&next.Backfills, b.Name, position)
}

func (b *backfill) progress() Progress {
	return Progress{What: fmt.Sprintf("reading topic %q again", b.Topic), Done: b.reader.next - b.from, Total: max(b.end(), b.reader.next) - b.from}
}

// BackfillEnded reports whether the position of a backfill in a checkpoint says so.
func BackfillEnded(position int64) bool { return position == backfillEnded }

// blockedBy returns a function that reports whether the readers of any of some repartition topics are far behind.
func (s *Inputs) blockedBy(topics []string) func() bool {
	var flags []*atomic.Bool
	for i := 0; i < len(topics) && s.backpressure != nil; i++ {
		flags = append(flags, s.backpressure(topics[i]))
	}
	return func() bool { return slices.ContainsFunc(flags, (*atomic.Bool).Load) }
}
