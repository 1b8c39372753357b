package task

import "slices"

// A timeline decides which of some inputs goes next, and when time moves on.
type timeline struct {
	Timeline
	time       *EventTime
	inputs     []*input // those that have the task's partition, tables first
	watermarks []*Watermark
	awaitedBy  []*timeline
	now        Instant
	wanted     Instant // if it is Gated
	slowest    *input
	stalled    bool // it cannot go on until something changes
}

// A nextRecord is what an input has next.
type nextRecord struct {
	ready bool    // a record is there
	at    Instant // that record's, or else the earliest that must be waited for
	floor Instant // nothing earlier is to come
}

// ready reports whether next may find something to do.
func (l *timeline) ready() bool {
	if l.Order != Untimed || l.stalled {
		return !l.stalled
	}
	ready := false
	for _, in := range l.inputs {
		if !in.hasQueued() && in.isBehind() {
			return false
		}
		ready = ready || in.hasQueued()
	}
	return ready
}

// next returns the input whose turn it is. With none, either a timer has fallen due or
// the timeline has stalled.
func (l *timeline) next() (*input, error) {
	inputs := l.time.inputs
	var first, absent *input
	var firstAt, absentAt, floor Instant
	absentFirst := false // at equal instants
	for i, in := range l.inputs {
		inputs.halted = len(in.queue) > 0 && in.head().Offset >= in.halt
		if inputs.halted {
			return nil, nil
		}
		if in.merger == nil && in.hasQueued() && in.head().Control {
			return in, nil
		}
		inputs.enter(in)
		p, err := in.peek()
		if err != nil {
			return nil, err
		}
		inputs.current = nil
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
	e := l.time
	if e.sources == nil || e.inputs.sub.Change.Cut || !e.sources.Groups[l.Group].HasIdle || !slices.ContainsFunc(l.inputs, func(in *input) bool { return in.merger != nil }) {
		return
	}
	for _, in := range l.inputs {
		if in.source != nil && in.readAhead(e.present) {
			e.inputs.moved = true
		}
	}
}

// advance moves time on, but no further than the first instant at which a timer falls
// due, and reports whether one has. None is due beforehand.
func (l *timeline) advance(to Instant) (due bool) {
	dueAt := func(at Instant) bool {
		l.set(at)
		return l.time.timers.due() != nil
	}
	from := l.now
	l.time.inputs.moved = true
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
		return in.isBehind() || in.hasQueued() || in.merger != nil && in.merger.behind()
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
	return TopicPartition{l.slowest.Topic, l.time.inputs.partition}
}

func (l *timeline) watermarkToSend() sentWatermark { return sentWatermark{l.now, l.behind()} }
