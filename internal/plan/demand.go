package plan

import (
	"errors"
	"fmt"
	"slices"
)

// A demand finds out how the steps that lack their history can get it. From each of those it
// goes upstream, to the nearest place that has what the step needs: a stored table, which is
// scanned, or an input, which is read again. A step that begins empty itself ends the search, as
// all that it gets flows on.
type demand struct {
	empty func(*Step) bool // it begins empty in this version

	ends      map[*Step]bool // the steps that the history is for
	paths     map[*Step]bool // those that it passes through, and the sources that it comes from
	backfills []backfillDemand
	scans     []scanDemand
	counted   []scanDemand // a GroupBy's own store, for a Count
	rebuilds  []*Step      // steps that cannot give what they have had, and so must begin empty too
	problems  map[*Step]error
}

type backfillDemand struct{ source, end *Step }

// A scanDemand is for the keys of a root to be flushed again, to one of its flusher's leaves.
type scanDemand struct{ root, leaf, end *Step }

func newDemand(empty func(*Step) bool) *demand {
	return &demand{empty: empty, ends: map[*Step]bool{}, paths: map[*Step]bool{}, problems: map[*Step]error{}}
}

// serves reports whether any history has to be fetched for a step.
func (d *demand) serves(end *Step) bool {
	return slices.ContainsFunc(d.backfills, func(b backfillDemand) bool { return b.end == end }) ||
		slices.ContainsFunc(slices.Concat(d.scans, d.counted), func(s scanDemand) bool { return s.end == end })
}

// A search is the way from one end upstream.
type search struct {
	*demand
	end    *Step
	leaf   *Step // the last step on the way that takes a table's rows
	events bool  // the end needs each record that there has been, and not just each key's last
}

// add finds the history of a step that keeps state, or of an output.
func (d *demand) add(end *Step) {
	d.ends[end] = true
	search{demand: d, end: end, events: end.takesEvents()}.from(end)
}

func (s search) from(step *Step) {
	for _, parent := range step.keyParents() {
		next := s
		if parent.givesTable() && !step.isView() {
			next.leaf = step
		}
		next.visit(parent)
	}
}

func (s search) visit(step *Step) {
	switch {
	case s.empty(step):
	case step.Kind == Source:
		s.paths[step], s.backfills = true, append(s.backfills, backfillDemand{step, s.end})
	case step.Shuffled && step.Table && !s.end.ReadsRows && !s.end.ReadsOld:
		s.paths[step], s.counted = true, append(s.counted, scanDemand{step, step, s.end})
	case step.Shuffled && (step.Table || step.Channel):
		s.rebuilds = append(s.rebuilds, step)
	case step.Kind == Root && step.Stored:
		s.scan(step)
	case step.Time != nil || step.Reach != 0:
		s.passTime(step)
	case step.Stored:
		s.rebuilds = append(s.rebuilds, step)
	default:
		s.paths[step] = true
		s.from(step)
	}
}

// passTime is for a step that goes by event time, through which only records that have yet to be read can come.
func (s search) passTime(step *Step) {
	trial := s
	trial.demand = newDemand(s.empty)
	trial.from(step)
	if step.Stored || trial.serves(s.end) || len(trial.rebuilds)+len(trial.problems) > 0 {
		s.problems[s.end] = fmt.Errorf("its records come through %s, which goes by event time and cannot take them again", step.label())
	}
}

func (s search) scan(root *Step) {
	switch {
	case s.events:
		s.problems[s.end] = fmt.Errorf("it takes each change to %s, which keeps only the last", root.label())
	case !root.scannable():
		s.problems[s.end] = fmt.Errorf("its rows come from %s, which does not keep them", root.label())
	default:
		s.addScan(scanDemand{root, s.leaf, s.end})
	}
}

func (d *demand) addScan(scan scanDemand) {
	if !slices.Contains(d.scans, scan) {
		d.scans = append(d.scans, scan)
	}
}

