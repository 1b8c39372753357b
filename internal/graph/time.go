package graph

import (
	"cmp"
	"slices"

	"github.com/weirstreams/weir/internal/engine"
)

// A Time says how a step goes by event time.
type Time struct {
	// Ordered says that its results depend on the order of its records.
	Ordered bool

	// Passive says that the passing of time changes nothing that it gives.
	Passive bool

	// Hold is set if it gives records when time passes. For a watermark, it returns the
	// earliest time of a record still to come. It must be monotone.
	Hold func(watermark int64) int64

	// Grace is how far behind its watermark a record may be, and still be passed on at once.
	Grace int64

	// Punctual says that it drops nothing as late, but must act on time. Its watermark does
	// not allow for the Grace of the steps before it, or later records would overtake it.
	Punctual bool

	MaxJump   int64 // the furthest that one record may move the time of its input partition
	IdleAfter int64 // with no input for so long, its watermark follows the wall clock
}

func (t *Time) hold() func(int64) int64 {
	if t.Hold == nil {
		return HoldFor(t.Grace)
	}
	return t.Hold
}

// HoldFor returns the Hold of a step whose records are at most a span behind its watermark.
func HoldFor(span int64) func(int64) int64 {
	return func(watermark int64) int64 { return engine.Plus(watermark, -span) }
}

// A Reach is which rows of its table a stream's record looks up.
type Reach int

// The reaches.
const (
	AsOfRecord Reach = iota + 1
	LatestRows
)

// timeParents returns the parents by whose records the step's own are dated.
func (s *Step) timeParents() []*Step {
	switch {
	case s.Reach != 0 && !s.Waits:
		return s.parents[:1]
	case s.Requeues:
		return s.parents[len(s.parents)-1:]
	}
	return s.parents
}

// timeFeeders returns the entries of the step's own task from which its time comes.
func (s *Step) timeFeeders() []*Step {
	if s.isEntry() {
		return []*Step{s}
	}
	return s.feedersBy
}

// upstream reports whether a step that the step's time comes from matches, or it does itself.
func (s *Step) upstream(match func(*Step) bool) bool {
	seen := map[*Step]bool{}
	var visit func(*Step) bool
	visit = func(u *Step) bool {
		if seen[u] {
			return false
		}
		seen[u] = true
		return match(u) || slices.ContainsFunc(u.timeParents(), visit)
	}
	return visit(s)
}

func (s *Step) holds() bool {
	return s.Waits || s.Time != nil && (s.Time.Hold != nil || s.Time.Grace > 0)
}

// releases reports whether the step gives records as time passes.
func (s *Step) releases() bool { return s.Waits || s.Time != nil && s.Time.Hold != nil }

// Held reports whether a step before this one may hold records back.
func (s *Step) Held() bool {
	return slices.ContainsFunc(s.timeParents(), func(p *Step) bool { return p.upstream((*Step).holds) })
}

// redatings returns the places in the task from which some steps' records may have other times.
func (s *Scope) redatings(steps []*Step) (places []*engine.Redating) {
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
			places = append(places, s.Task.RedatingOf(u.topic(s.appID)))
		}
	}
	return places
}

// Redated says that a step that Redates is about to do so.
func (s *Scope) Redated() { s.redated[s.index].Occur() }

// timelines returns those of the step's task from which its time comes.
func (s *Step) timelines() (all []int) {
	for _, entry := range s.timeFeeders() {
		if !slices.Contains(all, entry.timeline) {
			all = append(all, entry.timeline)
		}
	}
	return all
}

// Timed reports whether the step's records are on their way to one that goes by time.
func (s *Step) Timed() bool { return s.timeFeeders()[0].line.order != engine.Untimed }

// Deferred reports whether the records of one parent of a step that Defers must wait.
func (s *Step) Deferred(parent int) bool { return s.parents[parent] == s.deferred }

// Instant returns a function for where the records of one of the step's parents stand.
func (s *Scope) Instant(parent int) func() engine.Instant {
	timelines := s.parents[parent].timelines()
	return func() engine.Instant {
		least := s.Task.Instant(timelines[0])
		for _, i := range timelines[1:] {
			least = min(least, s.Task.Instant(i))
		}
		return least
	}
}

