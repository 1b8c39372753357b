package task

import (
	"cmp"
	"slices"
)

// EventTime holds a task's timelines, and the watermarks and clocks of its steps. The
// package's doc says how they work together.
type EventTime struct {
	timelines  []*timeline
	turn       int       // the timeline that goes first
	active     *timeline // the last to go, whose record is being processed or whose time has made the timers due
	watermarks []*Watermark
	clocks     []*Clock

	saved          map[string]int64 // a Checkpoint's Clocks
	savedInFormat1 bool

	sources *Sources
	today   func() int64
	present int64 // as of the last Run

	inputs *Inputs
	timers *Timers
	undo   *Undo
}

func (e *EventTime) openTimelines(declared []Timeline, times map[string]InputTime) {
	if len(declared) == 0 {
		declared = []Timeline{{}}
	}
	for _, d := range declared {
		e.timelines = append(e.timelines, &timeline{Timeline: d, time: e, now: lastInstant, wanted: NoInstant})
	}
	for _, in := range e.inputs.all {
		in.timeline, in.covered.instant, in.passes.instant = e.timelines[in.Timeline], NoInstant, NoInstant
		if count, known := e.inputs.counts[in.Topic]; known && e.inputs.partition >= count {
			continue
		}
		saved, ok := times[in.Topic]
		if !ok {
			saved = InputTime{Now: NoInstant, Next: NoInstant, Last: NoInstant}
		}
		l := in.timeline
		l.inputs, l.now, l.slowest = append(l.inputs, in), min(l.now, saved.Now), in
		if saved.Active {
			e.active = l
		}
		switch {
		case in.Repartition && (l.Order != Untimed || len(saved.Channels) > 0):
			in.merger = newMerger(e.inputs, in, saved.Channels)
		case l.Order != Untimed:
			in.source = &sourceTime{next: saved.Next, last: saved.Last, ahead: slices.Clone(saved.Ahead), maxJump: in.MaxJump, maxClockSkew: in.MaxClockSkew}
		}
	}
	for _, l := range e.timelines {
		for _, table := range l.Awaits {
			e.timelines[table].awaitedBy = append(e.timelines[table].awaitedBy, l)
		}
		// A record sees the rows of its own millisecond.
		slices.SortStableFunc(l.inputs, func(a, b *input) int { return cmp.Compare(a.Priority, b.Priority) })
	}
}

// wake has the timelines look again.
func (e *EventTime) wake() {
	for _, l := range e.timelines {
		l.stalled = false
	}
}

// readyTimeline keeps to one timeline for as long as it can go on. Each Run begins with
// the next, so that none starves.
func (e *EventTime) readyTimeline() *timeline {
	if woken := &e.inputs.waiter.woken; woken.Load() {
		woken.Store(false)
		e.wake()
	}
	for i := range e.timelines {
		l := e.timelines[(e.turn+i)%len(e.timelines)]
		if l.ready() {
			return l
		}
	}
	return nil
}

// Present returns the time beyond which a record is ahead of the wall clock.
func (e *EventTime) Present() int64 {
	if e.today == nil {
		return latestTime
	}
	return e.today()
}

// Instant returns where a timeline stands.
func (e *EventTime) Instant(timeline int) Instant { return e.timelines[timeline].now }

// TimeAt returns a timeline's time, were it that much further on.
func (e *EventTime) TimeAt(timeline int, shift Instant) int64 {
	return e.timelines[timeline].now.plus(shift).Time()
}

// Watermark sets up that of a step.
func (e *EventTime) Watermark(rule WatermarkRule) *Watermark {
	w := &Watermark{WatermarkRule: rule, floor: e.savedEventTime(rule.Step)}
	e.restoreClosed(w)
	w.redated = e.redatedMark(rule.Step, rule.RedatedBy, func() { w.floor = w.now })
	if len(rule.RedatedBy) > 0 {
		w.seen = e.Clock(rule.Step + "/seen")
	}
	e.watermarks = append(e.watermarks, w)
	for _, i := range rule.Timelines {
		l := e.timelines[i]
		l.watermarks, w.timelines = append(l.watermarks, w), append(w.timelines, l)
	}
	w.update()
	return w
}

// Clock returns the clock with a name that is the step's own.
func (e *EventTime) Clock(name string) *Clock {
	c := &Clock{time: e, name: name, now: e.savedClock(name)}
	e.clocks = append(e.clocks, c)
	return c
}

func (e *EventTime) savedClock(name string) int64 {
	saved, ok := e.saved[name]
	if !ok {
		return NoTime
	}
	return saved
}

// EventClock is Clock for an event time.
func (e *EventTime) EventClock(name string) *Clock {
	c := e.Clock(name)
	c.now = e.savedEventTime(name)
	return c
}

// savedEventTime brings back to the present a time of format 1, which a record from the future could move.
func (e *EventTime) savedEventTime(name string) int64 {
	const minute = 60_000
	saved := e.savedClock(name)
	if e.savedInFormat1 && saved > Plus(e.Present(), minute) {
		return e.Present()
	}
	return saved
}

func (e *EventTime) recordClocks() {
	record := func(name string, now int64) {
		if now == NoTime || now == Never {
			return
		}
		if e.saved == nil {
			e.saved = map[string]int64{}
		}
		e.saved[name] = now
	}
	for _, c := range e.clocks {
		record(c.name, c.now)
	}
	for _, w := range e.watermarks {
		record(w.Step, w.now)
		record(w.closedClock(), e.closedToRecord(w))
	}
}

func (e *EventTime) redatedMark(name string, by []*Redating, before func()) redatedMark {
	if len(by) == 0 {
		return redatedMark{}
	}
	m := redatedMark{e.Clock(name + "/redated")}
	for _, r := range by {
		r.marks = append(r.marks, func() {
			if !m.set() {
				before()
				m.clock.now = 0
			}
		})
	}
	return m
}
