package task

import (
	"cmp"
	"slices"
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

	// RedatedBy are the places before it where records may get other times. MaxJump is for those.
	RedatedBy []*Redating
	MaxJump   int64
}

// A Watermark is the event time up to which a step's input is complete. Only the engine moves it.
type Watermark struct {
	WatermarkRule
	floor int64 // what was committed, or reached by the wall clock
	now   int64

	counted int64 // the milliseconds of the present silence that floor has gained

	seen     *Clock // nil unless it may be redated
	redated  redatedMark
	wasAhead bool // the last record that it saw was ahead of the wall clock
}

// Watermark sets up that of a step.
func (t *Task) Watermark(rule WatermarkRule) *Watermark {
	w := &Watermark{WatermarkRule: rule, floor: t.savedEventTime(rule.Step)}
	w.redated = t.redatedMark(rule.Step, rule.RedatedBy, func() { w.floor = w.now })
	if len(rule.RedatedBy) > 0 {
		w.seen = t.Clock(rule.Step + "/seen")
	}
	t.watermarks = append(t.watermarks, w)
	for _, i := range rule.Timelines {
		l := t.timelines[i]
		l.watermarks = append(l.watermarks, w)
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
