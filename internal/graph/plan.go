package graph

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/weirstreams/weir/internal/engine"
)

// Plan returns the graph as the app with this id runs it.
func (g *Graph) Plan(appID string) *engine.Plan {
	plan := &engine.Plan{}
	for i := range g.subs {
		plan.Subs = append(plan.Subs, &engine.Sub{Wire: func(t *engine.Task) error { return g.wire(t, i, appID) }})
	}
	for _, s := range g.steps {
		plan.Checks = append(plan.Checks, s.Checks...)
		reading, writing := plan.Subs[s.sub], plan.Subs[s.writingSub()]
		if s.isEntry() {
			reading.Inputs = append(reading.Inputs, engine.Input{Topic: s.topic(appID), Repartition: s.Shuffled, Stateful: g.stateful(s)})
		}
		if s.Shuffled {
			writing.Repartitions = append(writing.Repartitions, s.topic(appID))
		}
		if s.Stored {
			writing.Stores = append(writing.Stores, engine.Store{Name: s.Name, Changelog: engine.ChangelogTopic(appID, s.Name)})
		}
		if s.Kind == Sink {
			writing.Outputs = append(writing.Outputs, engine.Output{Topic: s.Name, Table: s.Table})
		}
		plan.Definitions = s.define(plan.Definitions)
	}
	for _, sub := range plan.Subs {
		slices.SortFunc(sub.Inputs, func(a, b engine.Input) int { return cmp.Compare(a.Topic, b.Topic) })
	}
	return plan
}

func (g *Graph) stateful(entry *Step) bool {
	return entry.Shuffled || g.reaches(entry, func(d *Step) bool { return d.Table })
}

func (s *Step) writingSub() int {
	if s.Shuffled {
		return s.parents[0].sub
	}
	return s.sub
}

// topic returns the topic of an entry.
func (s *Step) topic(appID string) string {
	if s.Kind == Shuffle {
		return engine.RepartitionTopic(appID, s.Name)
	}
	return s.Name
}

// lasting names what the step keeps from one run to the next, if anything.
func (s *Step) lasting() string {
	switch {
	case s.Shuffled:
		return "repartition " + s.Name
	case s.Stored:
		return "store " + s.Name
	case s.Kind == Sink && s.underTable():
		return "output " + s.Name
	}
	return ""
}

func (s *Step) underTable() bool {
	return s.Table || slices.ContainsFunc(s.parents, (*Step).underTable)
}

// define adds the step's definition. An output may have several writers.
func (s *Step) define(all []engine.Definition) []engine.Definition {
	d := engine.Definition{Name: s.lasting(), Output: s.Kind == Sink}
	if d.Name == "" {
		return all
	}
	d.From, d.Inputs = s.call(), s.sources()
	if d.Output {
		d.Name, d.From = d.Name+" from "+s.parents[0].derivation(), s.parents[0].derivation()
	}
	slices.Sort(d.Inputs)
	d.Inputs = slices.Compact(d.Inputs)
	return append(all, d)
}

// derivation says where the step's records come from. It leaves out stateless
// steps on streams, which may come and go without harm to what is stored.
func (s *Step) derivation() string {
	switch {
	case s.Kind == Source:
		return "topic " + s.Name
	case s.lasting() != "":
		return s.lasting()
	case s.Table && !s.Hidden:
		return s.call()
	}
	return s.parents[0].derivation()
}

func (s *Step) call() string {
	from := make([]string, len(s.parents))
	for i, parent := range s.parents {
		from[i] = parent.derivation()
	}
	return fmt.Sprintf("%s(%s)", s.Op, strings.Join(from, ", "))
}

func (s *Step) sources() (topics []string) {
	if s.Kind == Source {
		return []string{s.Name}
	}
	for _, parent := range s.parents {
		topics = append(topics, parent.sources()...)
	}
	return topics
}
