package plan

import (
	"slices"

	"github.com/weirstreams/weir/internal/task"
)

// ReplayRule returns what the plan knows of how an entry takes its dead letters.
func (s *Scope) ReplayRule() task.ReplayRule {
	rule := task.ReplayRule{Supersession: s.supersession()}
	for _, d := range s.downstream() {
		if d.keeps() && !d.Shuffled && d.takesEvents() {
			rule.Since, rule.Counts = max(rule.Since, s.schedule.definitionOf(d).Since), true
		}
		rule.Muted = rule.Muted || s.schedule.muted(d)
	}
	return rule
}

// supersession says what an entry's later records mean for one that is replayed. That
// depends on their ways to the tables that keep each key's latest.
func (s *Scope) supersession() task.Supersession {
	var tables, others, picked, moved, untraceable bool
	downstream := reachable([]*Step{s.Step}, func(d *Step) []*Step {
		if d.Table && d != s.Step {
			return nil
		}
		return d.Children
	})
	replaces := func(d *Step) bool { return d.KeepsLatest || d.Requeues }
	for _, d := range downstream {
		switch {
		case replaces(d):
			tables = true
			moved = moved || d.Settings != "" // a versioned table does not ask whether a record is superseded
		case d.Table || !d.leadsTo(replaces):
			others = true
		default:
			streams := slices.DeleteFunc(slices.Clone(d.parents), func(p *Step) bool { return p.Table })
			picked, moved, untraceable = picked || d.Picks, moved || d.Shuffled, untraceable || d.Rekeys || len(streams) > 1
		}
	}
	// Without origins, nothing shows that a key has had a later record in another partition.
	scattered := s.Kind == Source && s.Children[0].rerouted() && s.Children[0].latestStore() == ""
	switch {
	case !tables:
		return task.NeverSuperseded
	case untraceable || scattered || s.Shuffled:
		return task.Untraceable
	case picked || others && moved:
		return task.PerhapsByLaterRecord
	case others:
		return task.InTablesOnly
	}
	return task.ByLaterRecord
}

// leadsTo reports whether a stream's records reach a step that matches, with no table between.
func (s *Step) leadsTo(match func(*Step) bool) bool {
	return slices.ContainsFunc(s.Children, func(c *Step) bool { return match(c) || !c.Table && c.leadsTo(match) })
}
