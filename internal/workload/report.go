package workload

import (
	"fmt"
	"strings"
)

// Report compares the committed output with the batch computation.
type Report struct {
	Families int // that the batch computation has
	Children int // in those families
	Records  int // committed output records read, superseded ones included

	Faults

	// Example describes one of the faults, if there are any.
	Example string
}

// Faults counts the differences from the batch computation.
type Faults struct {
	LostChildren    int // not in their family; those of a missing parent count too
	StrayChildren   int // in a family where they do not belong
	StaleChildren   int // in their family, with other content than their last record's
	DoubledChildren int // repeats within a family

	MissingParents int // with no family in the output
	StrayParents   int // deleted, unknown, or in another type's topic
	StaleParents   int // with other content than their last record's
	DoubledParents int // live in a second partition, or under other key bytes

	Unordered int // families that are not in order of childId
	Malformed int // live records that cannot be decoded
}

// OK reports whether the output equals the batch computation.
func (f Faults) OK() bool { return f == Faults{} }

type counter struct {
	count *int
	label string
}

func (f *Faults) counters() [10]counter {
	return [...]counter{
		{&f.LostChildren, "lost children"},
		{&f.StrayChildren, "stray children"},
		{&f.StaleChildren, "stale children"},
		{&f.DoubledChildren, "doubled children"},
		{&f.MissingParents, "missing parents"},
		{&f.StrayParents, "stray parents"},
		{&f.StaleParents, "stale parents"},
		{&f.DoubledParents, "doubled parents"},
		{&f.Unordered, "families out of order"},
		{&f.Malformed, "malformed records"},
	}
}

func (f *Faults) add(other Faults) {
	theirs := other.counters()
	for i, mine := range f.counters() {
		*mine.count += *theirs[i].count
	}
}

// String gives the counts in one line.
func (r Report) String() string {
	if r.OK() {
		return fmt.Sprintf("%d families with %d children, none lost, stray, stale or doubled", r.Families, r.Children)
	}
	var faults []string
	for _, c := range r.counters() {
		if *c.count > 0 {
			faults = append(faults, fmt.Sprintf("%d %s", *c.count, c.label))
		}
	}
	return fmt.Sprintf("%s, of %d families with %d children; for example, %s",
		strings.Join(faults, ", "), r.Families, r.Children, r.Example)
}
