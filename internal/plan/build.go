package plan

import (
	"cmp"
	"slices"

	"github.com/weirstreams/weir/internal/task"
)

// Plan returns the graph as a new app with this id runs it.
func (g *Graph) Plan(appID string) *Plan {
	p, _ := g.PlanUnder(appID, &Manifest{}) // it has compiled so before
	return p
}

// PlanUnder returns the graph as an app runs it whose manifest has been revised for it.
func (g *Graph) PlanUnder(appID string, m *Manifest) (*Plan, error) {
	g, err := g.under(m)
	if err != nil {
		return nil, err
	}
	g.schedule = g.scheduleOf(m)
	p := &Plan{
		Graph: g, Groups: g.groups, Change: task.Change{Version: m.Version, Stages: g.schedule.stages, Cut: g.schedule.cuts()}, Handover: g.schedule.handover,
		graced: g.gracedSteps(), pins: g.pins, placementChecks: g.placementChecks(appID), fixed: map[string]int32{},
	}
	for i := range g.subs {
		p.Subs = append(p.Subs, &task.Sub{Timelines: g.timelines[i], Change: p.Change, Wire: func(t *task.Context) error { return g.wire(t, i, appID) }})
	}
	for _, n := range g.globals {
		p.Checks = append(p.Checks, n.Checks...)
		p.Globals = append(p.Globals, n.globalCopy())
	}
	for _, s := range g.steps {
		p.Checks = append(p.Checks, s.Checks...)
		p.addStep(s, appID)
	}
	for _, sub := range p.Subs {
		slices.SortFunc(sub.Inputs, func(a, b task.Input) int { return cmp.Compare(a.Topic, b.Topic) })
	}
	return p, nil
}

func (p *Plan) addStep(s *Step, appID string) {
	g, due := p.Graph, p.Graph.schedule
	reading, writing := p.Subs[s.sub], p.Subs[s.writer().sub]
	if s.isEntry() {
		in := task.Input{
			Topic: s.topic(appID), Repartition: s.Shuffled, Stateful: g.stateful(s), CopartitionGroup: g.copartitionIn(s),
			Rerouted: s.Kind == Source && s.Children[0].rerouted(), Awaited: due.awaited(s), Shared: due.shared(s), Cut: due.cut(s),
		}
		g.timeOf(s, &in, appID)
		reading.Inputs = append(reading.Inputs, in)
	}
	if s.Kind == Source && due.paths[s] {
		reading.Change.Backfills = append(reading.Change.Backfills, due.backfillOf(s, appID))
	}
	if s.Shuffled {
		writing.Repartitions = append(writing.Repartitions, s.topic(appID))
	}
	if s.home != nil {
		p.fixed[s.topic(appID)] = s.home.Partitions
	}
	if name := s.latestStore(); name != "" {
		reading.Stores = append(reading.Stores, task.Store{Name: name, Changelog: ChangelogTopic(appID, s.route.latest(s.Name))})
	}
	if s.Stored || s.Waits { // what waits is no state that a release could lack, so it has no Definition
		store := task.Store{Name: s.Name, Changelog: s.changelog(appID)}
		if due.due(s) != "" {
			store.Complete = due.completion(s)
		}
		writing.Stores = append(writing.Stores, store)
	}
	if s.Kind == Sink {
		p.addOutput(s, appID)
	}
	if due.muted(s) {
		p.MutedInputs = slices.Compact(slices.Sorted(slices.Values(append(p.MutedInputs, sourceTopics(s)...))))
	}
	p.Drains = p.Drains || due.muted(s) && slices.ContainsFunc(s.dataSources(), func(u *Step) bool { return u.Shuffled || u.Stored })
}

func (p *Plan) addOutput(sink *Step, appID string) {
	due, writing := p.Graph.schedule, p.Subs[sink.sub]
	out := task.Output{Topic: sink.Name, Table: sink.Table, Windowed: sink.windowed()}
	record := due.manifest.Outputs[sink.Name]
	if sink.Table {
		out.Partitions = record.Partitions
	}
	if sink.Table && record.Shared {
		out.Signature = BaseID(appID)
	}
	if sink.Table && record.Staging != nil && due.manifest.Handover == nil {
		out.Staging = RepartitionTopic(appID, record.Staging.name(sink.Name))
		writing.Repartitions, writing.Change.Pause = append(writing.Repartitions, out.Staging), due.pause
		if _, added := p.fixed[out.Staging]; !added {
			p.fixed[out.Staging] = record.Staging.Partitions
			p.Subs = append(p.Subs, p.publisherOf(sink, record, appID))
		}
	}
	writing.Outputs = append(writing.Outputs, out)
}

// publisherOf returns the sub-topology that writes a staged output.
func (p *Plan) publisherOf(sink *Step, record Output, appID string) *task.Sub {
	due, name := p.Graph.schedule, record.Staging.name(sink.Name)
	publisher := task.Publisher{
		Output: sink.Name, Staging: RepartitionTopic(appID, name), Store: sink.Name + ".staged", App: BaseID(appID),
		By: sink.Partitioner, Partitions: record.Partitions, Sweep: record.Staging.Sweep,
	}
	read := task.Backfill{Name: name, Topic: sink.Name, Stage: p.Handover - 1}
	if due.manifest.Building == nil {
		publisher.Stage = due.published(sink) - 1
		read.Stage = publisher.Stage - 1
	}
	change := p.Change
	change.Backfills = []task.Backfill{read}
	return &task.Sub{
		Inputs:       []task.Input{{Topic: publisher.Staging, Repartition: true, Stateful: true, Awaited: true}},
		Stores:       []task.Store{{Name: publisher.Store, Changelog: ChangelogTopic(appID, name)}},
		Repartitions: []string{publisher.Staging}, Outputs: []task.Output{{Topic: sink.Name, Table: true, Windowed: sink.windowed()}},
		Change: change, Wire: publisher.Wire,
	}
}

func (g *Graph) wire(t *task.Context, sub int, appID string) error {
	ports, shared := map[*Step]any{}, make([]any, len(g.steps))
	redated := make([]task.Redating, len(g.steps))
	for i, s := range g.steps {
		scope := &Scope{Step: s, Task: t, Label: s.label(), Store: t.Stores[s.Name], Shared: &shared[s.keySpace], graph: g, schedule: g.schedule, appID: appID, ports: ports, index: i, redated: redated}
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
	p.Entry, p.By = entry.topic(appID), entry.Partitioner
	if !entry.Shuffled {
		p.Group = g.groupName(entry)
		return p
	}
	placement, a := (&Scope{Step: entry, graph: g, appID: appID}).placer()
	p.By, p.Part = placement.By, placement.Part
	switch moved := g.stepsWhere(func(m *Step) bool { return m.home != nil && m.copartition == entry.copartition }); {
	case a != nil:
		p.Group = g.groupName(entry)
	case len(moved) > 0:
		p.Header, p.Opaque = moved[0].home.Form, moved[0].home.Opaque
	}
	return p
}
