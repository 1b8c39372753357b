package plan

import (
	"errors"
	"slices"

	"github.com/weirstreams/weir/internal/task"
)

// A Graph is a compiled topology. It does not change.
type Graph struct {
	steps       []*Step // parents before children
	globals     []*Node
	subs, zones int

	timelines [][]task.Timeline // by sub-topology
	groups    []task.WatermarkGroup

	expose func(store string, partition int32, reader any) // nil unless it is watched
}

// Watched returns a copy for the test driver. Its steps check their serdes, and that
// users' functions leave their arguments as they were, and expose their stores.
func (g *Graph) Watched(expose func(store string, partition int32, reader any)) *Graph {
	watched := *g
	watched.expose = expose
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
	Waits    bool // a Lookup whose records wait in a store until its table has come as far

	parents []*Step

	// The parts that it is in; for a Shuffle, those of its reading half.
	sub, zone, space int

	feedersBy []*Step // the entries from which its parents' time comes
	deferred  *Step   // a parent whose records wait until the other's time has come as far

	// Of an entry.
	line       *line
	timeline   int
	tableFirst bool
}

// Compile checks the declared steps and reports every mistake at once.
func (b *Builder) Compile() (*Graph, error) {
	if b == nil {
		return nil, errors.New("the Builder is nil; make one with topology.New")
	}
	errs := slices.Clone(b.errs)
	g := link(b.nodes)
	if len(g.steps) == 0 {
		errs = append(errs, errors.New("the topology has no steps; start with kstream.From or ktable.From"))
	}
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
		s.Eager = s.Kind == Root && g.needsEveryUpdate(s)
	}
	if err := errors.Join(g.planTime()...); err != nil {
		return nil, err
	}
	return g, nil
}

func link(nodes []*Node) *Graph {
	g := &Graph{}
	steps := map[*Node]*Step{}
	for _, n := range nodes {
		if n.Kind == Global {
			g.globals = append(g.globals, n)
			continue
		}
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

// needsEveryUpdate reports whether a result downstream would depend on where commits
// fall, if the step's changes to a key merged.
func (g *Graph) needsEveryUpdate(s *Step) bool {
	return g.reaches(s, func(d *Step) bool { return d.EveryUpdate || d.Picks })
}

// isEntry reports whether the step's records come straight from Kafka.
func (s *Step) isEntry() bool { return s.Kind == Source || s.Shuffled }

// lookedUp reports whether a join reads this table, or one derived from it.
func (s *Step) lookedUp() bool {
	return slices.ContainsFunc(s.Children, func(c *Step) bool {
		return c.Kind == Join || c.Kind == Lookup || c.Kind == Plain && c.Table && c.lookedUp()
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
