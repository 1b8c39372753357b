package plan

import "github.com/weirstreams/weir/internal/task"

// Watermark sets up that of a step that has a Time.
func (s *Scope) Watermark() *task.Watermark {
	rule := task.WatermarkRule{Step: s.Name, Timelines: s.timelines(), Derive: s.watermarkBefore(s.Step, noTimeline, s.Time.Punctual)}
	rule.RedatedBy, rule.MaxJump = s.redatings(s.timeParents()), s.Time.MaxJump
	rule.DriftAfter, rule.DriftLag = s.drift()
	return s.Task.Time.Watermark(rule)
}

// drift keeps a step that follows the wall clock behind those before it that do, which may be
// in other tasks, so that what they release is in time for it.
func (s *Step) drift() (after, lag int64) {
	after = s.Time.IdleAfter
	if after == 0 {
		return 0, 0
	}
	s.upstream(func(u *Step) bool {
		if u != s && u.holds() && u.Time.IdleAfter > 0 {
			itsAfter, itsLag := u.drift()
			after, lag = max(after, itsAfter+task.IdleAfter), max(lag, itsLag+task.IdleAfter)
		}
		return false
	})
	return after, lag
}

// A derivation gives a watermark, were the task's timelines that much further on.
type derivation func(shift task.Instant) int64

const noTimeline = -1

// watermarkBefore derives the watermark of what a step takes. Beyond a repartition it goes
// by the timeline that reads it, which is never ahead of the tasks that write it.
func (s *Scope) watermarkBefore(step *Step, timeline int, punctual bool) derivation {
	if own := step.timelines(); timeline == noTimeline && len(own) == 1 && !step.Waits {
		timeline = own[0]
	}
	if timeline != noTimeline && !step.Waits && !step.Held() {
		return func(shift task.Instant) int64 { return s.Task.Time.TimeAt(timeline, shift) }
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
	if len(parts) == 1 {
		return parts[0]
	}
	return func(shift task.Instant) int64 {
		least := int64(task.Never)
		for _, part := range parts {
			least = min(least, part(shift))
		}
		return least
	}
}

// watermarkAfter is a phase behind a step that holds records back, as that has yet to
// release those of the phase at hand.
func (s *Scope) watermarkAfter(step *Step, timeline int, punctual bool) derivation {
	if !step.holds() || punctual && !step.releases() {
		return s.watermarkBefore(step, timeline, punctual)
	}
	if step.Waits && step.Time.Grace == 0 && !step.Held() {
		// It releases each record in that record's own millisecond.
		return s.leastOf(step.timelines(), timeline)
	}
	before, hold := s.watermarkBefore(step, timeline, punctual && step.Time.Punctual), s.graph.holdOf(step)
	return func(shift task.Instant) int64 { return hold(before(shift - 1)) }
}

func (s *Scope) leastOf(own []int, reader int) derivation {
	if reader != noTimeline {
		own = []int{reader}
	}
	return func(shift task.Instant) int64 {
		least := int64(task.Never)
		for _, i := range own {
			least = min(least, s.Task.Time.TimeAt(i, shift))
		}
		return least
	}
}

// holdOf allows for windows that are joined, which close together.
func (g *Graph) holdOf(s *Step) func(int64) int64 {
	if !s.Wraps || !g.feedsJoin(s) {
		return s.Time.hold()
	}
	joined := g.stepsWhere(func(w *Step) bool { return w.Wraps && w.space == s.space && w.holds() && g.feedsJoin(w) })
	return func(watermark int64) int64 {
		least := watermark
		for _, w := range joined {
			least = min(least, w.Time.hold()(watermark))
		}
		return least
	}
}
