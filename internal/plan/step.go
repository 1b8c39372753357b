package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weirstreams/weir/internal/task"
)

// windowed reports whether the step's keys have come unchanged from a window.
func (s *Step) windowed() bool {
	return s.WrapsKeys || !s.Rekeys && slices.ContainsFunc(s.parents, (*Step).windowed)
}

// writer returns the step itself, or for a Shuffle the one that its writing half is with.
func (s *Step) writer() *Step {
	if s.Shuffled {
		return s.parents[0]
	}
	return s
}

// topic returns the topic of an entry.
func (s *Step) topic(appID string) string {
	switch {
	case s.home != nil:
		return RepartitionTopic(appID, s.route.moved(s.Name))
	case s.Kind == Shuffle:
		return RepartitionTopic(appID, versioned(s.Name, s.version))
	}
	return s.Name
}

func (s *Step) changelog(appID string) string { return ChangelogTopic(appID, s.storeName()) }

// outputName returns the name that an output has in the manifest.
func (s *Step) outputName() string {
	if s.Kind == Router {
		return "of " + s.Op
	}
	return s.Name
}

// A Step is a node, with what follows for it from the rest of the graph.
type Step struct {
	*Node
	Children []*Step

	Shuffled      bool // a Shuffle that is in use
	Stored        bool // it has a store
	Eager         bool // a Root whose every change must flow downstream, not just the last in a commit
	Copartitioned bool // a Source that is joined with no repartition
	Waits         bool // a Lookup whose records wait in a store until its table has come as far

	parents []*Step
	version int    // in the names of its topics
	route   *Route // of a source's repartition, if the source is rerouted
	home    *Home  // if it is there only for that

	// The parts that it is in; for a Shuffle, those of its reading half.
	sub, copartition, keySpace int

	feedersBy []*Step // the entries from which its parents' time comes
	deferred  *Step   // a parent whose records wait until the other's time has come as far

	// Of an entry.
	inputGroup *inputGroup
	timeline   int
	tableFirst bool
}

// isEntry reports whether the step's records come straight from Kafka.
func (s *Step) isEntry() bool { return s.Kind == Source || s.Shuffled }

// isOutput reports whether the step writes to topics of the user's.
func (s *Step) isOutput() bool { return s.Kind == Sink || s.Kind == Router }

// lookedUp reports whether a join reads this table, or one derived from it.
func (s *Step) lookedUp() bool {
	return slices.ContainsFunc(s.Children, func(c *Step) bool {
		return c.Kind == Join || c.Kind == Lookup || c.Kind == Plain && c.Table && c.lookedUp()
	})
}

func (s *Step) underTable() bool {
	return s.Table || slices.ContainsFunc(s.parents, (*Step).underTable)
}

// derivation says where the step's records come from. It leaves out stateless
// steps on streams, which may come and go without harm to what is stored.
func (s *Step) derivation() string {
	switch {
	case s.Kind == Source:
		return "topic " + s.Name + s.revised()
	case s.Shuffled:
		return Definition{Kind: RepartitionResource, Name: s.Name}.Label()
	case s.Stored:
		return Definition{Kind: StoreResource, Name: s.Name}.Label()
	case s.Kind == Merge:
		return s.mergeDerivation()
	case s.Table && !s.Hidden, len(s.parents) > 1, s.Settings != "", s.Revision != 0:
		return s.call()
	}
	return s.parents[0].derivation()
}

func (s *Step) call() string {
	var from []string
	for _, parent := range s.parents {
		from = append(from, parent.derivation())
	}
	if s.Settings != "" {
		from = append(from, s.Settings)
	}
	op := s.Op
	if s.Kind == Shuffle && !s.Table {
		op = "Repartition" // a stream's holds the same, whichever operator asked for it
	}
	return fmt.Sprintf("%s(%s)%s", op, strings.Join(from, ", "), s.revised())
}

func (s *Step) revised() string {
	if s.Revision == 0 {
		return ""
	}
	return fmt.Sprint(" at revision ", s.Revision)
}

func (s *Step) sources() []*Step {
	all := append(reachable([]*Step{s}, func(u *Step) []*Step { return u.parents }), s)
	return slices.DeleteFunc(all, func(u *Step) bool { return u.Kind != Source })
}