// Watermark sets up that of a step that has a Time.
func (s *Scope) Watermark() *engine.Watermark {
	rule := engine.WatermarkRule{Step: s.Name, Timelines: s.timelines(), Derive: s.watermarkBefore(s.Step, noTimeline, s.Time.Punctual)}
	rule.RedatedBy, rule.MaxJump = s.redatings(s.timeParents()), s.Time.MaxJump
	rule.DriftAfter, rule.DriftLag = s.drift()
	return s.Task.Watermark(rule)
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
			after, lag = max(after, itsAfter+engine.IdleAfter), max(lag, itsLag+engine.IdleAfter)
		}
		return false
	})
	return after, lag
}

// A derivation gives a watermark, were the task's timelines that much further on.
type derivation func(shift engine.Instant) int64

const noTimeline = -1

// watermarkBefore derives the watermark of what a step takes. Beyond a repartition it goes
// by the timeline that reads it, which is never ahead of the tasks that write it.
func (s *Scope) watermarkBefore(step *Step, timeline int, punctual bool) derivation {
	if own := step.timelines(); timeline == noTimeline && len(own) == 1 && !step.Waits {
		timeline = own[0]
	}
	if timeline != noTimeline && !step.Waits && !step.Held() {
		return func(shift engine.Instant) int64 { return s.Task.TimeAt(timeline, shift) }
	}
	var parts []derivation
	for i, parent := range step.timeParents() {
		part := s.watermarkAfter(parent, timeline, punctual)
		if step.Waits && i > 0 {
			// The table's rows of a millisecond must all be in, also those that such joins before this one release.
			table, after := part, engine.AfterRecords
			for _, u := range reachable([]*Step{step}, func(u *Step) []*Step { return u.parents }) {
				if u.Waits {
					after += 2
				}
			}
			part = func(shift engine.Instant) int64 { return table(shift - after) }
		}
		parts = append(parts, part)
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return func(shift engine.Instant) int64 {
		least := int64(engine.Never)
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
	return func(shift engine.Instant) int64 { return hold(before(shift - 1)) }
}

func (s *Scope) leastOf(own []int, reader int) derivation {
	if reader != noTimeline {
		own = []int{reader}
	}
	return func(shift engine.Instant) int64 {
		least := int64(engine.Never)
		for _, i := range own {
			least = min(least, s.Task.TimeAt(i, shift))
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

// LookedUpByStream reports whether a stream is joined to a Root's table, or to one derived from it.
func (s *Step) LookedUpByStream() bool {
	return slices.ContainsFunc(s.Children, func(c *Step) bool {
		return c.Reach != 0 && c.parents[1] == s || c.Table && c.Kind != Root && !c.Shuffled && c.LookedUpByStream()
	})
}

// GoesFirst reports whether the step leads to the table of a join and not to its stream. It
// must then get a record before the steps beside it, so that the join sees that record's change.
func (s *Scope) GoesFirst() bool {
	is := func(u *Step) bool { return u == s.Step }
	return slices.ContainsFunc(s.graph.steps, func(join *Step) bool {
		return join.Reach != 0 && join.parents[1].upstream(is) && !join.parents[0].upstream(is)
	})
}

// ReadsOwnTable reports whether all of a join's table comes in with its stream, as the stream's
// own aggregate does.
func (s *Step) ReadsOwnTable() bool {
	return !slices.ContainsFunc(s.parents[1].timeFeeders(), func(entry *Step) bool { return !slices.Contains(s.parents[0].timeFeeders(), entry) })
}

// leeway lets the rows of a table whose producer's clock is fast keep their order. No step goes by
// the time of such a source's group, so no record can be late for it.
func (g *Graph) leeway(source *Step) int64 {
	const minute = 60_000
	goesByIt := func(s *Step) bool { return s.Time != nil && s.timeFeeders()[0].line.group == source.line.group }
	if !source.Timed() || slices.ContainsFunc(g.steps, goesByIt) {
		return 0
	}
	return minute
}

// maxJump returns the least bound that a step downstream sets on a source's time.
func (g *Graph) maxJump(source *Step) (least int64) {
	for _, s := range g.steps {
		if s.Time != nil && s.Time.MaxJump > 0 && s.upstream(func(u *Step) bool { return u == source }) {
			least = min(cmp.Or(least, s.Time.MaxJump), s.Time.MaxJump)
		}
	}
	return least
}
