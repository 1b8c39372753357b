package engine

import (
	"cmp"
	"slices"
	"time"
)

// A WatermarkRule says how a step's watermark follows from its task's timelines.
type WatermarkRule struct {
	Step      string
	Timelines []int

	// Derive returns the watermark as it would be with every timeline that much further on.
	Derive func(shift Instant) int64

	// Once all its sources have been quiet for DriftAfter, unless that is 0, the
	// watermark gains the time for which they have been, less DriftLag.
	DriftAfter, DriftLag int64

	// MayBeRedated says that a step before it can give records other times. MaxJump is for those.
	MayBeRedated bool
	MaxJump      int64
}

// A Watermark is the event time up to which a step's input is complete. Only the engine moves it.
type Watermark struct {
	WatermarkRule
	floor int64 // what was committed, or reached by the wall clock
	now   int64

	seen    *Clock // nil unless it MayBeRedated
	redated bool
}

// Watermark sets up that of a step.
func (t *Task) Watermark(rule WatermarkRule) *Watermark {
	w := &Watermark{WatermarkRule: rule, floor: t.savedClock(rule.Step)}
	if t.checkpoint.Times == nil && w.floor > Plus(t.Present(), int64(time.Minute/time.Millisecond)) {
		// Format 1 let a record from the future move a step's time, and all since were late.
		w.floor = t.Present()
	}
	if rule.MayBeRedated {
		w.seen = t.Clock(rule.Step + "/seen")
	}
	t.watermarks = append(t.watermarks, w)
	for _, i := range rule.Timelines {
		l := t.timelines[i]
		l.watermarks, w.redated = append(l.watermarks, w), w.redated || l.redated
	}
	w.update()
	return w
}

// Now returns the watermark, or NoTime.
func (w *Watermark) Now() int64 { return w.now }

// Ago returns the watermark less a span, or NoTime.
func (w *Watermark) Ago(span int64) int64 { return Plus(w.now, -span) }

// Drifts reports whether it is ahead of its records, as after it has followed the wall clock.
func (w *Watermark) Drifts() bool { return w.DriftAfter > 0 && w.floor > w.derive(0) }

func (w *Watermark) update() { w.now = max(w.floor, w.derive(0)) }

// Instant returns where a timeline stands.
func (t *Task) Instant(timeline int) Instant { return t.timelines[timeline].now }

// TimeAt returns a timeline's time, were it that much further on.
func (t *Task) TimeAt(timeline int, shift Instant) int64 {
	return t.timelines[timeline].now.plus(shift).Time()
}

// Present returns the time beyond which a record is ahead of the wall clock.
func (t *Task) Present() int64 {
	if t.Today == nil {
		return latestTime
	}
	return t.Today()
}

// Quiet returns for how many milliseconds no record has come to the sources of some
// timelines, if the task has taken all that came before.
func (t *Task) Quiet(timelines []int) int64 {
	if t.sources == nil {
		return 0
	}
	quiet := int64(Never)
	for _, i := range timelines {
		l := t.timelines[i]
		group := t.sources.Groups[l.Group]
		if l.now != group.Lead.plus(idlePhases) && group.Lead != NoInstant && l.now != lastInstant || l.behind() {
			return 0
		}
		quiet = min(quiet, group.Quiet)
	}
	return quiet
}

// drifting returns a watermark that is to move with the wall clock, if any, and where to. They
// go one by one, upstream first, so that what a step releases is in time for the next.
func (t *Task) drifting() (_ *Watermark, to int64) {
	for _, w := range t.watermarks {
		if w.DriftAfter == 0 {
			continue
		}
		quiet := t.Quiet(w.Timelines)
		if quiet < w.DriftAfter {
			continue
		}
		reached := w.derive(InstantOf(quiet - w.DriftLag))
		if reached > w.now {
			return w, reached
		}
	}
	return nil, NoTime
}

func (t *Task) mayDrift() bool {
	w, _ := t.drifting()
	return w != nil
}

// drift does not make the task dirty. If nothing falls due, nothing that is committed depends on it.
func (t *Task) drift() (moved bool) {
	w, to := t.drifting()
	if w != nil {
		w.floor, w.now = to, to
	}
	return w != nil
}

// A StepWatermark is a step's watermark, and the input partition that is furthest behind.
type StepWatermark struct {
	Step   string
	Time   int64
	HeldBy TopicPartition
}

// Watermarks lists those of the task's steps, upstream first.
func (t *Task) Watermarks() (all []StepWatermark) {
	for _, w := range t.watermarks {
		least := t.slowest(w.Timelines)
		if least.now != lastInstant {
			all = append(all, StepWatermark{w.Step, w.now, least.heldBy()})
		}
	}
	return all
}

func (t *Task) slowest(timelines []int) *timeline {
	return t.timelines[slices.MinFunc(timelines, func(a, b int) int { return compareTimelines(t.timelines[a], t.timelines[b]) })]
}

func compareTimelines(a, b *timeline) int { return cmp.Compare(a.now, b.now) }
