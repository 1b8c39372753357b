package plan

import (
	"cmp"
	"slices"
)

// cut divides the steps three ways, each finer than the last. The steps of a
// sub-topology hang together without Kafka. Those of a zone also have their
// records placed alike, and those of a key space also have the same keys.
func (g *Graph) cut() {
	g.subs = g.number(func(s *Step) *int { return &s.sub }, func(s *Step) bool { return s.Shuffled })
	g.zones = g.number(func(s *Step) *int { return &s.zone }, func(s *Step) bool { return s.Shuffled || s.Rekeys })
	g.number(func(s *Step) *int { return &s.space }, func(s *Step) bool { return s.Shuffled || s.Rekeys || s.Wraps })
	g.uniteWrapped()
}

// number numbers the parts that are left when some steps are cut from their parents.
func (g *Graph) number(part func(*Step) *int, isCut func(*Step) bool) (parts int) {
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

func (g *Graph) stepsWhere(match func(*Step) bool) []*Step {
	return slices.DeleteFunc(slices.Clone(g.steps), func(s *Step) bool { return !match(s) })
}

func (g *Graph) entries(sub int) []*Step {
	return g.stepsWhere(func(s *Step) bool { return s.sub == sub && s.isEntry() })
}

// keyGiver returns the step whose serde identifies the keys of a step's key space,
// or nil after a change of keys. Joined tables may each bring their own serde, and
// two would give one key two identities.
func (g *Graph) keyGiver(of *Step) *Step {
	givers := g.stepsWhere(func(s *Step) bool { return s.space == of.space && (s.isEntry() || s.Wraps) })
	if len(givers) == 0 {
		return nil
	}
	if wrapping := slices.DeleteFunc(slices.Clone(givers), func(s *Step) bool { return !s.Wraps }); len(wrapping) > 0 {
		givers = wrapping // which take their keys' bytes apart
	}
	if sources := slices.DeleteFunc(slices.Clone(givers), func(s *Step) bool { return s.Kind != Source }); len(sources) > 0 {
		givers = sources // whose keys are written already
	}
	return slices.MinFunc(givers, func(a, b *Step) int { return cmp.Compare(a.Name, b.Name) })
}

// Roots returns what the Roots provide from which a parent's table is derived.
func (s *Scope) Roots(parent int) (ports []any) {
	var visit func(*Step)
	visit = func(table *Step) {
		if table.Kind == Root {
			ports = append(ports, s.ports[table])
			return
		}
		for _, p := range table.parents {
			visit(p)
		}
	}
	visit(s.parents[parent])
	return ports
}
