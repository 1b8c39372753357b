package plan

import (
	"slices"

	"github.com/weirstreams/weir/internal/task"
)

// A timePlanner is the compiler's pass that decides which inputs are read in one order, and
// which wait for each other.
type timePlanner struct{ *Graph }

// An inputGroup is a set of entries whose records meet, and so are read in one order.
type inputGroup struct {
	entries []*Step
	order   task.Order
	awaits  []*Step // the entries of the tables that its records look up
	gated   bool    // it does so as time passes, too
	group   int
}

// planTime sorts the entries into timelines, and their sources into watermark groups.
func (g timePlanner) planTime() []error {
	for _, s := range g.stepsWhere((*Step).isEntry) {
		s.inputGroup = &inputGroup{entries: []*Step{s}}
	}
	g.findFeeders()
	for _, s := range g.stepsWhere(func(s *Step) bool { return s.Kind == Lookup && s.Reach == 0 }) {
		// The half of a foreign-key join that answers must be in order, and no watermark loops within it.
		unite(s.parents[0].timeFeeders()[0].inputGroup, s.parents[1].timeFeeders()[0].inputGroup)
	}
	for _, s := range g.steps {
		if keeps := s.Time != nil || s.Stored || s.Table || s.Reach != 0; keeps && g.needsOneOrder(s) {
			g.uniteUnlessLooped(s.timeFeeders())
		}
		// A table that changes as time passes cannot be read ahead of the stream.
		if s.Reach == AsOfRecord && s.parents[1].upstream(func(u *Step) bool { return u.Time != nil && !u.Time.Passive }) {
			g.uniteUnlessLooped(slices.Concat(s.timeFeeders(), s.parents[1].timeFeeders()))
		}
	}
	var mistakes Builder
	for _, s := range g.stepsWhere(func(s *Step) bool { return s.Reach != 0 }) {
		g.awaitTable(s)
		if s.Waits && s.Reach == LatestRows {
			mistakes.Errorf(s.Node, "its table is derived from its stream, and so cannot be read to its end first; leave out kstream.LatestRows")
		} else if s.Waits && s.Unstorable {
			mistakes.Errorf(s.Node, "its table is derived from its stream, whose records must wait for it in a store, and their values have no serde; wrap the stream in kstream.WithValueSerde")
		}
	}
	if len(mistakes.errs) > 0 {
		return mistakes.errs
	}
	g.findFeeders()
	// These come last, as they can do without: a repartition's readers put its input groups in order.
	for _, s := range g.stepsWhere(func(s *Step) bool { return !s.Waits && g.needsOneOrder(s) }) {
		g.uniteUnlessLooped(s.timeFeeders())
	}
	g.orderGroups()
	g.deferSides()
	g.groupSources()
	g.numberTimelines()
	return nil
}

// needsOneOrder reports whether the inputs that meet in a step must be read together. Tables that
// are only joined need not, and one's time should not close the other's windows.
func (g timePlanner) needsOneOrder(s *Step) bool {
	timed := func(d *Step) bool { return d.Time != nil || d.Reach != 0 }
	if timed(s) || g.reaches(s, timed) {
		return true
	}
	if s.Kind == Join {
		return !slices.ContainsFunc(s.parents, func(p *Step) bool { return !p.windowed() }) // those close together
	}
	return s.Kind == Root && !s.parents[0].Table // it folds its streams' records in their order
}

func (g timePlanner) findFeeders() {
	for _, s := range g.steps {
		s.feedersBy = nil
		for _, parent := range s.timeParents() {
			for _, entry := range parent.timeFeeders() {
				if parent != s.deferred && !slices.Contains(s.feedersBy, entry) {
					s.feedersBy = append(s.feedersBy, entry)
				}
			}
		}
	}
}

func groupsOf(entries []*Step) (lines []*inputGroup) {
	for _, entry := range entries {
		if !slices.Contains(lines, entry.inputGroup) {
			lines = append(lines, entry.inputGroup)
		}
	}
	return lines
}

func unite(into, other *inputGroup) {
	into.awaits, into.gated = append(into.awaits, other.awaits...), into.gated || other.gated
	for _, entry := range other.entries {
		entry.inputGroup, into.entries = into, append(into.entries, entry)
	}
}

