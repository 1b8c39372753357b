package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"text/tabwriter"

	"github.com/weirstreams/weir/internal/workload"
)

// series is all runs of one contender on one workload.
type series struct {
	contender
	runs []outcome
}

// passed is false if any run failed: the median of the others would hide it.
func (s series) passed() bool {
	return !slices.ContainsFunc(s.runs, func(o outcome) bool { return o.failure != nil })
}

// sorted returns one measurement of every run, lowest first.
func (s series) sorted(of func(outcome) float64) []float64 {
	values := make([]float64, len(s.runs))
	for i, o := range s.runs {
		values[i] = of(o)
	}
	slices.Sort(values)
	return values
}

func (s series) median(of func(outcome) float64) float64 {
	values := s.sorted(of)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func (o outcome) rate() float64       { return float64(o.records) / o.seconds() }
func (o outcome) seconds() float64    { return o.elapsed.Seconds() }
func (o outcome) cpuSeconds() float64 { return o.cpu.Seconds() }
func (o outcome) megabytes() float64  { return float64(o.peakMemory) / 1e6 }

func (o outcome) String() string {
	if o.failure != nil {
		return "FAILED"
	}
	return fmt.Sprintf("%.1f s, every family right", o.seconds())
}

func printResults(w io.Writer, name string, spec workload.Spec, table []series) {
	runs := table[0].runs
	fmt.Fprintf(w, "\n%s: %s parents, %s children, %s records, seed %d", name,
		grouped(spec.Parents), grouped(spec.Children), grouped(runs[0].records), spec.Seed)
	if spec.InsertsAndEdits {
		fmt.Fprint(w, ", inserts and edits only")
	}
	if len(runs) > 1 {
		fmt.Fprintf(w, "; medians of %d runs", len(runs))
	}
	fmt.Fprint(w, "\n\n")

	columns := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintln(columns, "program\trecords/s\ttime\tCPU\tpeak memory")
	for _, s := range table {
		fmt.Fprintf(columns, "%s\t%s\n", s.name, s.cells())
	}
	_ = columns.Flush()
	fmt.Fprintln(w)

	for _, s := range table {
		for i, o := range s.runs {
			if o.failure != nil {
				fmt.Fprintf(w, "%s, run %d: %v\n", s.name, i+1, o.failure)
			}
		}
		for _, peer := range table {
			if !s.isPeer && peer.isPeer && s.passed() && peer.passed() {
				fmt.Fprintf(w, "%s runs at %.1f times the speed of %s\n", s.name, s.median(outcome.rate)/peer.median(outcome.rate), peer.name)
			}
		}
	}
}

func (s series) cells() string {
	if !s.passed() {
		return "FAILED\t-\t-\t-"
	}
	rate := grouped(int(s.median(outcome.rate)))
	if rates := s.sorted(outcome.rate); len(rates) > 1 {
		rate += fmt.Sprintf(" (%s to %s)", grouped(int(rates[0])), grouped(int(rates[len(rates)-1])))
	}
	memory := "unknown"
	if megabytes := s.median(outcome.megabytes); megabytes > 0 {
		memory = grouped(int(megabytes)) + " MB"
	}
	return fmt.Sprintf("%s\t%.1f s\t%.1f s\t%s", rate, s.median(outcome.seconds), s.median(outcome.cpuSeconds), memory)
}

// grouped writes a count with commas between the thousands.
func grouped(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}
