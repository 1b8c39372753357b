package plan

import (
	"slices"

	"github.com/weirstreams/weir/internal/task"
)

// rerouted reports whether the step is the repartition of a source whose keys have moved.
func (s *Step) rerouted() bool { return s.route != nil }

// by returns the partitioner of a home. A release that no longer has it must build the state again.
func (h *Home) by(declared task.Partitioner) task.Partitioner {
	candidates := task.Candidates(declared)
	i := slices.IndexFunc(candidates, func(p task.Partitioner) bool { return p.Name == h.By[0] })
	if i >= 0 && !h.Anew {
		return candidates[i]
	}
	return task.Murmur2
}

// placer says where the rows of a Shuffle go but for an anchor's header, and returns the
// anchor whose choice that is, if any.
func (s *Scope) placer() (p task.Placement, a *anchor) {
	p.By = task.Murmur2
	keys, _ := s.KeySerde()
	wrapping, ok := keys.(interface{ PlacedBy(canonical []byte) []byte })
	if ok {
		p.Part = wrapping.PlacedBy
	}
	var leader *Step
	moved := s.graph.stepsWhere(func(m *Step) bool { return m.home != nil && m.copartition == s.copartition })
	if len(moved) > 0 {
		leader = moved[0]
		if leader.home.Anew {
			return p, nil
		}
		p.By = leader.home.by(leader.parents[0].Partitioner)
		p.Header = func([]byte) ([]byte, error) { return leader.home.Form, nil }
	} else if anchors := s.graph.anchors(s.copartition); len(anchors) > 0 {
		a = &anchors[0]
		leader, p.By = a.Step, a.Partitioner
	}
	if leader != nil && leader.keySpace == s.keySpace {
		p.Part = nil // the partitioner of a topic with windowed keys is given them whole
	}
	return p, a
}

// Placement says where the rows of a Shuffle go. If that is an anchor's choice, the anchor's
// records must bear it out.
func (s *Scope) Placement() task.Placement {
	p, a := s.placer()
	if a == nil || s.Task.Partitions[s.Topic()] <= 1 {
		return p
	}
	p.Header = func(canonical []byte) ([]byte, error) {
		header, err := a.framing(s, a.Name, a.Keys, canonical)
		if err == nil {
			_, err = s.Task.Inputs.NotePlacement(s.graph.groupName(s.Step), s.Topic(), task.Placed{By: []string{a.Partitioner.Name}, Form: header})
		}
		return header, err
	}
	return p
}

// groupName names an entry's co-partition group by its first source.
func (g *Graph) groupName(entry *Step) string { return sourceTopics(g.placementGroup(entry)...)[0] }

// checks reports whether a source's keys are checked as they are read in place.
func (g *Graph) checks(source *Step) bool {
	sampled, legacy := g.schedule.manifest.Sampled[source.Name]
	return source.checked() && !source.Children[0].rerouted() && (!legacy || len(sampled.By) > 0)
}

// PlacementCheck returns that of a Source, or nil if it needs none.
func (s *Scope) PlacementCheck() (check *task.PlacementCheck) {
	switch home := s.Children[0].home; {
	case home != nil && home.Opaque:
		check = s.Task.Inputs.CheckForm(s.Name, home.Placed)
	case !s.graph.checks(s.Step) || s.Task.Partitions[s.Name] <= 1:
		return nil
	default:
		check = s.Task.Inputs.CheckPlacement(s.Name, s.graph.groupName(s.Step), task.Candidates(s.Partitioner), s.Copartitioned)
	}
	check.Plain = s.plainKeys()
	return check
}

// plainKeys asks one of weir's own serdes whether a source's keys can be written in only one way.
func (s *Step) plainKeys() bool {
	keys, knows := s.Keys.(interface{ WeirPlainKeys() bool })
	return knows && keys.WeirPlainKeys()
}

