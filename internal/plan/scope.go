package plan

import (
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

	index   int             // among the graph's steps
	redated []task.Redating // by that index
	graph   *Graph
	appID   string
	ports   map[*Step]any
}

func (g *Graph) wire(t *task.Context, sub int, appID string) error {
	ports, shared := map[*Step]any{}, make([]any, len(g.steps))
	redated := make([]task.Redating, len(g.steps))
	for i, s := range g.steps {
		scope := &Scope{Step: s, Task: t, Label: s.label(), Store: t.Stores[s.Name], Shared: &shared[s.space], graph: g, appID: appID, ports: ports, index: i, redated: redated}
		if s.Shuffled && s.writer().sub == sub {
			if err := s.Send(scope); err != nil {
				return err
			}
		}
		switch {
		case s.sub != sub:
		case s.Kind == Shuffle && !s.Shuffled:
			scope.Provide(scope.Parent(0))
		default:
			if err := s.Wire(scope); err != nil {
				return err
			}
		}
	}
	return nil
}

// Provide sets what the step's children attach themselves to.
func (s *Scope) Provide(port any) { s.ports[s.Step] = port }

// Parent returns what a parent provided.
func (s *Scope) Parent(i int) any { return s.ports[s.parents[i]] }

// Enter makes this the step that an error or a panic is reported for. It comes before each call to a
// user's function or serde.
func (s *Scope) Enter() { s.Task.Failures.Step = s.Label }

// Watched reports whether the step must check that values stay read-only.
func (s *Scope) Watched() bool { return s.graph.expose != nil }

// Expose gives the test driver the means to read the step's store, whose types a plan does not know.
func (s *Scope) Expose(reader any) { s.graph.expose(s.Name, s.Task.Partition, reader) }

// Drop counts a record that the step leaves out.
func (s *Scope) Drop(reason string) { s.Task.Drops.Count(s.Label, reason, 0) }

// DropLate counts a record that is too far behind the step's watermark.
func (s *Scope) DropLate(time, watermark int64) {
	s.Task.Drops.Count(s.Label, "late", task.Plus(watermark, -max(time, -task.Never)))
}

// Stateful reports whether a table depends on a Source, however far downstream.
func (s *Scope) Stateful() bool { return s.graph.stateful(s.Step) }

// FeedsJoin reports whether a join in the same task depends on the step.
func (s *Scope) FeedsJoin() bool { return s.graph.feedsJoin(s.Step) }

func (g *Graph) feedsJoin(s *Step) bool {
	return g.reaches(s, func(d *Step) bool { return (d.Kind == Join || d.Kind == Lookup) && d.space == s.space })
}

// Topic returns the topic of a Source, Sink or Shuffle.
func (s *Scope) Topic() string { return s.topic(s.appID) }

// Changelog returns the topic of the step's store.
func (s *Scope) Changelog() string { return ChangelogTopic(s.appID, s.Name) }

// KeySerde returns the one serde that identifies the step's keys, and its topic.
// It is nil after a change of keys.
func (s *Scope) KeySerde() (keys any, topic string) {
	switch giver := s.graph.keyGiver(s.Step); {
	case giver == nil:
		return nil, ""
	case giver.Wraps:
		return s.graph.keysOf(giver), ChangelogTopic(s.appID, giver.Name)
	default:
		return giver.Keys, giver.topic(s.appID)
	}
}