// uniteUnlessLooped keeps apart the input groups of which one feeds the other. Together they would wait
// for themselves, a round trip for each millisecond. Their steps go by the least of their times.
func (g timePlanner) uniteUnlessLooped(entries []*Step) {
	for i, first := range entries {
		for _, second := range entries[i+1:] {
			a, b := first.inputGroup, second.inputGroup
			if a != b && !slices.Contains(g.dependencies(a, true), b) && !slices.Contains(g.dependencies(b, true), a) {
				unite(a, b)
			}
		}
	}
}

func (g timePlanner) inputGroups() []*inputGroup { return groupsOf(g.stepsWhere((*Step).isEntry)) }

// writers returns the entries whose records reach one through its topic. Those of one of
// the user's topics count only when asked for, as no watermark comes through it.
func (g timePlanner) writers(entry *Step, throughUserTopics bool) (writers []*Step) {
	if entry.Shuffled {
		return entry.feedersBy
	}
	for _, s := range g.steps {
		if throughUserTopics && s.Kind == Sink && s.Name == entry.Name {
			writers = append(writers, s.timeFeeders()...)
		}
	}
	return writers
}

// dependencies returns the input groups whose progress an input group may wait for.
func (g timePlanner) dependencies(l *inputGroup, throughUserTopics bool) []*inputGroup {
	return reachable([]*inputGroup{l}, func(l *inputGroup) []*inputGroup {
		next := groupsOf(l.awaits)
		for _, entry := range l.entries {
			next = append(next, groupsOf(g.writers(entry, throughUserTopics))...)
		}
		return next
	})
}

// deferSides restores the order of a join of streams of which one feeds the other. The records
// of that one wait in the join's store until the other has come as far.
func (g timePlanner) deferSides() {
	for _, s := range g.stepsWhere(func(s *Step) bool { return s.Defers }) {
		for i, side := range s.parents {
			other := groupsOf(s.parents[1-i].timeFeeders())
			if len(other) != 1 || other[0].order != task.Strict {
				continue
			}
			upstream := groupsOf(reachable(other[0].entries, func(entry *Step) []*Step { return g.writers(entry, false) }))
			if !slices.ContainsFunc(groupsOf(side.timeFeeders()), func(l *inputGroup) bool { return !slices.Contains(upstream, l) }) {
				s.deferred = side
			}
		}
		g.findFeeders()
	}
}

// awaitTable has a join's stream wait for its table: in Kafka, behind a barrier, or in the
// join's store if the table cannot go on until the stream has been read.
func (g timePlanner) awaitTable(join *Step) {
	streams := groupsOf(join.timeFeeders())
	tables := slices.DeleteFunc(groupsOf(join.parents[1].timeFeeders()), func(l *inputGroup) bool { return slices.Contains(streams, l) })
	for _, table := range tables {
		if slices.ContainsFunc(g.dependencies(table, false), func(l *inputGroup) bool { return slices.Contains(streams, l) }) {
			join.Waits = true
			continue
		}
		for _, stream := range streams {
			stream.awaits = append(stream.awaits, table.entries...)
			stream.gated = stream.gated || join.Stores || join.parents[0].upstream((*Step).releases)
		}
	}
	for _, entry := range join.parents[1].timeFeeders() {
		if !slices.Contains(join.timeFeeders(), entry) {
			entry.tableFirst = true
		}
	}
}

// need raises the order of some entries' input groups, and of all that write to those.
func (g timePlanner) need(entries []*Step, order task.Order) {
	for _, l := range groupsOf(entries) {
		if l.order >= order {
			continue
		}
		l.order = order
		for _, entry := range l.entries {
			g.need(g.writers(entry, false), order)
		}
	}
}

func (g timePlanner) orderGroups() {
	for _, s := range g.steps {
		g.need(s.timeFeeders(), s.movedOrder())
		if s.Time != nil {
			g.need(s.timeFeeders(), task.Eager)
		}
		// Each update of an open window has the time of the latest record so far.
		if s.Time != nil && (s.Time.Ordered || s.WrapsKeys && s.Eager && s.Time.Hold == nil) {
			g.need(s.timeFeeders(), task.Strict)
		}
		if s.Reach != 0 {
			g.need(s.parents[1].timeFeeders(), tableOrder(s))
		}
	}
	for _, s := range g.steps {
		if s.Requeues && s.Timed() {
			g.need(s.timeFeeders(), task.Strict)
		}
	}
}

