package plan

import (
	"cmp"
	"slices"

	"github.com/weirstreams/weir/internal/task"
)

// Plan returns the graph as the app with this id runs it.
func (g *Graph) Plan(appID string) *Plan {
	p := &Plan{Groups: g.groups}
	for i := range g.subs {
		p.Subs = append(p.Subs, &task.Sub{Timelines: g.timelines[i], Wire: func(t *task.Context) error { return g.wire(t, i, appID) }})
	}
	for _, n := range g.globals {
		p.Checks = append(p.Checks, n.Checks...)
		p.Globals = append(p.Globals, n.copied())
	}
	for _, s := range g.steps {
		p.Checks = append(p.Checks, s.Checks...)
		reading, writing := p.Subs[s.sub], p.Subs[s.writer().sub]
		if s.isEntry() {
			in := task.Input{Topic: s.topic(appID), Repartition: s.Shuffled, Stateful: g.stateful(s), CopartitionGroup: g.zoneIn(s)}
			g.timeOf(s, &in, appID)
			reading.Inputs = append(reading.Inputs, in)
		}
		if s.Shuffled {
			writing.Repartitions = append(writing.Repartitions, s.topic(appID))
		}
		if s.Stored || s.Waits { // what waits is no state that a release could lack, so it has no Definition
			writing.Stores = append(writing.Stores, task.Store{Name: s.Name, Changelog: ChangelogTopic(appID, s.Name)})
		}
		if s.Kind == Sink {
			writing.Outputs = append(writing.Outputs, task.Output{Topic: s.Name, Table: s.Table, Windowed: s.windowed()})
		}
		p.Definitions = append(p.Definitions, g.define(s, appID)...)
	}
	for i, sub := range p.Subs {
		slices.SortFunc(sub.Inputs, func(a, b task.Input) int { return cmp.Compare(a.Topic, b.Topic) })
		if len(sub.Inputs) > 1 && slices.ContainsFunc(g.steps, func(s *Step) bool { return s.sub == i && s.mergesPlaces() }) {
			p.Definitions = append(p.Definitions, g.defineMerge(i, appID))
		} else if len(sub.Inputs) > 1 && g.joinsStreamToTable(i) {
			// The table's store does not depend on the stream, yet they share checkpoints.
			d := g.defineMerge(i, appID)
			d.Kind = JoinResource
			p.Definitions = append(p.Definitions, d)
		}
	}
	return p
}

func (g *Graph) stateful(entry *Step) bool {
	return entry.Shuffled || g.reaches(entry, func(d *Step) bool { return d.Table || d.Stores })
}

// windowed reports whether the step's keys have come unchanged from a window.
func (s *Step) windowed() bool {
	return s.Wraps || !s.Rekeys && slices.ContainsFunc(s.parents, (*Step).windowed)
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
	if s.Kind == Shuffle {
		return RepartitionTopic(appID, s.Name)
	}
	return s.Name
}
