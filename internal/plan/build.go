package plan

import (
	"cmp"
	"slices"

	"github.com/weirstreams/weir/internal/task"
)

// Plan returns the graph as the app with this id runs it.
func (g *Graph) Plan(appID string) *Plan {
	p := &Plan{Groups: g.groups, graced: g.gracedSteps(), pins: g.pins}
	for i := range g.subs {
		p.Subs = append(p.Subs, &task.Sub{Timelines: g.timelines[i], Wire: func(t *task.Context) error { return g.wire(t, i, appID) }})
	}
	for _, n := range g.globals {
		p.Checks = append(p.Checks, n.Checks...)
		p.Globals = append(p.Globals, n.globalCopy())
	}
	for _, s := range g.steps {
		p.Checks = append(p.Checks, s.Checks...)
		reading, writing := p.Subs[s.sub], p.Subs[s.writer().sub]
		if s.isEntry() {
			in := task.Input{Topic: s.topic(appID), Repartition: s.Shuffled, Stateful: g.stateful(s), CopartitionGroup: g.copartitionIn(s)}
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
		p.Definitions = append(p.Definitions, definer{g, appID}.define(s)...)
	}
	for i, sub := range p.Subs {
		slices.SortFunc(sub.Inputs, func(a, b task.Input) int { return cmp.Compare(a.Topic, b.Topic) })
		if len(sub.Inputs) > 1 && slices.ContainsFunc(g.steps, func(s *Step) bool { return s.sub == i && s.mergesPlaces() }) {
			p.Definitions = append(p.Definitions, definer{g, appID}.defineMerge(MergeResource, i))
		} else if len(sub.Inputs) > 1 && g.joinsStreamToTable(i) {
			// The table's store does not depend on the stream, yet they share checkpoints.
			p.Definitions = append(p.Definitions, definer{g, appID}.defineMerge(JoinResource, i))
		}
	}
	return p
}

func (g *Graph) wire(t *task.Context, sub int, appID string) error {
	ports, shared := map[*Step]any{}, make([]any, len(g.steps))
	redated := make([]task.Redating, len(g.steps))
	for i, s := range g.steps {
		scope := &Scope{Step: s, Task: t, Label: s.label(), Store: t.Stores[s.Name], Shared: &shared[s.keySpace], graph: g, appID: appID, ports: ports, index: i, redated: redated}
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

// timeOf fills in how an entry's records are ordered.
func (g *Graph) timeOf(entry *Step, in *task.Input, appID string) {
	in.Timeline = entry.timeline
	if entry.tableFirst {
		in.Priority = -1
	}
	if !entry.Shuffled {
		in.MaxJump, in.MaxClockSkew = g.maxJump(entry), g.maxClockSkew(entry)
		return
	}
	if !entry.Timed() {
		return
	}
	in.Channels = len(entry.parents[0].timelines())
	for _, writer := range g.entries(entry.writer().sub) {
		in.Writers = append(in.Writers, writer.topic(appID))
	}
}

// maxClockSkew lets the rows of a table whose producer's clock is fast keep their order. No step goes by
// the time of such a source's group, so no record can be late for it.
func (g *Graph) maxClockSkew(source *Step) int64 {
	const minute = 60_000
	goesByIt := func(s *Step) bool {
		return s.Time != nil && s.timeFeeders()[0].inputGroup.group == source.inputGroup.group
	}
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

// Tables returns those that a query can read, in the app with this id.
func (g *Graph) Tables(appID string) (tables []Table) {
	for _, s := range g.stepsWhere(func(s *Step) bool { return s.Stored && s.Reading != nil }) {
		scope := &Scope{Step: s, graph: g, appID: appID}
		t := Table{Reading: s.Reading, Name: s.Name, Store: s.Name, Topic: scope.Changelog(), Encoding: g.keyEncoding(s), Place: g.place(s, appID)}
		t.Keys, t.KeyTopic = scope.KeySerde()
		if s.Reading.OwnKeys != nil {
			if slices.ContainsFunc(g.globals, func(n *Node) bool { return n.Name == s.Name }) {
				continue // the name is the global table's
			}
			// A punctuation may write in a task for which the processor's input has no partition.
			t.Keys, t.KeyTopic, t.Encoding = s.Reading.OwnKeys, t.Topic, EncodingOf(s.Reading.OwnKeys)
			t.Place = Place{Entry: t.Topic, Anywhere: true}
		}
		tables = append(tables, t)
	}
	for _, n := range g.globals {
		if !slices.ContainsFunc(tables, func(t Table) bool { return t.Name == n.Name }) {
			tables = append(tables, n.globalTable())
		}
	}
	return tables
}

// HasStep reports whether any step has a name.
func (g *Graph) HasStep(name string) bool {
	return name != "" && slices.ContainsFunc(g.steps, func(s *Step) bool { return s.Name == name })
}

// place goes up to one entry of the table's co-partition group, as all of those place keys alike.
// No step on the way changes a key, or the table would have repartitioned it.
func (g *Graph) place(table *Step, appID string) (p Place) {
	entry := table
	for ; !entry.isEntry(); entry = entry.parents[0] {
		if entry.WrapsKeys {
			p.Wraps++
		}
	}
	p.Entry, p.By, p.Checked, p.Framed = entry.topic(appID), entry.Partitioner, entry.Copartitioned, entry.Framed
	if entry.Shuffled {
		placement, a := (&Scope{Step: entry, graph: g, appID: appID}).placer()
		p.By, p.Part, p.Checked = placement.By, placement.Part, true
		if a == nil {
			return p
		}
		p.Framed = a.Framed
	}
	if p.Checked {
		for _, partner := range g.copartitionEntries(entry.copartition) {
			p.Partners = append(p.Partners, partner.topic(appID))
		}
	}
	return p
}
