package graph

import (
	"cmp"
	"errors"
	"slices"
)

// A Graph is a compiled topology. It does not change.
type Graph struct {
	steps []*Step // parents before children
	subs  int

	watched bool
}

// Watched returns a copy whose steps check that users' functions leave their
// arguments as they were.
func (g *Graph) Watched() *Graph {
	watched := *g
	watched.watched = true
	return &watched
}

// A Step is a node, with what follows for it from the rest of the graph.
type Step struct {
	*Node
	Children []*Step

	Shuffled bool // a Shuffle that is in use
	Stored   bool // it has a store
	Eager    bool // a Root whose every change must flow downstream, not just the last in a commit
	Joined   bool // a Source that is joined where it lies

	parents []*Step
	sub     int // for a Shuffle, that of its reading half
}

// Compile checks the declared steps and reports every mistake at once.
func (b *Builder) Compile() (*Graph, error) {
	if b == nil {
		return nil, errors.New("the Builder is nil; make one with topology.New")
	}
	errs := slices.Clone(b.errs)
	if len(b.nodes) == 0 {
		errs = append(errs, errors.New("the topology has no steps; start with kstream.From or ktable.From"))
	}
	g := link(b.nodes)
	g.cut()
	if g.relocate() {
		g.cut()
	}
	errs = append(errs, g.joinInPlace()...)
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	for _, s := range g.steps {
		s.Stored = s.Stores || s.Kind == Root && s.lookedUp()
		s.Eager = s.Kind == Root && g.reaches(s, func(d *Step) bool { return d.EveryUpdate })
	}
	return g, nil
}

func link(nodes []*Node) *Graph {
	g := &Graph{}
	steps := map[*Node]*Step{}
	for _, n := range nodes {
		s := &Step{Node: n, Shuffled: n.Kind == Shuffle && !n.Optional}
		for _, p := range n.Parents {
			if parent := steps[p]; parent != nil {
				s.parents, parent.Children = append(s.parents, parent), append(parent.Children, s)
			}
		}
		steps[n], g.steps = s, append(g.steps, s)
	}
	return g
}

// isEntry reports whether the step's records come straight from Kafka.
func (s *Step) isEntry() bool { return s.Kind == Source || s.Shuffled }

// cut numbers the sub-topologies: the parts that hang together without Kafka.
func (g *Graph) cut() {
	g.subs = 0
	done := map[*Step]bool{}
	var flood func(s *Step)
	flood = func(s *Step) {
		if done[s] {
			return
		}
		done[s], s.sub = true, g.subs
		for _, child := range s.Children {
			if !child.Shuffled {
				flood(child)
			}
		}
		for _, parent := range s.parents {
			if !s.Shuffled {
				flood(parent)
			}
		}
	}
	for _, s := range g.steps {
		if !done[s] {
			flood(s)
			g.subs++
		}
	}
}

func (g *Graph) entries(sub int) (entries []*Step) {
	for _, s := range g.steps {
		if s.sub == sub && s.isEntry() {
			entries = append(entries, s)
		}
	}
	return entries
}

// keyGiver returns the entry whose serde identifies keys in a sub-topology.
func (g *Graph) keyGiver(sub int) *Step {
	return slices.MinFunc(g.entries(sub), func(a, b *Step) int { return cmp.Compare(a.Name, b.Name) })
}

// relocate repartitions each source that is joined to repartitioned records.
// Then weir has placed both sides, and how the source was written is no matter.
func (g *Graph) relocate() (changed bool) {
	for sub := range g.subs {
		entries := g.entries(sub)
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
	for sub := range g.subs {
		entries := g.entries(sub)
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

// lookedUp reports whether a join reads this table, or one derived from it.
func (s *Step) lookedUp() bool {
	return slices.ContainsFunc(s.Children, func(c *Step) bool {
		return c.Kind == Join || c.Kind == Plain && c.Table && c.lookedUp()
	})
}

// reaches reports whether any step downstream of from matches, following topics
// that the topology both writes and reads.
func (g *Graph) reaches(from *Step, match func(*Step) bool) bool {
	seen := map[*Step]bool{}
	var visit func(s *Step) bool
	visit = func(s *Step) bool {
		next := s.Children
		if s.Kind == Sink {
			next = slices.DeleteFunc(slices.Clone(g.steps), func(r *Step) bool { return r.Kind != Source || r.Name != s.Name })
		}
		return slices.ContainsFunc(next, func(n *Step) bool {
			if seen[n] {
				return false
			}
			seen[n] = true
			return match(n) || visit(n)
		})
	}
	return visit(from)
}
