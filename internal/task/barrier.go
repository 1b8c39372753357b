package task

import "slices"

// A Barrier keeps a stream's records from their tables until those hold all that was
// written before the records were. The caller of NewBarrier asks Kafka for the Ends, which
// is thus done after the records were written, and hands it to AwaitBarrier.
//
// A table that is read in place has then to be read that far, and Checked in its other partitions. One
// behind a repartition must come past the latest instant that its sources' tasks had reached with those offsets.
type Barrier struct {
	Ends map[TopicPartition]int64 // open transactions included

	// AllEnds are those of every partition of some topics. Barriers may share the slices.
	AllEnds map[string][]int64

	covers map[*input]coverage
}

// A coverage is the offset below which an input's records may go on, and how far its timeline may.
type coverage struct {
	offset  int64
	instant Instant
}

func (in *input) uncovered() bool {
	l := in.timeline
	return len(l.Awaits) > 0 && (in.fed > in.covered.offset || l.wanted > in.covered.instant && in == l.inputs[0])
}

// WantsBarrier reports whether NewBarrier has one.
func (t *Task) WantsBarrier() bool { return slices.ContainsFunc(t.ctx.Inputs.all, (*input).uncovered) }

// NewBarrier returns nil unless records have been fed that no barrier covers. It is told
// how far an input's partition is known to go, so that one barrier serves a whole backlog.
func (t *Task) NewBarrier(end func(input int) int64) *Barrier {
	if !t.WantsBarrier() {
		return nil
	}
	b := &Barrier{Ends: map[TopicPartition]int64{}, AllEnds: map[string][]int64{}, covers: map[*input]coverage{}}
	for i, in := range t.ctx.Inputs.all {
		if in.uncovered() {
			in.covered = coverage{max(in.covered.offset, in.fed, end(i)), in.timeline.wanted}
			b.covers[in] = in.covered
			b.add(&t.ctx.Time, in.timeline.Awaits)
		}
	}
	return b
}

func (b *Barrier) add(e *EventTime, tables []int) {
	for _, i := range tables {
		table := e.timelines[i]
		for _, in := range table.inputs {
			b.Ends[TopicPartition{in.Topic, e.inputs.partition}] = Never
			if in.checked && e.inputs.checked != nil {
				b.AllEnds[in.Topic] = nil
			}
		}
		for _, topic := range table.Sources {
			for partition := range e.inputs.counts[topic] {
				b.Ends[TopicPartition{topic, partition}] = Never
			}
		}
	}
}

// Fill gives the barrier all its ends, from a caller that has no need to ask for them in one request.
func (b *Barrier) Fill(counts map[string]int32, end func(TopicPartition) int64) {
	for at := range b.Ends {
		b.Ends[at] = end(at)
	}
	for topic := range b.AllEnds {
		for partition := range counts[topic] {
			b.AllEnds[topic] = append(b.AllEnds[topic], end(TopicPartition{topic, partition}))
		}
	}
}

// AwaitBarrier takes a barrier whose ends are filled in. They must come in the order of NewBarrier.
func (t *Task) AwaitBarrier(b *Barrier) {
	for in, covers := range b.covers {
		in.dropMetWaits()
		wait := tableWait{covers: covers}
		for _, i := range in.timeline.Awaits {
			wait.tables = append(wait.tables, awaitedTable{timeline: t.ctx.Time.timelines[i], ends: b.Ends, allEnds: b.AllEnds})
		}
		in.waits = append(in.waits, wait)
	}
	t.ctx.Time.dateBarriers()
	t.ctx.Time.wake()
}

// A tableWait is a barrier's part for one input.
type tableWait struct {
	covers coverage
	tables []awaitedTable
}

type awaitedTable struct {
	*timeline
	ends    map[TopicPartition]int64
	allEnds map[string][]int64
	unread  TopicPartition // a source whose task has yet to come to its end, until it is dated
	dated   bool
	instant Instant // that the timeline must come past
}