// A Reroute is what the repartition of a rerouted source needs to know.
type Reroute struct {
	Topic       string // the source's
	Partitioner task.Partitioner
	AsWritten   bool // its rows are placed by their keys as those were written
	// Store is for the time of each key's latest record, if the source is only read as a table.
	Store string
	// Release is the scan that ends the seeding, which has no Name if that is over.
	Release task.ScanPlan
}

// Reroute returns nil unless the step is the repartition of a rerouted source.
func (s *Scope) Reroute() *Reroute {
	if !s.rerouted() {
		return nil
	}
	source := s.parents[0]
	r := &Reroute{Topic: source.Name, Partitioner: source.Partitioner, AsWritten: s.home != nil && s.home.Opaque, Store: s.latestStore()}
	if s.schedule.seeding(source) {
		r.Release = task.ScanPlan{Name: "release " + r.Store, What: "taking the records of " + source.label() + " that have waited", Stage: s.schedule.completion(s.Step)}
	}
	return r
}

func (s *Step) latestStore() string {
	if s.rerouted() && s.parents[0].keepsOrigins(*s.route) {
		return s.Name + ".latest"
	}
	return ""
}

// CheckPlacements adds to what an instance has seen all that the app's tasks have committed. It
// fails if two instances have each taken records that the other would not have.
func (p *Plan) CheckPlacements(seen *task.Placements, committed map[string]task.Placed) error {
	for _, c := range p.placementChecks {
		for _, shown := range c.known {
			if _, err := seen.Agree(c.group, c.topic, shown); err != nil {
				return err
			}
		}
		shown, found := committed[c.topic]
		if found {
			if _, err := seen.Agree(c.group, c.topic, shown); err != nil {
				return err
			}
		}
	}
	return nil
}

type placementCheck struct {
	group, topic string
	known        []task.Placed // from the manifest
}

func (g *Graph) placementChecks(appID string) (all []placementCheck) {
	m := g.schedule.manifest
	for _, s := range g.steps {
		switch {
		case s.Kind == Source && s.Children[0].home != nil:
			// Another instance may have taken more records in place before it saw the route.
			home := s.Children[0].home
			if !home.Anew && home.Partitions > 1 && s.Children[0].keysState() {
				all = append(all, placementCheck{s.Name, s.Name, []task.Placed{home.Placed}})
			}
		case s.Kind == Source && g.checks(s):
			c := placementCheck{group: g.groupName(s), topic: s.Name}
			sampled, found := m.Sampled[s.Name]
			if found {
				c.known = append(c.known, sampled)
			}
			all = append(all, c)
		case s.Shuffled && len(g.anchors(s.copartition)) > 0:
			all = append(all, placementCheck{group: g.groupName(s), topic: s.topic(appID)})
		}
	}
	return all
}

// A SourceTopic is one of the user's topics that the graph reads.
type SourceTopic struct {
	Name     string
	Table    bool // it is read with ktable.From, or only so that tables are made of it
	Stateful bool // a store, a table or a step's time depends on it
	Checked  bool // a key in two partitions would give a wrong result
	Ordered  bool // that would be so even after they have been brought together, if they came out of order

	plain       bool
	partitioner task.Partitioner
	identify    func(key []byte) ([]byte, error)
}

// Sources lists them.
func (g *Graph) Sources() (all []SourceTopic) {
	for _, s := range g.sourceSteps() {
		_, table := s.latestTables()
		all = append(all, SourceTopic{
			Name: s.Name, Table: table || s.isTable(), Stateful: g.stateful(s) || s.Timed(), Checked: s.checked(), Ordered: s.checked() && !table,
			plain: s.plainKeys(), partitioner: s.Partitioner, identify: s.Identify,
		})
	}
	return all
}

// PlacedAt returns what a record of the topic shows, which lies in one of n partitions.
func (s SourceTopic) PlacedAt(key []byte, partition, n int32) (shown task.Placed, err error) {
	err = task.Catch(func() error {
		canonical, err := s.identify(key)
		shown = task.PlacedAt(key, canonical, partition, n, task.Candidates(s.partitioner)).OfKeys(s.plain)
		return err
	})
	return shown, err
}
