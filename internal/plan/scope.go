package plan

import (
	"slices"
	"sync/atomic"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/state"
)

// A Scope is one step in one task.
type Scope struct {
	*Step
	Task  *task.Context
	Label string
	Store *state.Store // nil if the step has none

	// Shared is the same for a task's scopes in one key space: their tables' flusher.
	Shared *any

	index    int             // among the graph's steps
	redated  []task.Redating // by that index
	graph    *Graph
	schedule *schedule
	appID    string
	ports    map[*Step]any
}

// Provide sets what the step's children attach themselves to.
func (s *Scope) Provide(port any) { s.ports[s.Step] = port }

// Parent returns what a parent provided.
func (s *Scope) Parent(i int) any { return s.ports[s.parents[i]] }

// Enter makes this the step that an error or a panic is reported for. It comes before each call to a
// user's function or serde.
func (s *Scope) Enter() { s.Task.Failures.Step = s.Label }

// UnderTest reports whether the step must check that values stay read-only.
func (s *Scope) UnderTest() bool { return s.graph.expose != nil }

// Expose gives the test driver the means to read the step's store, whose types a plan does not know.
func (s *Scope) Expose(reader any) { s.graph.expose(s.Name, s.Task.Partition, reader) }

// Drop counts a record that the step leaves out.
func (s *Scope) Drop(reason string) { s.Task.Drops.Count(s.Label, reason, 0) }

// DropLate counts a record that is too far behind the step's watermark.
func (s *Scope) DropLate(time, watermark int64) {
	s.Task.Drops.Count(s.Label, "late", task.Plus(watermark, -max(time, -task.Never)))
}

// FeedsJoin reports whether a join in the same task depends on the step.
func (s *Scope) FeedsJoin() bool { return s.graph.feedsJoin(s.Step) }

// Topic returns the topic of a Source, Sink or Shuffle.
func (s *Scope) Topic() string { return s.topic(s.appID) }

// Changelog returns the topic of the step's store.
func (s *Scope) Changelog() string { return s.changelog(s.appID) }

// KeySerde returns the one serde that identifies the step's keys, and its topic.
// It is nil after a change of keys.
func (s *Scope) KeySerde() (keys any, topic string) {
	switch giver := s.graph.keyGiver(s.Step); {
	case giver == nil:
		return nil, ""
	case giver.WrapsKeys:
		return s.graph.keysOf(giver), giver.changelog(s.appID)
	case giver.home != nil:
		return giver.Keys, giver.Name
	default:
		return giver.Keys, giver.topic(s.appID)
	}
}

// KeyCheck refuses the keys that the step, or one that is sure to get its records
// next, could not store. For a Shuffle those are the steps beyond the topic, where a
// record can no longer be skipped.
func (s *Scope) KeyCheck() *task.KeyCheck {
	steps := reachable([]*Step{s.Step}, func(d *Step) []*Step {
		if (d.Shuffled || d.Picks) && (d != s.Step || !s.Shuffled) {
			return nil
		}
		return d.Children
	})
	if !s.Shuffled {
		steps = slices.Insert(steps, 0, s.Step)
	}
	var changelogs []string
	if s.latestStore() != "" {
		changelogs = append(changelogs, ChangelogTopic(s.appID, s.route.latest(s.Name)))
	}
	for _, d := range steps {
		if d.Stored && (d.Table || d.StoresKeys) {
			changelogs = append(changelogs, d.changelog(s.appID))
		}
	}
	return s.Task.Outputs.CheckKeys(changelogs)
}

// TimeCheck refuses the times that an output would, if the step's records carry theirs
// there. A table keeps the latest time that it has been given, so one such record would
// keep a row from being written for good.
func (s *Scope) TimeCheck() *task.TimeCheck {
	type visitation struct {
		step    *Step
		inTable bool
	}
	var outputs []string
	seen := map[visitation]bool{}
	var visit func(d *Step, inTable bool)
	visit = func(d *Step, inTable bool) {
		if d.Retimes || d.Picks && !inTable && d.Kind != Router || seen[visitation{d, inTable}] {
			return
		}
		seen[visitation{d, inTable}] = true
		if d.isOutput() {
			outputs = append(outputs, d.Name)
		}
		for _, child := range d.Children {
			lookedUp := child.Kind == Lookup && child.Picks && child.parents[0] != d
			if !lookedUp {
				visit(child, inTable || d.Table)
			}
		}
	}
	visit(s.Step, false)
	return s.Task.Outputs.CheckFuture(outputs)
}

// Backpressure returns the flag that is up while the readers of the Shuffle that follows
// the step are far behind.
func (s *Scope) Backpressure() *atomic.Bool {
	if s.Task.Backpressure == nil {
		return new(atomic.Bool)
	}
	return s.Task.Backpressure(s.Children[0].topic(s.appID))
}

// MayMerge reports whether the steps downstream can do with a key's last change alone.
func (s *Scope) MayMerge() bool { return !s.graph.needsEveryUpdate(s.Step) }

// GoesFirst reports whether the step leads to the table of a join and not to its stream. It
// must then get a record before the steps beside it, so that the join sees that record's change.
func (s *Scope) GoesFirst() bool {
	is := func(u *Step) bool { return u == s.Step }
	return slices.ContainsFunc(s.graph.steps, func(join *Step) bool {
		return join.Reach != 0 && join.parents[1].upstream(is) && !join.parents[0].upstream(is)
	})
}

// Roots returns what the Roots provide from which a parent's table is derived.
func (s *Scope) Roots(parent int) (ports []any) {
	var visit func(*Step)
	visit = func(table *Step) {
		if table.Kind == Root {
			ports = append(ports, s.ports[table])
			return
		}
		for _, p := range table.parents {
			visit(p)
		}
	}
	visit(s.parents[parent])
	return ports
}