// tableOrder returns how the table of a join must be read. One that is read in place and
// ahead of its stream needs no time of its own.
func tableOrder(join *Step) task.Order {
	tables := groupsOf(join.parents[1].timeFeeders())
	shared := slices.ContainsFunc(join.timeFeeders(), func(entry *Step) bool { return slices.Contains(tables, entry.inputGroup) })
	moved := slices.ContainsFunc(tables, func(l *inputGroup) bool {
		return slices.ContainsFunc(l.entries, func(entry *Step) bool { return entry.Shuffled })
	})
	folded := join.parents[1].upstream(func(u *Step) bool { return u.Kind == Root && len(u.timeFeeders()) > 1 })
	switch {
	case join.Reach == AsOfRecord && (shared || moved || folded || join.Waits):
		return task.Strict
	case moved:
		return task.Eager
	}
	return task.Untimed
}

// numberTimelines puts all input groups that have nothing to do with time in their task's first timeline.
func (g timePlanner) numberTimelines() {
	lines := g.inputGroups()
	g.timelines = make([][]task.Timeline, g.subs)
	for sub := range g.timelines {
		g.timelines[sub] = []task.Timeline{{}}
	}
	for _, l := range lines {
		awaited := slices.ContainsFunc(lines, func(stream *inputGroup) bool { return slices.Contains(groupsOf(stream.awaits), l) })
		if l.order == task.Untimed && len(l.awaits) == 0 && !awaited {
			continue
		}
		declared := task.Timeline{Order: l.order, Group: l.group, Gated: l.gated}
		for _, entry := range reachable(l.entries, func(entry *Step) []*Step { return g.writers(entry, false) }) {
			if entry.Kind == Source {
				declared.Sources = append(declared.Sources, entry.Name)
			}
		}
		sub := l.entries[0].sub
		for _, entry := range l.entries {
			entry.timeline = len(g.timelines[sub])
		}
		g.timelines[sub] = append(g.timelines[sub], declared)
	}
	for _, l := range lines {
		own := &g.timelines[l.entries[0].sub][l.entries[0].timeline]
		for _, table := range groupsOf(l.awaits) {
			own.Awaits = append(own.Awaits, table.entries[0].timeline)
		}
	}
}

// groupSources makes a watermark group of each set of input groups that wait for each other's time.
func (g timePlanner) groupSources() {
	var bonds [][]*inputGroup
	for _, s := range g.steps {
		if s.Shuffled && s.Timed() {
			bonds = append(bonds, append(groupsOf(s.feedersBy), s.inputGroup))
		} else if s.Time != nil {
			bonds = append(bonds, groupsOf(s.timeFeeders()))
		}
	}
	bonded := func(l *inputGroup) []*inputGroup {
		return slices.Concat(slices.DeleteFunc(slices.Clone(bonds), func(bond []*inputGroup) bool { return !slices.Contains(bond, l) })...)
	}
	var grouped []*inputGroup
	for _, first := range g.inputGroups() {
		if first.order == task.Untimed || slices.Contains(grouped, first) {
			continue
		}
		members := append(reachable([]*inputGroup{first}, bonded), first)
		group := task.WatermarkGroup{IdleAfter: task.TableIdleAfter}
		for _, s := range g.stepsWhere(func(s *Step) bool { return slices.Contains(members, s.timeFeeders()[0].inputGroup) }) {
			group.Drifts = group.Drifts || s.Time != nil && s.Time.IdleAfter > 0
			switch {
			case s.Kind == Source:
				group.Topics = append(group.Topics, s.Name)
			case s.Time != nil && (!s.Time.Passive || !s.Table):
				group.IdleAfter = task.IdleAfter
			}
		}
		for _, l := range members {
			l.group = len(g.groups)
		}
		grouped, g.groups = append(grouped, members...), append(g.groups, group)
	}
}
