package engine

import "slices"

// A Barrier keeps a stream's records from their tables until those hold all that was
// written before the records were. The caller of NewBarrier asks Kafka for the Ends, which
// is thus done after the records were written, and hands it to AwaitBarrier.
//
// A table that is read in place has then only to be read that far. One behind a repartition
// must come past the latest instant that its sources' tasks had reached with those offsets.
type Barrier struct {
	Ends map[TopicPartition]int64 // open transactions included

	covers map[*input]int64 // the offsets below which it lets records through
}

// NewBarrier returns nil unless records have been fed that no barrier covers. It is told
// how far an input's partition is known to go, so that one barrier serves a whole backlog.
func (t *Task) NewBarrier(end func(input int) int64) *Barrier {
	if !slices.ContainsFunc(t.inputs, func(in *input) bool { return len(in.timeline.Awaits) > 0 && in.fed > in.covered }) {
		return nil
	}
	b := &Barrier{Ends: map[TopicPartition]int64{}, covers: map[*input]int64{}}
	for i, in := range t.inputs {
		if len(in.timeline.Awaits) > 0 && in.fed > in.covered {
			in.covered = max(in.fed, end(i))
			b.covers[in] = in.covered
			b.add(t, in.timeline.Awaits)
		}
	}
	return b
}

func (b *Barrier) add(t *Task, tables []int) {
	for _, i := range tables {
		table := t.timelines[i]
		for _, in := range table.inputs {
			b.Ends[TopicPartition{in.Topic, t.Partition}] = Never
		}
		for _, topic := range table.Sources {
			for partition := range t.Partitions[topic] {
				b.Ends[TopicPartition{topic, partition}] = Never
			}
		}
	}
}

// AwaitBarrier takes a barrier whose Ends are filled in. They must come in the order of NewBarrier.
func (t *Task) AwaitBarrier(b *Barrier) {
	for in, offset := range b.covers {
		wait := tableWait{covers: offset}
		for _, i := range in.timeline.Awaits {
			wait.tables = append(wait.tables, awaitedTable{timeline: t.timelines[i], ends: b.Ends})
		}
		in.waits = append(in.waits, wait)
	}
	t.dateBarriers()
	t.wake()
}

// A tableWait is a barrier's part for one input.
type tableWait struct {
	covers int64 // the offset below which it lets records through
	tables []awaitedTable
}

type awaitedTable struct {
	*timeline
	ends    map[TopicPartition]int64
	dated   bool
	instant Instant // that the timeline must come past
}

// dateBarriers finds the instants that the sources now show, and reports whether there were any.
func (t *Task) dateBarriers() (dated bool) {
	for _, in := range t.inputs {
		for _, wait := range in.waits {
			for i := range wait.tables {
				if table := &wait.tables[i]; !table.dated {
					table.instant, table.dated = table.date()
					dated = dated || table.dated
				}
			}
		}
	}
	return dated
}

func (a *awaitedTable) date() (latest Instant, known bool) {
	latest = NoInstant
	for _, topic := range a.Sources {
		if a.task.sources == nil {
			return latest, false
		}
		for partition := range a.task.Partitions[topic] {
			at := TopicPartition{topic, partition}
			state := a.task.sources.Partitions[at]
			if state.Offset < a.ends[at] {
				return latest, false
			}
			latest = max(latest, state.Last)
		}
	}
	return latest, true
}

func (a *awaitedTable) complete() bool {
	if !a.dated || a.instant != NoInstant && a.now <= a.instant.plus(AfterRecords) {
		return false
	}
	return !slices.ContainsFunc(a.inputs, func(in *input) bool {
		return in.position() < a.ends[TopicPartition{in.Topic, a.task.Partition}]
	})
}

// cleared reports whether the tables are complete for what the input has next.
func (in *input) cleared() bool {
	if len(in.timeline.Awaits) == 0 || in.offset() < in.passes {
		return true
	}
	for len(in.waits) > 0 && !slices.ContainsFunc(in.waits[0].tables, func(a awaitedTable) bool { return !a.complete() }) {
		in.passes, in.waits = in.waits[0].covers, in.waits[1:]
	}
	return in.offset() < in.passes
}
