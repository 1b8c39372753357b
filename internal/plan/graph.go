package plan

import (
	"cmp"
	"slices"

	"github.com/weirstreams/weir/internal/task"
)

// A Graph is a compiled topology. It does not change.
type Graph struct {
	nodes              []*Node
	steps              []*Step   // parents before children
	schedule           *schedule // nil until it is planned
	globals            []*Node
	subs, copartitions int

	timelines [][]task.Timeline // by sub-topology
	groups    []task.WatermarkGroup

	pins Pins

	expose func(store string, partition int32, reader any) // nil unless it is watched
}

// UnderTest returns a copy for the test driver. Its steps check their serdes, and that
// users' functions leave their arguments as they were, and expose their stores.
func (g *Graph) UnderTest(expose func(store string, partition int32, reader any)) *Graph {
	watched := *g
	watched.expose = expose
	return &watched
}

// needsEveryUpdate reports whether a result downstream would depend on where commits
// fall, if the step's changes to a key merged.
func (g *Graph) needsEveryUpdate(s *Step) bool {
	return g.reaches(s, func(d *Step) bool { return d.EveryUpdate || d.Picks })
}

// reaches reports whether any step downstream of from matches, following topics
// that the topology both writes and reads.
func (g *Graph) reaches(from *Step, match func(*Step) bool) bool {
	return slices.ContainsFunc(reachable([]*Step{from}, func(s *Step) []*Step {
		if s.Kind == Sink {
			return g.stepsWhere(func(r *Step) bool { return r.Kind == Source && r.Name == s.Name })
		}
		return s.Children
	}), match)
}

func (g *Graph) stateful(entry *Step) bool {
	return entry.Shuffled || g.reaches(entry, func(d *Step) bool { return d.Table || d.Stores })
}

func (g *Graph) feedsJoin(s *Step) bool {
	return g.reaches(s, func(d *Step) bool { return (d.Kind == Join || d.Kind == Lookup) && d.keySpace == s.keySpace })
}

func (g *Graph) stepsWhere(match func(*Step) bool) []*Step {
	return slices.DeleteFunc(slices.Clone(g.steps), func(s *Step) bool { return !match(s) })
}

func (g *Graph) sourceSteps() []*Step {
	return g.stepsWhere(func(s *Step) bool { return s.Kind == Source })
}

func (g *Graph) entries(sub int) []*Step {
	return g.stepsWhere(func(s *Step) bool { return s.sub == sub && s.isEntry() })
}

func (g *Graph) copartitionEntries(group int) []*Step {
	return g.stepsWhere(func(s *Step) bool { return s.copartition == group && s.isEntry() })
}

// copartitionIn numbers an entry's co-partition group within its sub-topology.
func (g *Graph) copartitionIn(entry *Step) int {
	return slices.IndexFunc(g.entries(entry.sub), func(s *Step) bool { return s.copartition == entry.copartition })
}

func (g *Graph) anchors(group int) (anchors []anchor) {
	for _, s := range g.steps {
		framing, ok := s.Keys.(Framing)
		if !ok || s.Kind != Lookup || s.copartition != group {
			continue
		}
		for _, parent := range s.parents {
			for _, entry := range parent.feeders() {
				if parent.Table && entry.Kind == Source && entry.keySpace == s.keySpace {
					anchors = append(anchors, anchor{entry, framing})
				}
			}
		}
	}
	return anchors
}

func (g *Graph) joinsStreamToTable(sub int) bool {
	return slices.ContainsFunc(g.steps, func(s *Step) bool {
		_, framed := s.Keys.(Framing)
		return framed && s.sub == sub
	})
}

// keyGiver returns the step whose serde identifies the keys of a step's key space,
// or nil after a change of keys. Joined tables may each bring their own serde, and
// two would give one key two identities.
func (g *Graph) keyGiver(of *Step) *Step {
	givers := g.stepsWhere(func(s *Step) bool { return s.keySpace == of.keySpace && (s.isEntry() || s.WrapsKeys) })
	if len(givers) == 0 {
		return nil
	}
	if wrapping := slices.DeleteFunc(slices.Clone(givers), func(s *Step) bool { return !s.WrapsKeys }); len(wrapping) > 0 {
		givers = wrapping // which take their keys' bytes apart
	}
	if sources := slices.DeleteFunc(slices.Clone(givers), func(s *Step) bool { return s.Kind != Source && s.home == nil }); len(sources) > 0 {
		givers = sources // whose keys are written already
	}
	return slices.MinFunc(givers, func(a, b *Step) int { return cmp.Compare(a.Name, b.Name) })
}

// keysOf returns a key giver's serde. One that wraps keys has within it the serde by
// which its parents' records were placed.
func (g *Graph) keysOf(giver *Step) any {
	wrapping, ok := giver.Keys.(interface{ WeirAround(inner any) any })
	if !ok || !giver.WrapsKeys {
		return giver.Keys
	}
	if inner := g.keyGiver(giver.parents[0]); inner != nil {
		return wrapping.WeirAround(g.keysOf(inner))
	}
	return giver.Keys
}

func (g *Graph) keyEncoding(s *Step) Encoding {
	if giver := g.keyGiver(s); giver != nil {
		return EncodingOf(g.keysOf(giver))
	}
	return Encoding{}
}

// A Framing is the Keys of a Lookup whose tables should stay in place. Given
// a topic and its key serde, it returns the header with which a key is written there.
type Framing func(scope *Scope, topic string, keys any, canonical []byte) ([]byte, error)

// An anchor is the source of a table that a stream looks up. Were it repartitioned,
// its rows would race the stream's records, and a backlog could join empty. So it
// stays in place, and the repartitions of its co-partition group adopt its placement.
type anchor struct {
	*Step
	framing Framing
}

// reachable returns all that some steps of next lead to.
func reachable[T comparable](from []T, next func(T) []T) (found []T) {
	for queue := slices.Clone(from); len(queue) > 0; queue = queue[1:] {
		for _, n := range next(queue[0]) {
			if !slices.Contains(found, n) {
				found, queue = append(found, n), append(queue, n)
			}
		}
	}
	return found
}
