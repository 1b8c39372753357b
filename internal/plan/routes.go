package plan

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/weirstreams/weir/internal/task"
)

// A SplitError refuses an input whose keys have moved where the app cannot follow. The manifest
// should keep the Topics as Split, so that the next generation reroutes them from its start.
type SplitError struct {
	Topics []string
	cause  error
}

func (e *SplitError) Error() string {
	return fmt.Sprintf("%v: the keys of %q have moved, and nothing says where their state lies:\n%v\nRun %s", ErrIncompatible, e.Topics, e.cause, task.UnderNewGeneration)
}

func (e *SplitError) Unwrap() error { return ErrIncompatible }

func (g *Graph) source(topic string) *Step {
	return g.steps[slices.IndexFunc(g.steps, func(s *Step) bool { return s.Kind == Source && s.Name == topic })]
}

// inPlace returns the steps that a source's records reach in its own task, with their keys.
func (s *Step) inPlace() []*Step {
	return reachable([]*Step{s}, func(d *Step) []*Step {
		return slices.DeleteFunc(slices.Clone(d.Children), func(c *Step) bool { return c.Rekeys || d.Shuffled && d != s })
	})
}

// keysState reports whether a store in a source's own task goes by its keys.
func (s *Step) keysState() bool { return slices.ContainsFunc(s.inPlace(), (*Step).storesInPlace) }

func (s *Step) storesInPlace() bool { return s.Stored || s.Waits }

// latestTables returns the tables that take a source's last record of each key for its row. Only says
// that its records go nowhere else and all get there, so that a key's later record makes an earlier one needless.
func (s *Step) latestTables() (tables []*Step, only bool) {
	only = true
	for _, d := range reachable([]*Step{s}, func(d *Step) []*Step {
		if d.Kind == Root || d.Rekeys {
			return nil
		}
		return d.Children
	}) {
		if d.KeepsLatest && d.Time == nil {
			tables = append(tables, d)
		} else if !d.passesEachRecord() {
			only = false
		}
	}
	return tables, only && len(tables) > 0
}

// passesEachRecord reports whether the step gives one record of the same key for each that it takes, and does nothing else.
func (s *Step) passesEachRecord() bool {
	stateless := s.Kind == Shuffle || s.Kind == Merge || s.Kind == Plain && !s.Stores
	return stateless && !s.Rekeys && !s.Picks && len(s.Children) > 0
}

// orderedSteps returns those whose state depends on the order of a source's records of one key.
// A step that goes by event time is not among them, as it asks for the order that it needs.
func (s *Step) orderedSteps() []*Step {
	tables, _ := s.latestTables()
	folds := slices.DeleteFunc(s.Children[0].inPlace(), func(d *Step) bool {
		return !d.Stored || d.Shuffled || d.Time != nil || d.Op == "Count" || d.parents[0].Table || d.KeepsLatest
	})
	return append(tables, folds...)
}

// keepsOrigins reports whether a rerouted source's tables tell a key's latest record by where and when
// it was written. Otherwise its records must be brought into order.
func (s *Step) keepsOrigins(route Route) bool {
	_, only := s.latestTables()
	return only && route.Latest
}

// checked reports whether a key in two partitions of a source would give a wrong result.
func (s *Step) checked() bool {
	tables, _ := s.latestTables()
	return s.Copartitioned || s.keysState() || len(tables) > 0
}

// isTable reports whether a source is read with ktable.From.
func (s *Step) isTable() bool {
	return len(s.Children[0].Children) == 1 && s.Children[0].Children[0].Op == "Table"
}

// placementGroup returns the sources that must place their keys as one does, itself included.
func (g *Graph) placementGroup(source *Step) []*Step {
	return g.stepsWhere(func(s *Step) bool { return s.Kind == Source && s.copartition == source.copartition })
}

func sameRoute(a, b Route) bool { return reflect.DeepEqual(a, b) }

