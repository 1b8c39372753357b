package workload

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// history checks every committed record in its turn, since later output can
// cover a fault up. The rule for a family: what it shows of its parent, and of
// each child, is that row's input in order, with any number of records left out.
type history struct {
	findings findings

	children, parents [][]row  // each row's states, the first being that it does not exist
	families          []cursor // by parent
	totals            []totalChecker
	totalsRead        int
}

// cursor is the earliest place in each row's states that explains a family so far.
type cursor struct {
	parent   int
	children map[int32]int
}

func newHistory(spec Spec) *history {
	absent := func(n int) [][]row {
		states := make([][]row, n)
		for id := range states {
			states[id] = []row{{}}
		}
		return states
	}
	h := &history{
		children: absent(spec.Children), parents: absent(spec.Parents),
		families: make([]cursor, spec.Parents), totals: make([]totalChecker, spec.Parents),
	}
	for id := range spec.Parents {
		h.families[id].children, h.totals[id].counted = map[int32]int{}, map[int64]bool{}
	}
	return h
}

func (h *history) expect(ev event) {
	if ev.isParent {
		h.parents[ev.id] = append(h.parents[ev.id], ev.row)
		return
	}
	h.children[ev.id] = append(h.children[ev.id], ev.row)
	if ev.row.inFamily() {
		h.totals[ev.row.parent].expect(amountOf(ev.id, ev.row))
	}
}

func placeOf(record *kgo.Record) string {
	return fmt.Sprintf("at %s/%d offset %d", record.Topic, record.Partition, record.Offset)
}

// advance returns the first of the states from a place on that matches. If none
// does, it returns that place.
func advance(states []row, from int, matches func(row) bool) (int, bool) {
	i := slices.IndexFunc(states[from:], matches)
	return from + max(i, 0), i >= 0
}

func (h *history) followParent(parent int32, record *kgo.Record, matches func(row) bool) {
	place, ok := advance(h.parents[parent], h.families[parent].parent, matches)
	h.families[parent].parent = place
	if !ok {
		h.findings.note(&h.findings.faults.StepsBack, 1, func() string {
			return fmt.Sprintf("%s %s is older than before, or unlike any input", parentID(parent), placeOf(record))
		})
	}
}

func (h *history) followChildren(parent int32, record *kgo.Record, children []Child) {
	v, places := &h.findings, h.families[parent].children
	fault := func(count *int, child, what string) {
		v.note(count, 1, func() string { return fmt.Sprintf("%s %s in %s %s", child, what, parentID(parent), placeOf(record)) })
	}
	belongs := func(r row) bool { return r.exists && r.parent == parent }

	present := make(map[int32]bool, len(children))
	for _, child := range children {
		id, ok := parseID(child.ChildID, childPrefix, len(h.children))
		switch {
		case !ok:
			fault(&v.faults.StrayChildren, child.ChildID, "is unknown")
		case present[id]:
			fault(&v.faults.DoubledChildren, child.ChildID, "is repeated")
		default:
			present[id] = true
			if places[id], ok = advance(h.children[id], places[id], func(r row) bool { return belongs(r) && child.shows(id, r) }); !ok {
				fault(&v.faults.StepsBack, child.ChildID, "is older than before, or unlike any input,")
			}
		}
	}
	for id, from := range places {
		if present[id] {
			continue
		}
		var ok bool
		if places[id], ok = advance(h.children[id], from, func(r row) bool { return !belongs(r) }); !ok {
			fault(&v.faults.Dropouts, childID(id), "is missing")
			delete(places, id) // one loss counts once
		}
	}
}

// outstanding compares the last totals with the input.
func (h *history) outstanding() *findings {
	v := new(findings)
	for parent, l := range h.totals {
		describe := func() string {
			return fmt.Sprintf("%s has a count of %d for %d records", parentID(int32(parent)), l.last.Count, l.records)
		}
		v.note(&v.faults.Uncounted, int(max(0, l.records-l.last.Count)), describe)
		// With an unbroken history each surplus record has been noted as it came.
		if h.findings.faults.CountedTwice == 0 {
			v.note(&v.faults.CountedTwice, int(max(0, l.last.Count-l.records)), describe)
		}
	}
	return v
}
