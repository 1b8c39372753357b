package faults

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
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
