package plan

import (
	"slices"

	"github.com/weirstreams/weir/internal/task"
)

// Watermark sets up that of a step that has a Time.
func (s *Scope) Watermark() *task.Watermark {
	rule := task.WatermarkRule{Step: s.Name, Timelines: s.timelines(), Derive: s.watermarkBefore(s.Step, noTimeline, s.Time.Punctual)}
	rule.RedatedBy, rule.MaxJump = s.redatings(s.timeParents()), s.Time.MaxJump
	rule.FullGrace, rule.FirstGrace = s.Time.Grace, s.firstGrace()
	rule.DriftAfter, rule.DriftLag = s.drift()
	return s.Task.Time.Watermark(rule)
}

// A derivation gives a watermark, were the task's timelines that much further on.
type derivation = func(shift task.Instant) int64

const noTimeline = -1

// watermarkBefore derives the watermark of what a step takes. Beyond a repartition it goes
// by the timeline that reads it, which is never ahead of the tasks that write it.
func (s *Scope) watermarkBefore(step *Step, timeline int, punctual bool) derivation {
	if own := step.timelines(); timeline == noTimeline && len(own) == 1 && !step.Waits {
		timeline = own[0]
	}
	if timeline != noTimeline && !step.Waits && !s.heldBefore(step) {
		return s.timeOf(timeline)
	}
	var parts []derivation
	for i, parent := range step.timeParents() {
		part := s.watermarkAfter(parent, timeline, punctual)
		if step.Waits && i > 0 {
			// The table's rows of a millisecond must all be in, also those that such joins before this one release.
			table, after := part, task.AfterRecords
			for _, u := range reachable([]*Step{step}, func(u *Step) []*Step { return u.parents }) {
				if u.Waits {
					after += 2
				}
			}
			part = func(shift task.Instant) int64 { return table(shift - after) }
		}
		parts = append(parts, part)
	}
	return earliestOf(parts)
}

// watermarkAfter is a phase behind a step that holds records back, as that has yet to
// release those of the phase at hand.
func (s *Scope) watermarkAfter(step *Step, timeline int, punctual bool) derivation {
	if !s.mayHold(step) || punctual && !step.releases() {
		return s.watermarkBefore(step, timeline, punctual)
	}
	if step.Waits && step.Time.Grace == 0 && !s.heldBefore(step) {
		// It releases each record in that record's own millisecond.
		if timeline != noTimeline {
			return s.timeOf(timeline)
		}
		return s.timeOf(step.timelines()...)
	}
	before, hold := s.watermarkBefore(step, timeline, punctual && step.Time.Punctual), s.holdOf(step)
	return func(shift task.Instant) int64 { return hold(before(shift - 1)) }
}

// holdOf allows for windows that are joined, which close together.
func (s *Scope) holdOf(step *Step) func(int64) int64 {
	g := s.graph
	if !step.WrapsKeys || !g.feedsJoin(step) {
		return s.ownHold(step)
	}
	holds := []func(int64) int64{HoldFor(0)}
	for _, w := range g.stepsWhere(func(w *Step) bool {
		return w.WrapsKeys && w.keySpace == step.keySpace && s.mayHold(w) && g.feedsJoin(w)
	}) {
		holds = append(holds, s.ownHold(w))
	}
	return earliestOf(holds)
}

// earliestOf returns the least of some functions of time.
func earliestOf[T ~int64](parts []func(T) int64) func(T) int64 {
	if len(parts) == 1 {
		return parts[0]
	}
	return func(at T) int64 {
		least := int64(task.Never)
		for _, part := range parts {
			least = min(least, part(at))
		}
		return least
	}
}

func (s *Scope) timeOf(timelines ...int) derivation {
	var parts []derivation
	for _, i := range timelines {
		parts = append(parts, func(shift task.Instant) int64 { return s.Task.Time.TimeAt(i, shift) })
	}
	return earliestOf(parts)
}

// redatings returns the places in the task from which some steps' records may have other times.
func (s *Scope) redatings(steps []*Step) (places []*task.Redating) {
	inTask := func(u *Step) []*Step {
		if u.isEntry() {
			return nil
		}
		return u.timeParents()
	}
	for _, u := range slices.Concat(steps, reachable(steps, inTask)) {
		switch {
		case u.Redates:
			places = append(places, &s.redated[slices.Index(s.graph.steps, u)])
		case u.Shuffled && u.upstream(func(r *Step) bool { return r.Redates }):
			places = append(places, s.Task.Inputs.RedatingOf(u.topic(s.appID)))
		}
	}
	return places
}

// Redated says that a step that Redates is about to do so.
func (s *Scope) Redated() { s.redated[s.index].Occur() }

// Instant returns a function for where the records of one of the step's parents stand.
func (s *Scope) Instant(parent int) func() task.Instant {
	timelines := s.parents[parent].timelines()
	return func() task.Instant {
		least := s.Task.Time.Instant(timelines[0])
		for _, i := range timelines[1:] {
			least = min(least, s.Task.Time.Instant(i))
		}
		return least
	}
}
