package plan

import (
	"sync/atomic"

	"github.com/weirstreams/weir/internal/task"
)

// KeyCheck refuses the keys that the step, or one that is sure to get its records
// next, could not store. For a Shuffle those are the steps beyond the topic, where a
// record can no longer be skipped.
func (s *Scope) KeyCheck() *task.KeyCheck {
	var changelogs []string
	var visit func(d *Step)
	visit = func(d *Step) {
		if d.Stored && (d.Table || d.StoresKeys) {
			changelogs = append(changelogs, ChangelogTopic(s.appID, d.Name))
		}
		if !d.Shuffled && !d.Picks {
			for _, child := range d.Children {
				visit(child)
			}
		}
	}
	if !s.Shuffled {
		visit(s.Step)
		return s.Task.Outputs.CheckKeys(changelogs)
	}
	for _, child := range s.Children {
		visit(child)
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
		if d.Kind == Sink || d.Kind == Router {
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
