package plan

import (
	"fmt"
	"slices"
	"strings"
)

// definitionsOf returns those that a step has now, and those that it had under the same names.
func (r *reviser) definitionsOf(s *Step) (now, old []Definition) {
	now = slices.DeleteFunc(definer{r.Graph, r.appID}.define(s), func(d Definition) bool { return d.Kind == OutputResource })
	for _, d := range now {
		had := r.before.definition(d.Kind, d.Name)
		if had.Name != "" && !had.Abandoned {
			old = append(old, had)
		}
	}
	return now, old
}

func (r *reviser) existed(s *Step) bool {
	_, old := r.definitionsOf(s)
	return len(old) > 0
}

func (r *reviser) compareSteps() {
	for _, s := range r.steps {
		now, old := r.definitionsOf(s)
		if len(old) < len(now) {
			r.empty[s] = "it is new"
		}
		for i := 0; i < len(now) && r.empty[s] == ""; i++ {
			r.empty[s] = r.difference(old[i], now[i], s)
		}
	}
	if r.Stale != nil {
		r.empty[r.source(r.Stale.Topic)] = r.Stale.Error()
		set(&r.Reread, r.Stale.Topic, r.Stale.At)
	}
}

func (r *reviser) difference(old, now Definition, s *Step) string {
	switch {
	case old.From != now.From:
		return fmt.Sprintf("it was built by %s and is now built by %s", old.From, now.From)
	case old.Keys.differs(now.Keys):
		return fmt.Sprintf("it holds keys encoded as %s, and now has them as %s", old.Keys, now.Keys)
	case old.Values.differs(now.Values) && (!old.Relayed || !now.Relayed):
		return fmt.Sprintf("it may hold unread values encoded as %s, and now has them as %s", old.Values, now.Values)
	case old.Place != "" && old.Place != now.Place, old.Place == "" && now.Place != "" && r.placedOtherwise(old, s):
		return "its rows are now placed " + now.Place
	}
	return ""
}

// placedOtherwise is for a repartition of format 1, which says only whether a stream met a table in its tasks.
func (r *reviser) placedOtherwise(old Definition, s *Step) bool {
	met := slices.ContainsFunc(r.before.Definitions, func(d Definition) bool {
		return d.Kind == JoinResource && slices.Contains(strings.Split(strings.TrimPrefix(d.Name, "of "), ", "), old.Topic(r.appID))
	})
	return met && !r.joinsStreamToTable(s.sub) || !met && len(r.anchors(s.copartition)) > 0
}

// decide goes round until no more steps have to begin empty, and then looks for what stands in the way.
func (r *reviser) decide() {
	r.routes = r.compareRoutes()
	for again := true; again; {
		r.spread()
		r.refusals, r.demand = nil, newDemand(r.givesAllAnew)
		for _, s := range r.steps {
			switch {
			case r.needsHistory(s):
				r.demand.add(s)
			case r.tooPartial(s):
				r.demand.rebuilds = append(r.demand.rebuilds, s)
			}
		}
		for _, out := range r.outputs {
			r.decideOutput(out)
		}
		again = len(r.demand.rebuilds) > 0
		for _, s := range r.demand.rebuilds {
			r.empty[s] = neededDownstream
		}
	}
	r.checkAll()
}

// givesAllAnew reports whether all that a step has ever given is yet to come.
func (r *reviser) givesAllAnew(s *Step) bool {
	return s.keeps() && r.empty[s] != "" || s.Kind == Source && !r.wasRead(s)
}

// tooPartial reports whether a store that was given no history now has a step after it that needs some.
func (r *reviser) tooPartial(s *Step) bool {
	return r.empty[s] == "" && r.oldDefinition(s).Partial && slices.ContainsFunc(s.Children, r.leadsToHistory)
}

// oldDefinition returns the first that a step had, or the zero Definition.
func (r *reviser) oldDefinition(s *Step) Definition {
	_, old := r.definitionsOf(s)
	return append(old, Definition{})[0]
}

