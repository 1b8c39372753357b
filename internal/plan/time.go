package plan

import (
	"slices"

	"github.com/weirstreams/weir/internal/task"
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
	return func(watermark int64) int64 { return task.Plus(watermark, -span) }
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
func (s *Step) Timed() bool { return s.timeFeeders()[0].line.order != task.Untimed }

// Deferred reports whether the records of one parent of a step that Defers must wait.
func (s *Step) Deferred(parent int) bool { return s.parents[parent] == s.deferred }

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
