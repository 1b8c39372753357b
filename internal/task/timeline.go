package task

import (
	"cmp"
	"slices"
)

// A timeline decides which of some inputs goes next, and when time moves on.
type timeline struct {
	Timeline
	task       *Task
	inputs     []*input // those that have the task's partition, tables first
	watermarks []*Watermark
	awaitedBy  []*timeline
	now        Instant
	wanted     Instant // if it is Gated
	slowest    *input
	stalled    bool // it cannot go on until something changes
}

// A prospect is what an input has next.
type prospect struct {
	ready bool    // a record is there
	at    Instant // that record's, or else the earliest that must be waited for
	floor Instant // nothing earlier is to come
}

func (t *Task) openTimelines() {
	declared := t.sub.Timelines
	if len(declared) == 0 {
		declared = []Timeline{{}}
	}
	for _, d := range declared {
		t.timelines = append(t.timelines, &timeline{Timeline: d, task: t, now: lastInstant, wanted: NoInstant})
	}
	for _, in := range t.inputs {
		in.timeline, in.covered.instant, in.passes.instant = t.timelines[in.Timeline], NoInstant, NoInstant
		if count, known := t.Partitions[in.Topic]; known && t.Partition >= count {
			continue
		}
		saved, ok := t.checkpoint.Times[in.Topic]
		if !ok {
			saved = InputTime{Now: NoInstant, Next: NoInstant, Last: NoInstant}
		}
		l := in.timeline
		l.inputs, l.now, l.slowest = append(l.inputs, in), min(l.now, saved.Now), in
		if saved.Active {
			t.active = l
		}
		switch {
		case in.Repartition && (l.Order != Untimed || len(saved.Channels) > 0):
			in.merger = newMerger(t, in, saved.Channels)
		case l.Order != Untimed:
			in.source = &sourceTime{next: saved.Next, last: saved.Last, ahead: slices.Clone(saved.Ahead), maxJump: in.MaxJump, leeway: in.Leeway}
		}
	}
	for _, l := range t.timelines {
		for _, table := range l.Awaits {
			t.timelines[table].awaitedBy = append(t.timelines[table].awaitedBy, l)
		}
		// A record sees the rows of its own millisecond.
		slices.SortStableFunc(l.inputs, func(a, b *input) int { return cmp.Compare(a.Rank, b.Rank) })
	}
}

// ready reports whether next may find something to do.
func (l *timeline) ready() bool {
	if l.Order != Untimed || l.stalled {
		return !l.stalled
	}
	ready := false
	for _, in := range l.inputs {
		if !in.hasQueued() && in.behind {
			return false
		}
		ready = ready || in.hasQueued()
	}
	return ready
}

// next returns the input whose turn it is. With none, either a chore has fallen due or
// the timeline has stalled.
func (l *timeline) next() (*input, error) {
	t := l.task
	var first, absent *input
	var firstAt, absentAt, floor Instant
	absentFirst := false // at equal instants
	for i, in := range l.inputs {
		t.halted = len(in.queue) > 0 && in.head().Offset >= in.halt
		if t.halted {
			return nil, nil
		}
		if in.merger == nil && len(in.queue) > 0 && in.head().Control {
			return in, nil
		}
		t.current, t.Step = in, in.step
		p, err := in.prospect(t)
		if err != nil {
			return nil, err
		}
		t.current = nil
		switch {
		case p.ready && (first == nil || p.at < firstAt):
			first, firstAt, absentFirst = in, p.at, absent != nil
		case !p.ready && p.at != lastInstant && (absent == nil || p.at < absentAt):
			absent, absentAt, absentFirst = in, p.at, first == nil
		}
		if i == 0 || p.floor < floor {
			floor, l.slowest = p.floor, in
		}
	}
	if l.Order == Untimed {
		return l.unless(first == nil || absent != nil || !first.cleared(), first), nil
	}
	if first != nil && l.passIdle(first, firstAt) {
		return nil, nil
	}
	floor = l.gate(floor, first)
	if floor > l.now && l.advance(floor) {
		return nil, nil
	}
	if first != nil && absent != nil && waitsFor(firstAt, absentAt, absentFirst) {
		l.readAhead()
		first = nil
	}
	return l.unless(first == nil || !first.cleared(), first), nil
}