// spread empties all that is downstream of an empty step, but not the streams that only look it up.
func (r *reviser) spread() {
	for _, s := range r.steps {
		from := r.emptyBefore(s)
		if from != nil && s.keeps() && r.empty[s] == "" {
			switch {
			case from.Kind == Source:
				r.empty[s] = r.empty[from]
			case from.holdsStore() && slices.Contains(s.parents, from):
				r.empty[s] = fmt.Sprintf("its %s begins empty (%s)", from.label(), r.empty[from])
			default:
				r.empty[s] = "it follows " + from.label()
			}
		}
	}
}

func (s *Step) dataParents() []*Step {
	if s.Reach != 0 {
		return s.parents[:1]
	}
	return s.parents
}

func (s *Step) dataSources() []*Step { return reachable([]*Step{s}, (*Step).dataParents) }

// emptyBefore returns the nearest step upstream that begins empty, or nil.
func (r *reviser) emptyBefore(s *Step) *Step {
	for _, u := range s.dataSources() {
		if r.empty[u] != "" {
			return u
		}
	}
	return nil
}

// needsHistory is false for a new step that starts from now, and for the repartitions and
// source tables that are there only for such steps or for streams' outputs.
func (r *reviser) needsHistory(s *Step) bool {
	switch {
	case !s.keeps() || r.empty[s] == "" || s.holdsStore() || r.startsFromNow(s):
		return false
	case s.Shuffled || s.Kind == Root && !s.Stores || r.onlyDelays(s):
		return slices.ContainsFunc(s.Children, r.leadsToHistory) || slices.ContainsFunc(s.downstream(), r.keepsItsRows)
	}
	return true
}

// onlyDelays reports whether a table's store has nothing but the changes that it holds back.
func (g *Graph) onlyDelays(s *Step) bool { return s.RowsOnlyForJoin && !g.feedsJoin(s) }

// keepsItsRows reports whether the step is a table's output that has been written, and can be
// written again. FromNow is then no leave to compute it from less than all of the history.
func (r *reviser) keepsItsRows(s *Step) bool {
	if !s.isOutput() || !s.Table && !s.holdable() {
		return false
	}
	written := slices.ContainsFunc(r.outputs, func(out *outputRevision) bool { return out.name == s.outputName() && len(out.had) > 0 })
	return written && s.FromNow && !slices.ContainsFunc(s.dataSources(), func(u *Step) bool { return r.onlyDelays(u) || r.startsFromNow(u) })
}

func (r *reviser) startsFromNow(s *Step) bool { return s.FromNow && r.empty[s] != "" && !r.discards(s) }

const neededDownstream = "a step after it needs all that it has had"

// discards reports whether a step that begins empty gives up what it has kept, or a processor one of its stores.
func (r *reviser) discards(s *Step) bool {
	return r.existed(s) || slices.ContainsFunc(s.parents, func(store *Step) bool {
		return store.holdsStore() && r.existed(store) && r.empty[store] != "" && r.empty[store] != neededDownstream
	})
}

func (r *reviser) leadsToHistory(s *Step) bool {
	switch {
	case s.isOutput():
		return s.underTable() && !s.FromNow
	case s.Reach != 0 && s.FromNow, s.Channel:
		return false
	case s.keeps() && !s.holdsStore():
		return r.needsHistory(s)
	}
	return s.Reach != 0 || slices.ContainsFunc(s.Children, r.leadsToHistory)
}

// filling reports whether history is fetched for the step, or for one upstream of it.
func (r *reviser) filling(s *Step) bool {
	return r.demand.serves(s) || slices.ContainsFunc(s.dataSources(), r.demand.serves) ||
		s.holdsStore() && slices.ContainsFunc(s.Children, r.demand.serves)
}

// missing returns the stores and repartitions that the graph does not have: those whose inputs it
// still reads, and the others.
func (r *reviser) missing() (removed, idle []Definition) {
	var now []Definition
	for _, s := range r.steps {
		own, _ := r.definitionsOf(s)
		now = append(now, own...)
	}
	for _, old := range r.before.Definitions {
		switch {
		case old.Topic(r.appID) == "" || old.Abandoned || slices.ContainsFunc(now, old.is):
		case old.among(r.reading()) != "":
			removed = append(removed, old)
		default:
			idle = append(idle, old)
		}
	}
	return removed, idle
}