// shown reports whether a description lists the step.
func (s *Step) shown() bool { return !s.Hidden || s.Shuffled }

// shownParents returns the positions, among the shown steps, of a step's inputs.
func (s *Step) shownParents(shown []*Step) (positions []int) {
	for _, parent := range s.parents {
		if parent.shown() {
			positions = append(positions, slices.Index(shown, parent))
		} else {
			positions = append(positions, parent.shownParents(shown)...)
		}
	}
	return positions
}

func (s *Step) title() string {
	var notes []string
	if s.Shuffled {
		notes = append(notes, "repartition topic")
	}
	if s.Stored || s.Waits {
		notes = append(notes, "store")
	}
	if s.Eager {
		notes = append(notes, "every update")
	}
	if s.Copartitioned {
		notes = append(notes, "joined in place")
	}
	if s.Global != nil {
		notes = append(notes, "global table "+s.Global.Name)
	}
	title := strings.TrimSpace(s.Op + " " + s.Name)
	if len(notes) > 0 {
		title += " (" + strings.Join(notes, ", ") + ")"
	}
	return title
}

// LookedUpByStream reports whether a stream is joined to a Root's table, or to one derived from it.
func (s *Step) LookedUpByStream() bool {
	return slices.ContainsFunc(s.Children, func(c *Step) bool {
		return c.Reach != 0 && c.parents[1] == s || c.Table && c.Kind != Root && !c.Shuffled && c.LookedUpByStream()
	})
}

// ReadsOwnTable reports whether all of a join's table comes in with its stream, as the stream's
// own aggregate does.
func (s *Step) ReadsOwnTable() bool {
	return !slices.ContainsFunc(s.parents[1].timeFeeders(), func(entry *Step) bool { return !slices.Contains(s.parents[0].timeFeeders(), entry) })
}

// mergeDerivation does not depend on the order of the streams, and makes nothing
// of one that was only split and put together again.
func (s *Step) mergeDerivation() string {
	var from []string
	for _, parent := range s.parents {
		from = append(from, parent.derivation())
	}
	slices.Sort(from)
	from = slices.Compact(from)
	if len(from) == 1 {
		return from[0]
	}
	return "Merge(" + strings.Join(from, ", ") + ")"
}

// feeders returns the entries of a step's co-partition group from which records reach it.
func (s *Step) feeders() (entries []*Step) {
	if s.isEntry() {
		return []*Step{s}
	}
	for _, parent := range s.parents {
		if parent.copartition == s.copartition {
			entries = append(entries, parent.feeders()...)
		}
	}
	return entries
}

// movesTable reports whether the step is a ktable.Repartition, with which the user
// says that the sources are not to be relied on.
func (s *Step) movesTable() bool {
	return s.Shuffled && !s.Optional && s.Op == "Repartition" &&
		slices.ContainsFunc(s.Children, func(c *Step) bool { return c.Kind == Root && c.Name == s.Name })
}

// Send is the node's Send, with the rows placed. No Shuffle can then place them otherwise.
func (s *Step) Send(scope *Scope) error {
	scope.Task.Outputs.PlaceRows(scope.Topic(), scope.Placement())
	if scope.schedule.shared(s) {
		scope.Task.Outputs.ShareRows(scope.Topic())
	}
	if s.Timed() {
		scope.Task.Outputs.SendWatermarks(scope.Topic(), s.parents[0].timelines(), scope.redatings(s.parents))
	}
	return s.Node.Send(scope)
}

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
	return match(s) || slices.ContainsFunc(reachable([]*Step{s}, (*Step).timeParents), match)
}

func (s *Step) holds() bool {
	return s.Waits || s.Time != nil && (s.Time.Hold != nil || s.Time.Grace > 0)
}

// releases reports whether the step gives records as time passes.
func (s *Step) releases() bool { return s.Waits || s.Time != nil && s.Time.Hold != nil }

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
func (s *Step) Timed() bool { return s.timeFeeders()[0].inputGroup.order != task.Untimed }

// Deferred reports whether the records of one parent of a step that Defers must wait.
func (s *Step) Deferred(parent int) bool { return s.parents[parent] == s.deferred }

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