func (l *timeline) unless(stalled bool, in *input) *input {
	l.stalled = stalled
	if stalled {
		return nil
	}
	return in
}

// waitsFor reports whether a record must wait for an input that may yet give one at
// another instant. Ties go by a fixed order, so that a replay breaks them alike;
// but not where idle inputs stand, as the other may never move on from there.
func waitsFor(record, other Instant, otherFirst bool) bool {
	return record != NoInstant && (other < record || other == record && otherFirst && !record.isIdle())
}

// passIdle lets a record that has been in Kafka for long enough go before the idle
// partitions beside it. They would else learn of its time only once it was committed.
func (l *timeline) passIdle(first *input, at Instant) (passed bool) {
	if first.source == nil || len(l.inputs) == 1 || first.head().Offset >= first.source.state.Aged {
		return false
	}
	for _, in := range l.inputs {
		if in.idle() && in.source.next <= at && at != NoInstant {
			in.source.next, passed = at.plus(1), true
		}
	}
	return passed
}

// readAhead is for a timeline that waits. Its records may be what an idle partition upstream
// has to follow before it can go on, so their instants are made known before they are taken.
func (l *timeline) readAhead() {
	t := l.task
	if t.sources == nil || !t.sources.Groups[l.Group].HasIdle || !slices.ContainsFunc(l.inputs, func(in *input) bool { return in.merger != nil }) {
		return
	}
	for _, in := range l.inputs {
		if in.source != nil && in.readAhead(t.present) {
			t.moved = true
		}
	}
}

// advance moves time on, but no further than the first instant at which a chore falls
// due, and reports whether one has. None is due beforehand.
func (l *timeline) advance(to Instant) (due bool) {
	dueAt := func(at Instant) bool {
		l.set(at)
		return l.task.dueChore() != nil
	}
	from := l.now
	l.task.moved = true
	if !dueAt(to) {
		return false
	}
	// Few fall due beyond a millisecond's first phase, so the milliseconds are searched first.
	inRange := func(at Instant) Instant { return min(max(at, from+1), to) }
	millisecond := leastTrue(from>>phaseBits, to>>phaseBits, func(ms Instant) bool { return dueAt(inRange(ms<<phaseBits | lastPhase)) })
	begins := inRange(millisecond << phaseBits)
	if !dueAt(begins) {
		l.set(leastTrue(begins, inRange(begins|lastPhase), dueAt))
	}
	return true
}

// leastTrue is a binary search from low to high, at which test is known to hold.
func leastTrue(low, high Instant, test func(Instant) bool) Instant {
	for low < high {
		middle := low + (high-low)/2
		if test(middle) {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return high
}

func (l *timeline) set(now Instant) {
	l.now = now
	for _, w := range l.watermarks {
		w.update()
	}
}

// behind reports whether more input is known to be on its way.
func (l *timeline) behind() bool {
	return slices.ContainsFunc(l.inputs, func(in *input) bool {
		return in.behind || in.hasQueued() || in.merger != nil && in.merger.behind()
	})
}

func (l *timeline) heldBy() TopicPartition {
	table, waits := l.awaitedTable()
	switch {
	case waits:
		return table
	case l.slowest == nil:
		return TopicPartition{}
	case l.slowest.merger != nil:
		return l.slowest.merger.heldBy()
	}
	return TopicPartition{l.slowest.Topic, l.task.Partition}
}

// wake has the timelines look again.
func (t *Task) wake() {
	for _, l := range t.timelines {
		l.stalled = false
	}
}

// readyTimeline keeps to one timeline for as long as it can go on. Each Run begins with
// the next, so that none starves.
func (t *Task) readyTimeline() *timeline {
	for i := range t.timelines {
		l := t.timelines[(t.turn+i)%len(t.timelines)]
		if l.ready() {
			return l
		}
	}
	return nil
}
