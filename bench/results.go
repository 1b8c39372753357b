package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// describe gives one run in a line.
func (o runResult) describe(metrics []metric) string {
	if o.failure != nil {
		reason, _, _ := strings.Cut(o.failure.Error(), "\n")
		return "FAILED: " + reason
	}
	parts := []string{"output right"}
	for _, m := range metrics {
		if value, ok := o.figures[m]; ok {
			parts = append(parts, m.heading+" "+m.format(spread{value, value, value}))
		}
	}
	return strings.Join(parts, "; ")
}

func printComparison(w io.Writer, h comparison, what measurement) {
	fmt.Fprintf(w, "\n%s\n\n", h.title(what))
	columns := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprint(columns, "program")
	for _, m := range what.metrics {
		fmt.Fprint(columns, "\t", m.heading)
	}
	for _, s := range h.table {
		fmt.Fprint(columns, "\n", s.name)
		for _, m := range what.metrics {
			fmt.Fprint(columns, "\t", s.cell(m))
		}
	}
	fmt.Fprintln(columns)
	_ = columns.Flush()
	fmt.Fprintln(w)

	for row, s := range h.table {
		for i, o := range s.runs {
			if o.failure != nil {
				fmt.Fprintf(w, "%s, run %d: %v\n", s.name, i+1, o.failure)
			}
		}
		for _, m := range what.compared {
			for _, r := range h.ratios(row, m) {
				fmt.Fprintf(w, "%s has %.2f times the %s of %s\n", s.name, r.Value, m.heading, r.divisor())
			}
		}
	}
}

func (r ratio) divisor() string {
	switch {
	case r.Peer == "":
		return "itself with " + plural(r.Partitions, "partition")
	case r.PeersBest:
		return r.Peer + " (the best of those run)"
	}
	return r.Peer
}
