package graph

import "slices"

func (g *Graph) zoneEntries(zone int) []*Step {
	return g.stepsWhere(func(s *Step) bool { return s.zone == zone && s.isEntry() })
}

// relocate repartitions each source that is joined to repartitioned records.
// Then weir has placed both sides, and how the source was written is no matter.
func (g *Graph) relocate() (changed bool) {
	for zone := range g.zones {
		entries := g.zoneEntries(zone)
		if !slices.ContainsFunc(entries, func(s *Step) bool { return s.Shuffled }) {
			continue
		}
		for _, s := range entries {
			if s.Kind == Source {
				s.Children[0].Shuffled, changed = true, true // its optional shuffle
			}
		}
	}
	return changed
}

func (g *Graph) joinInPlace() []error {
	var mistakes Builder
	for zone := range g.zones {
		entries := g.zoneEntries(zone)
		for _, s := range entries {
			s.Joined = s.Kind == Source && len(entries) > 1
			if first := entries[0]; s.Joined && s.Partitioner.Name != first.Partitioner.Name {
				mistakes.Errorf(s.Node, "it is partitioned by %s and joined to topic %q, which is partitioned by %s; wrap either side of the join in ktable.Repartition",
					s.Partitioner.Name, first.Name, first.Partitioner.Name)
			}
		}
	}
	return mistakes.errs
}

// zoneIn numbers an entry's zone within its sub-topology.
func (g *Graph) zoneIn(entry *Step) int {
	return slices.IndexFunc(g.entries(entry.sub), func(s *Step) bool { return s.zone == entry.zone })
}