// compareRoutes returns the routes that the inputs need. Those that begin have no Version.
func (r *reviser) compareRoutes() map[string]Route {
	routes := maps.Clone(r.before.Routes)
	for _, source := range r.sourceSteps() {
		group := r.placementGroup(source)
		if source != group[0] || !r.movesKeys(group) {
			continue
		}
		shuffle := source.Children[0]
		if shuffle.Shuffled {
			through := r.before.definition(RepartitionResource, shuffle.Name).Since
			old, had := routes[source.Name]
			if !had || old.Home != nil || old.Through != through || r.empty[shuffle] != "" {
				_, only := source.latestTables()
				set(&routes, source.Name, Route{Through: through, Latest: only})
			}
			continue
		}
		home := r.homeOf(group)
		for _, s := range group {
			if !reflect.DeepEqual(routes[s.Name].Home, home) || r.empty[s] != "" && r.Stale == nil {
				_, only := s.latestTables()
				set(&routes, s.Name, Route{Home: home, Latest: only})
			}
		}
	}
	return routes
}

// movesKeys reports whether a placement group can no longer be read in place.
func (r *reviser) movesKeys(group []*Step) bool {
	return slices.ContainsFunc(group, func(s *Step) bool {
		_, routed := r.before.Routes[s.Name]
		hasStores := slices.ContainsFunc(r.steps, func(d *Step) bool { return d.storesInPlace() && d.writer().sub == s.sub })
		unlike := r.Partitions[s.Name] > 0 && r.Partitions[group[0].Name] > 0 && r.Partitions[s.Name] != r.Partitions[group[0].Name]
		return routed || unlike || r.grew(s.Name) && (s.checked() || hasStores) || s.checked() && slices.Contains(r.before.Split, s.Name) || r.misplaced(s)
	})
}

// misplaced reports whether the last run ended at a key of the source, or of a repartition that is placed as it is.
func (r *reviser) misplaced(source *Step) bool {
	return r.Misplaced != nil && slices.ContainsFunc(r.copartitionEntries(source.copartition), func(s *Step) bool { return s.topic(r.appID) == r.Misplaced.Topic })
}

// homeOf returns where a group's state lies. If nothing says so, that state is built again.
func (r *reviser) homeOf(group []*Step) *Home {
	var known []Home
	lost := false
	for _, s := range r.copartitionEntries(group[0].copartition) {
		home, has := r.knownHome(s)
		if has {
			known = append(known, home)
		}
		lost = lost || s.Kind == Source && has && slices.Contains(r.before.Split, s.Name)
	}
	home := Home{Placed: task.Placed{By: []string{group[0].Partitioner.Name}}}
	shown := false
	for _, k := range known {
		lost = lost || home.Partitions > 0 && home.Partitions != k.Partitions
		home.Partitions, home.Anew = k.Partitions, home.Anew || k.Anew
		switch {
		case k.By == nil:
		case shown:
			home.Placed = home.And(k.Placed)
		default:
			home.Placed, shown = k.Placed, true
		}
	}
	reformed := home.Opaque && (len(known) > 1 || r.misplaced(group[0]) && r.Misplaced.NewForm)
	if len(known) > 0 && !lost && !reformed && len(home.By) > 0 {
		home.By = home.By[:1]
		return &home
	}
	home = Home{Placed: task.Placed{By: []string{task.Murmur2.Name}}, Anew: true}
	for _, s := range r.copartitionEntries(group[0].copartition) {
		home.Partitions = max(home.Partitions, r.Partitions[s.Name])
		if len(known) > 0 {
			r.empty[s] = fmt.Sprintf("the keys of topic %q have moved", group[0].Name)
		}
		if len(known) > 0 && s.Kind == Source && !slices.Contains(r.Split, s.Name) {
			r.Split = append(slices.Clip(r.Split), s.Name)
		}
	}
	return &home
}

