package plan

import (
	"slices"

	"github.com/weirstreams/weir/internal/task"
)

func (g *Graph) zoneEntries(zone int) []*Step {
	return g.stepsWhere(func(s *Step) bool { return s.zone == zone && s.isEntry() })
}

// feeders returns the entries of a step's zone from which records reach it.
func (s *Step) feeders() (entries []*Step) {
	if s.isEntry() {
		return []*Step{s}
	}
	for _, parent := range s.parents {
		if parent.zone == s.zone {
			entries = append(entries, parent.feeders()...)
		}
	}
	return entries
}

// A Framing is the Keys of a Lookup whose tables should stay where they lie. Given
// a topic and its key serde, it returns the header with which a key is written there.
type Framing func(scope *Scope, topic string, keys any, canonical []byte) ([]byte, error)

// An anchor is the source of a table that a stream looks up. Were it repartitioned,
// its rows would race the stream's records, and a backlog could join empty. So it
// stays where it lies, and the repartitions of its zone adopt its placement.
type anchor struct {
	*Step
	framing Framing
}

func (g *Graph) anchors(zone int) (anchors []anchor) {
	for _, s := range g.steps {
		framing, ok := s.Keys.(Framing)
		if !ok || s.Kind != Lookup || s.zone != zone {
			continue
		}
		for _, parent := range s.parents {
			for _, entry := range parent.feeders() {
				if parent.Table && entry.Kind == Source && entry.space == s.space {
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

// movesTable reports whether the step is a ktable.Repartition, with which the user
// says that the sources are not to be relied on.
func (s *Step) movesTable() bool {
	return s.Shuffled && !s.Optional && s.Op == "Repartition" &&
		slices.ContainsFunc(s.Children, func(c *Step) bool { return c.Kind == Root && c.Name == s.Name })
}

// relocate repartitions each source that is joined to repartitioned records. Then
// weir has placed both sides, how the source was written is no matter, and neither
// side has a head start. Beside an anchor, only the sources move that meet such records.
func (g *Graph) relocate() (changed bool) {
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
	for zone := range g.zones {
		entries, anchors := g.zoneEntries(zone), g.anchors(zone)
		if len(anchors) == 0 || slices.ContainsFunc(entries, (*Step).movesTable) {
			move(entries, nil)
			continue
		}
		for _, s := range g.stepsWhere(func(s *Step) bool { return s.zone == zone }) {
			move(s.feeders(), anchors)
		}
	}
	return changed
}

// placer says where the rows of a Shuffle go but for their header, and returns the
// anchor whose choice that is, if any.
func (s *Scope) placer() (p task.Placement, a *anchor) {
	p.By = task.Murmur2
	keys, _ := s.KeySerde()
	if wrapping, ok := keys.(interface{ PlacedBy(canonical []byte) []byte }); ok {
		p.Part = wrapping.PlacedBy
	}
	anchors := s.graph.anchors(s.zone)
	if len(anchors) == 0 {
		return p, nil
	}
	a = &anchors[0]
	p.By = a.Partitioner
	if a.space == s.space {
		p.Part = nil // the partitioner of a topic with windowed keys is given them whole
	}
	return p, a
}

// placement says where the rows of a Shuffle go, and whether that is an anchor's choice.
func (s *Scope) placement() (p task.Placement, adopted bool) {
	p, a := s.placer()
	if a != nil && s.Task.Partitions[s.Topic()] > 1 {
		p.Header = func(canonical []byte) ([]byte, error) { return a.framing(s, a.Name, a.Keys, canonical) }
	}
	return p, a != nil
}

// Send is the node's Send, with the rows placed. No Shuffle can then place them otherwise.
func (s *Step) Send(scope *Scope) error {
	p, _ := scope.placement()
	scope.Task.Outputs.PlaceRows(scope.Topic(), p)
	if s.Timed() {
		scope.Task.Outputs.SendWatermarks(scope.Topic(), s.parents[0].timelines(), scope.redatings(s.parents))
	}
	return s.Node.Send(scope)
}

// Wire is the node's Wire, with the rows checked of a Shuffle that adopts a placement.
func (s *Step) Wire(scope *Scope) error {
	if err := s.Node.Wire(scope); err != nil || !s.Shuffled {
		return err
	}
	if p, adopted := scope.placement(); adopted {
		scope.Task.Inputs.CheckRows(scope.Topic(), p)
	}
	return nil
}

func (g *Graph) joinInPlace() []error {
	var mistakes Builder
	for zone := range g.zones {
		entries := g.zoneEntries(zone)
		sources := slices.DeleteFunc(slices.Clone(entries), func(s *Step) bool { return s.Kind != Source })
		for _, s := range sources {
			s.Joined = len(entries) > 1
			if first := sources[0]; s.Joined && s.Partitioner.Name != first.Partitioner.Name {
				mistakes.Errorf(s.Node, "it is partitioned by %s and joined to topic %q, which is partitioned by %s; wrap either side of the join in ktable.Repartition, or in kstream.Repartition if both are streams",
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