// hold has an output wait until all that it is read from is complete, and then scans for each
// of its keys: those that its table may have now, and those of the stores that are named.
func (d *demand) hold(sink *Step, also []string) error {
	leaf := sink.leaf()
	if !sink.holdable() {
		return errors.New("its table is not stored, so its rows could not wait until they are complete")
	}
	d.ends[sink] = true
	for step := sink.parents[0]; step != leaf.parents[0]; step = step.parents[0] {
		d.paths[step] = true
	}
	for _, root := range leaf.parents[0].roots(func(s *Step) []*Step { return s.parents }) {
		if slices.Contains(sink.keyRoots(), root) || slices.Contains(also, root.storeName()) {
			d.addScan(scanDemand{root, leaf, sink})
		}
	}
	return nil
}

// keeps reports whether the step has a store or a topic of its own, or is a processor with stores.
func (s *Step) keeps() bool {
	return s.Stored || s.Shuffled && s.home == nil || s.hasStores()
}

// hasStores reports whether the step is a processor with stores or timers.
func (s *Step) hasStores() bool { return slices.ContainsFunc(s.parents, (*Step).holdsStore) }

// holdsStore reports whether the step does nothing but hold one of a processor's stores.
func (s *Step) holdsStore() bool { return s.Stored && s.Kind == Plain && s.HoldsStore }

func (s *Step) givesTable() bool { return s.Table && !s.Shuffled }

// isView reports whether the step works its rows out from those of other tables, when it is asked.
func (s *Step) isView() bool { return s.Table && (s.Kind == Join || s.Kind == Plain && !s.Stores) }

// keyParents returns those of which one must have a key for the step to have it.
func (s *Step) keyParents() []*Step {
	if s.LeftKeys || s.Reach != 0 {
		return s.parents[:1]
	}
	return s.parents
}

// roots returns those of a table, going by some of each step's parents.
func (s *Step) roots(parents func(*Step) []*Step) []*Step {
	upstream := reachable([]*Step{s}, func(u *Step) []*Step {
		if u.Kind == Root {
			return nil
		}
		return parents(u)
	})
	return slices.DeleteFunc(append(upstream, s), func(u *Step) bool { return u.Kind != Root })
}

// leaf returns the step at which an output's records leave a table, if they then only pass through stateless steps.
func (s *Step) leaf() *Step {
	for step := s; len(step.parents) == 1 && !step.keeps(); step = step.parents[0] {
		if step.parents[0].givesTable() {
			return step
		}
	}
	return nil
}

// keyRoots returns the tables that between them have each key of an output.
func (s *Step) keyRoots() []*Step {
	leaf := s.leaf()
	if leaf != nil {
		return leaf.parents[0].roots((*Step).keyParents)
	}
	return nil
}

// holdable reports whether an output's rows can be left unwritten, and be worked out later from the stores.
func (s *Step) holdable() bool {
	roots := s.keyRoots()
	return len(roots) > 0 && !slices.ContainsFunc(roots, func(root *Step) bool { return !root.scannable() }) &&
		!slices.ContainsFunc(s.leaf().downstream(), (*Step).keeps)
}

// scannable reports whether a root's store has each row that it has ever given and not deleted.
func (s *Step) scannable() bool { return s.Stored && !s.RowsOnlyForJoin && !s.windowed() }

// takesEvents reports whether what the step keeps depends on more than each key's last record.
func (s *Step) takesEvents() bool {
	switch {
	case s.Shuffled && !s.Table && !s.Channel:
		return slices.ContainsFunc(s.Children, func(c *Step) bool { return c.takesEvents() })
	case s.Table || s.Channel || s.Kind == Lookup && s.Reach == 0:
		return s.Folds
	}
	return s.keeps() || slices.ContainsFunc(s.Children, func(c *Step) bool { return c.takesEvents() })
}

func (s *Step) downstream() []*Step {
	return reachable([]*Step{s}, func(d *Step) []*Step { return d.Children })
}

// storeName tells a store from those that have had its name before.
func (s *Step) storeName() string { return versioned(s.Name, s.version) }