// dateBarriers finds the instants that the sources now show, and reports whether there were any.
func (e *EventTime) dateBarriers() (dated bool) {
	for _, in := range e.inputs.all {
		for _, wait := range in.waits {
			for i := range wait.tables {
				table := &wait.tables[i]
				if !table.dated {
					table.date()
					dated = dated || table.dated
				}
			}
		}
	}
	return dated
}

func (a *awaitedTable) date() {
	a.instant = NoInstant
	for _, topic := range a.Sources {
		a.instant = max(a.instant, beforeAnyRecord)
		for partition := range a.time.inputs.counts[topic] {
			a.unread = TopicPartition{topic, partition}
			if a.time.sources == nil {
				return
			}
			state := a.time.sources.Partitions[a.unread]
			if state.Offset < a.ends[a.unread] {
				return
			}
			a.instant = max(a.instant, state.Last)
		}
	}
	a.dated = true
}

// lacks returns a partition that the table has yet to take enough of, if there is one.
func (a *awaitedTable) lacks() (TopicPartition, bool) {
	if !a.dated {
		return a.unread, true
	}
	if a.instant != NoInstant && a.now < a.instant.idle() {
		return a.heldBy(), true
	}
	for _, in := range a.inputs {
		at := TopicPartition{in.Topic, a.time.inputs.partition}
		if in.position() < a.ends[at] {
			return at, true
		}
		if ends := a.allEnds[in.Topic]; ends != nil {
			if other, lacks := a.time.inputs.checked.lacks(in.Topic, ends, &a.time.inputs.waiter); lacks {
				return other, true
			}
		}
	}
	return TopicPartition{}, false
}

func (w *tableWait) lacks() (TopicPartition, bool) {
	for i := range w.tables {
		if at, lacks := w.tables[i].lacks(); lacks {
			return at, true
		}
	}
	return TopicPartition{}, false
}

// dropMetWaits keeps them from gathering while only watermarks come.
func (in *input) dropMetWaits() {
	for len(in.waits) > 0 {
		if _, lacks := in.waits[0].lacks(); lacks {
			return
		}
		in.passes, in.waits = in.waits[0].covers, in.waits[1:]
	}
}

// cleared reports whether the tables are complete for what the input has next.
func (in *input) cleared() bool {
	if len(in.timeline.Awaits) == 0 {
		return true
	}
	if in.offset() >= in.passes.offset {
		in.dropMetWaits()
	}
	return in.offset() < in.passes.offset
}

// gate returns how far the timeline may go towards an instant. A record that has passed its
// barrier takes the time with it. Otherwise the time needs a barrier of its own.
func (l *timeline) gate(to Instant, first *input) Instant {
	if !l.Gated || to <= l.now || first != nil && first.cleared() {
		return to
	}
	l.wanted = max(l.wanted, to)
	in := l.inputs[0]
	in.dropMetWaits()
	return min(to, in.passes.instant)
}

// awaitedTable returns a partition of a table for which one of the timeline's records waits.
func (l *timeline) awaitedTable() (TopicPartition, bool) {
	for _, in := range l.inputs {
		if l.stalled && in.hasQueued() && len(in.waits) > 0 && in.offset() >= in.passes.offset {
			return in.waits[0].lacks()
		}
	}
	return TopicPartition{}, false
}

// AwaitedTable returns a partition of a table for which a record waits, if there is one.
func (t *Task) AwaitedTable() (TopicPartition, bool) {
	for _, l := range t.ctx.Time.timelines {
		if at, waits := l.awaitedTable(); waits {
			return at, true
		}
	}
	return TopicPartition{}, false
}

// BarriersPassed returns a number that grows whenever records are let through.
func (t *Task) BarriersPassed() (sum int64) {
	for _, in := range t.ctx.Inputs.all {
		sum += in.passes.offset
	}
	return sum
}
