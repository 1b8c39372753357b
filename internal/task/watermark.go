package task

import "cmp"

// A WatermarkRule says how a step's watermark follows from its task's timelines.
type WatermarkRule struct {
	Step      string
	Timelines []int

	// Derive returns the watermark as it would be with every timeline that much further on.
	Derive func(shift Instant) int64

	// FullGrace is the one that this release gives the step. FirstGrace is as in GraceHistory.
	FullGrace, FirstGrace int64

	// Once all its sources have been quiet for DriftAfter, unless that is 0, the
	// watermark gains the time for which they have been, less DriftLag.
	DriftAfter, DriftLag int64

	// RedatedBy are the places before it where records may get other times. MaxJump is for those.
	RedatedBy []*Redating
	MaxJump   int64
}

// A Watermark is the event time up to which a step's input is complete. Only the task moves it.
type Watermark struct {
	WatermarkRule
	timelines []*timeline
	floor     int64 // what was committed, or reached by the wall clock
	now       int64
	closed    int64 // the watermark less the grace, as committed

	counted int64 // the milliseconds of the present silence that floor has gained

	seen     *Clock // nil unless it may be redated
	redated  redatedMark
	wasAhead bool // the last record that it saw was ahead of the wall clock
}

// Now returns the watermark, or NoTime.
func (w *Watermark) Now() int64 { return w.now }

// Ago returns the watermark less a span, or NoTime.
func (w *Watermark) Ago(span int64) int64 { return Plus(w.now, -span) }

// Drifts reports whether it is ahead of its records, as after it has followed the wall clock.
func (w *Watermark) Drifts() bool { return w.DriftAfter > 0 && w.floor > w.derive(0) }

func (w *Watermark) update() { w.now = max(w.floor, w.derive(0)) }

// A StepWatermark is a step's watermark, and the input partition that is furthest behind.
type StepWatermark struct {
	Step   string
	Time   int64
	HeldBy TopicPartition
}

func compareTimelines(a, b *timeline) int { return cmp.Compare(a.now, b.now) }

// Saw comes before a step acts on a record.
func (w *Watermark) Saw(time int64) {
	if w.seen == nil {
		return
	}
	present, wasAhead := w.seen.time.present, w.wasAhead
	w.wasAhead = time > present
	switch {
	case time > present && wasAhead && w.redated.set():
		time = present // more than a stray, so the records' clock is fast
	case time > present:
		time = sawNoTime
	}
	if time <= w.seen.now {
		return
	}
	if w.MaxJump > 0 && w.seen.now > sawNoTime {
		time = min(time, Plus(w.seen.now, w.MaxJump))
	}
	Save(w.seen.time.undo, &w.now)
	w.seen.Observe(time)
	w.update()
}

// derive stands still until a step that may get redated records has seen whether it does.
func (w *Watermark) derive(shift Instant) int64 {
	switch {
	case w.seen == nil || w.seen.now != NoTime && !w.redated.set():
		return w.Derive(shift)
	case w.seen.now <= sawNoTime:
		return NoTime
	}
	return Plus(w.seen.now, shift.Time())
}

// sawNoTime is what a step has seen if all its records were ahead of the wall clock.
const sawNoTime = NoTime + 1

// A user's function may give a record another time, which says nothing of how far its input
// partition has come. Once one has, the steps after it cannot go by their timeline. Each goes
// by the latest time that it has seen instead, and its grace must cover their disorder.
//
// Most such functions never change a time, so this is found out as they run. The steps after
// one are then marked for good, and its rows pass the mark on through repartitions.

// A Redating is a place where records may come with other times: a step, or a repartition's reader.
type Redating struct{ marks []func() }

// Occur comes before the first such record.
func (r *Redating) Occur() {
	for _, mark := range r.marks {
		mark()
	}
	r.marks = nil
}

// A redatedMark is kept as a clock, and so survives a restart.
type redatedMark struct{ clock *Clock }

func (m redatedMark) set() bool { return m.clock != nil && m.clock.now != NoTime }

// A Clock is a time that a step keeps for itself, and that only moves forward. It is
// committed with the checkpoint, so it survives a restart.
type Clock struct {
	time *EventTime
	name string
	now  int64
}

// Now returns the time, or NoTime.
func (c *Clock) Now() int64 { return c.now }

// Observe moves the clock up to a time.
func (c *Clock) Observe(time int64) {
	if time > c.now {
		Save(c.time.undo, &c.now)
		c.now = time
	}
}