// knownHome returns what an entry's earlier records have shown, if any state depends on that. Its
// By is nil if they have shown nothing, and empty if they fit no partitioner.
func (r *reviser) knownHome(entry *Step) (home Home, has bool) {
	topic := entry.topic(r.appID)
	kept := func(s *Step) bool { return s.writer().sub == entry.sub && (s.Waits || s.Stored && r.existed(s)) }
	switch {
	case r.before.Routes[topic].Home != nil:
	case entry.Shuffled && !r.existed(entry), !entry.Shuffled && (!r.wasRead(entry) || !slices.ContainsFunc(entry.downstream(), kept)):
		return home, false
	}
	var shown []task.Placed
	home.Partitions = cmp.Or(r.Before[topic], r.Partitions[topic])
	old := r.before.Routes[topic].Home
	if old != nil {
		home, shown = *old, append(shown, old.Placed)
	}
	for _, from := range []map[string]task.Placed{r.Placed, r.before.Sampled} {
		placed, found := from[topic]
		if found && !home.Anew && home.Partitions > 1 {
			shown = append(shown, placed)
		}
	}
	for i, placed := range shown {
		if i > 0 {
			placed = home.And(placed)
		}
		home.Placed = placed
		home.By = append([]string{}, home.By...)
	}
	return home, true
}

func (r *reviser) recordRoutes(routes map[string]Route) {
	r.Split = slices.DeleteFunc(slices.Clone(r.Split), func(topic string) bool { return slices.Contains(r.reading(), topic) })
	for input, route := range routes {
		if !slices.Contains(r.reading(), input) || route.Version > 0 {
			continue
		}
		source := r.source(input)
		route.Version, route.Seeding = r.Version, route.Latest && r.wasRead(source)
		shuffle := source.Children[0]
		if shuffle.Shuffled && r.empty[shuffle] != "" {
			route.Through, route.Seeding = r.Version, false
		}
		routes[input] = route
		r.Actions = append(r.Actions, Action{"input " + input, "reroute", r.whyRerouted(source)})
	}
	r.Routes = routes
}

func (r *reviser) whyRerouted(source *Step) string {
	switch {
	case r.grew(source.Name):
		return fmt.Sprintf("it has grown from %d partitions to %d", r.Before[source.Name], r.Partitions[source.Name])
	case r.Misplaced != nil && r.Misplaced.Topic == source.Name:
		return r.Misplaced.Cause
	}
	return "its keys, or those of a topic that it is joined to, do not all lie where their state does"
}

// movedOrder returns how the repartition of a rerouted source must be read. A key's records then come
// from two partitions, and only their times put them in order.
func (s *Step) movedOrder() task.Order {
	if s.rerouted() && s.Shuffled && !s.parents[0].keepsOrigins(*s.route) && len(s.parents[0].orderedSteps()) > 0 {
		return task.Strict
	}
	return task.Untimed
}

// disordered returns why a backfill cannot serve its step, or nil. Each partition is read
// again at its own pace, so the records of a key that has moved would come in any order.
func (r *reviser) disordered(b backfillDemand) error {
	route, rerouted := r.routes[b.source.Name]
	if !rerouted || b.source.keepsOrigins(route) {
		return nil
	}
	onItsWay := append(b.end.dataSources(), b.end)
	if !slices.ContainsFunc(b.source.orderedSteps(), func(s *Step) bool { return slices.Contains(onItsWay, s) }) {
		return nil
	}
	return fmt.Errorf("the keys of topic %q have moved, so its records cannot be read again in their order", b.source.Name)
}

// checkOrigins refuses to let a table lose the filter on which its rows in the reroute's topic rely.
func (r *reviser) checkOrigins() {
	for _, source := range r.sourceSteps() {
		route := r.routes[source.Name]
		tables, only := source.latestTables()
		if route.Latest && !only && (len(tables) > 0 || route.Seeding) {
			r.refuse("the keys of topic %q have moved while it was read only as a table, so it cannot now be read as a stream", source.Name)
		}
	}
}
