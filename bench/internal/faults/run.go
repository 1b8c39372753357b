package faults

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"text/tabwriter"
	"time"

	"github.com/weirstreams/weir/internal/testing/checkout"
)

// Run gives each seed a schedule of the same length, all on one cluster. It goes
// on after a seed has failed, and returns an error if any did.
func Run(ctx context.Context, seeds []uint64, length int, results, progress io.Writer) error {
	began := time.Now()
	dir, err := os.MkdirTemp("", "weir-faults-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	program, err := buildInstance(ctx, dir)
	if err != nil {
		return err
	}
	fmt.Fprintf(progress, "Starting %d brokers.\n", nodes)
	c, err := startCluster()
	if err != nil {
		return err
	}
	defer c.close()

	var outcomes []outcome
	var failed []uint64
	for _, seed := range seeds {
		o := runTrial(ctx, c, program, newSchedule(seed, length), progress)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		outcomes = append(outcomes, o)
		if o.failure == nil {
			fmt.Fprintf(results, "Seed %d passed: %d faults, %d input records; %v; %v.\n", seed, len(o.injected), o.records, o.report, o.salesReport)
			continue
		}
		failed = append(failed, seed)
		fmt.Fprintf(results, "Seed %d FAILED: %v\nTo run it again: go run ./bench faults --seeds %d --faults %d\n", seed, o.failure, seed, length)
	}
	printTable(results, outcomes, time.Since(began))
	if len(failed) > 0 {
		return fmt.Errorf("%d of %d seeds failed: %v", len(failed), len(seeds), failed)
	}
	return nil
}

// buildInstance compiles the program under test into dir.
func buildInstance(ctx context.Context, dir string, flags ...string) (string, error) {
	program := filepath.Join(dir, "instance")
	return program, checkout.Build(ctx, "bench/internal/faults/instance", program, flags...)
}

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
