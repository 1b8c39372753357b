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

	// Irreparable means that a committed record was wrong, so that no further
	// output can make the Report right. It needs Config.History.
	Irreparable bool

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

	// These need Config.History.
	Dropouts  int // times that a child left a family though no input took it out
	StepsBack int // times that a child or a parent was older than the output had shown, or unlike any input

	Uncounted      int // input records by which the totals fall short
	CountedTwice   int // input records that were added to a total again
	RepeatedCounts int // totals whose count is not above the one before
	SkippedCounts  int // totals whose count is more than one above the one before
	WrongSums      int // totals whose sum grew by the amount of no input record
}

// Lost counts the faults in which something is missing.
func (f Faults) Lost() int {
	return f.LostChildren + f.MissingParents + f.Dropouts + f.Uncounted + f.SkippedCounts
}

// Doubled counts the faults in which something is there twice.
func (f Faults) Doubled() int {
	return f.DoubledChildren + f.DoubledParents + f.CountedTwice + f.RepeatedCounts
}

// Stale counts the faults in which something is out of date, or otherwise wrong.
func (f Faults) Stale() int {
	return f.StrayChildren + f.StaleChildren + f.StrayParents + f.StaleParents + f.Unordered + f.Malformed + f.StepsBack + f.WrongSums
}

// OK reports whether the output equals the batch computation.
func (f Faults) OK() bool { return f == Faults{} }

type counter struct {
	count *int
	label string
}

func (f *Faults) counters() [17]counter {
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
		{&f.Dropouts, "children that dropped out"},
		{&f.StepsBack, "steps back"},
		{&f.Uncounted, "records not counted"},
		{&f.CountedTwice, "records counted twice"},
		{&f.RepeatedCounts, "repeated counts"},
		{&f.SkippedCounts, "skipped counts"},
		{&f.WrongSums, "wrong sums"},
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
