package plan

import "slices"

// A copartitioner is the compiler's pass that decides which steps share a task, and which
// inputs must be repartitioned for their equal keys to meet.
type copartitioner struct{ *Graph }

// cut divides the steps three ways, each finer than the last. The steps of a
// sub-topology hang together without Kafka. Those of a co-partition group also have their
// records placed alike, and those of a key space also have the same keys.
func (g copartitioner) cut() {
	g.subs = g.number(func(s *Step) *int { return &s.sub }, func(s *Step) bool { return s.Shuffled })
	g.copartitions = g.number(func(s *Step) *int { return &s.copartition }, func(s *Step) bool { return s.Shuffled || s.Rekeys })
	g.number(func(s *Step) *int { return &s.keySpace }, func(s *Step) bool { return s.Shuffled || s.Rekeys || s.WrapsKeys })
	g.uniteWrapped()
}

// number numbers the parts that are left when some steps are cut from their parents.
func (g copartitioner) number(part func(*Step) *int, isCut func(*Step) bool) (parts int) {
	done := map[*Step]bool{}
	var flood func(s *Step)
	flood = func(s *Step) {
		if done[s] {
			return
		}
		done[s], *part(s) = true, parts
		for _, child := range s.Children {
			if !isCut(child) {
				flood(child)
			}
		}
		for _, parent := range s.parents {
			if !isCut(s) {
				flood(parent)
			}
		}
	}
	for _, s := range g.steps {
		if !done[s] {
			flood(s)
			parts++
		}
	}
	return parts
}

// uniteWrapped makes one key space of those whose keys are wrapped into one. Two
// would each place a key by their own serde, and its windows would never meet.
func (g copartitioner) uniteWrapped() {
	for again := true; again; {
		again = false
		within := map[int]int{} // by the space of the wrapped keys
		for _, s := range g.stepsWhere(func(s *Step) bool { return s.WrapsKeys }) {
			for _, parent := range s.parents {
				space, known := within[s.keySpace]
				if !known {
					within[s.keySpace] = parent.keySpace
				} else if space != parent.keySpace && !again {
					for _, other := range g.stepsWhere(func(other *Step) bool { return other.keySpace == parent.keySpace }) {
						other.keySpace = space
					}
					again = true
				}
			}
		}
	}
}

// relocate repartitions each source that is joined to repartitioned records. Then
// weir has placed both sides, how the source was written is no matter, and neither
// side has a head start. Beside an anchor, only the sources move that meet such records.
func (g copartitioner) relocate() (changed bool) {
	move := func(joined []*Step, stay []anchor) {
		if !slices.ContainsFunc(joined, func(s *Step) bool { return s.Shuffled }) {
			return
		}
		for _, s := range joined {
			if s.Kind == Source && !slices.ContainsFunc(stay, func(a anchor) bool { return a.Step == s }) {
				s.Children[0].Shuffled, changed = true, true // its optional shuffle
			}
		}
	}
	for group := range g.copartitions {
		entries, anchors := g.copartitionEntries(group), g.anchors(group)
		if len(anchors) == 0 || slices.ContainsFunc(entries, (*Step).movesTable) {
			move(entries, nil)
			continue
		}
		for _, s := range g.stepsWhere(func(s *Step) bool { return s.copartition == group }) {
			move(s.feeders(), anchors)
		}
	}
	return changed
}

func (g copartitioner) checkCopartitioned() []error {
	var mistakes Builder
	for group := range g.copartitions {
		entries := g.copartitionEntries(group)
		sources := slices.DeleteFunc(slices.Clone(entries), func(s *Step) bool { return s.Kind != Source })
		for _, s := range sources {
			s.Copartitioned = len(entries) > 1
			if first := sources[0]; s.Copartitioned && s.Partitioner.Name != first.Partitioner.Name {
				mistakes.Errorf(s.Node, "it is partitioned by %s and joined to topic %q, which is partitioned by %s; wrap either side of the join in ktable.Repartition, or in kstream.Repartition if both are streams",
					s.Partitioner.Name, first.Name, first.Partitioner.Name)
			}
		}
	}
	return mistakes.errs
}

// reroute sends the sources whose keys have moved through their optional shuffles.
func (g copartitioner) reroute(routes map[string]Route) (changed bool) {
	for _, s := range g.sourceSteps() {
		route, moved := routes[s.Name]
		if !moved {
			continue
		}
		shuffle := s.Children[0]
		shuffle.route = &route
		if !shuffle.Shuffled && route.Home != nil {
			shuffle.Shuffled, shuffle.home, changed = true, route.Home, true
		}
	}
	return changed
}
