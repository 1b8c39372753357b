package faults

import (
	"fmt"
	"io"
	"text/tabwriter"
	"time"
)

type tally struct {
	injected, midCommit, overlapped int
	slowest                         time.Duration
}

func (t *tally) add(b injection) {
	t.injected++
	t.slowest = max(t.slowest, b.recovery)
	if b.at != anyTime {
		t.midCommit++
	}
	if b.overlapped {
		t.overlapped++
	}
}

func printTable(w io.Writer, outcomes []outcome, took time.Duration) {
	var byKind [kinds]tally
	var all tally
	var passed, input, output, lost, doubled, stale int
	for _, o := range outcomes {
		for _, b := range o.injected {
			byKind[b.kind].add(b)
			all.add(b)
		}
		if o.failure == nil {
			passed++
		}
		input, output = input+o.records, output+o.outputRecords()
		lost += o.report.Lost() + o.salesReport.lost()
		doubled += o.report.Doubled() + o.salesReport.doubled
		stale += o.report.Stale() + o.salesReport.stale
	}

	columns := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	row := func(name string, t tally) {
		slowest := "-"
		if t.slowest > 0 {
			slowest = fmt.Sprintf("%.1f s", t.slowest.Seconds())
		}
		fmt.Fprintf(columns, "%s\t%d\t%d\t%d\t%s\n", name, t.injected, t.midCommit, t.overlapped, slowest)
	}
	fmt.Fprintln(columns, "\nfault\tinjected\tin mid-commit\toverlapping\tslowest recovery")
	for k, t := range byKind {
		row(kind(k).String(), t)
	}
	row("all", all)
	_ = columns.Flush()
	fmt.Fprintf(w, "\n%d of %d seeds passed in %v. Of %d input records and %d committed outputs checked: %d lost, %d doubled, %d stale.\n",
		passed, len(outcomes), took.Round(time.Second), input, output, lost, doubled, stale)
}
