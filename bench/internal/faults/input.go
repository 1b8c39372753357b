package faults

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/weirstreams/weir/bench/workload"
)

const (
	partitions = 3

	// With this many rows about half of all changes are their row's last, so that
	// a lost one is not covered up by the next.
	parents  = 1000
	children = 20_000

	recordsPerSecond = 300
	feedInterval     = 20 * time.Millisecond
)

// specFor has input for a run that goes many times slower than it should.
func specFor(s schedule) workload.Spec {
	changes := recordsPerSecond * (30*len(s.faults) + 2*int(timeout.Seconds()))
	return workload.Spec{Parents: parents, Children: children, Seed: s.seed, ChildChanges: changes * 9 / 10, ParentChanges: changes / 10}
}

// An input is the workload, shared between the goroutine that feeds it to Kafka
// and the one that injects faults and checks.
type input struct {
	mu  sync.Mutex
	job *workload.Job
}

// feeder returns a function that loads the records that are due by a steady rate from now on.
func (in *input) feeder() func(context.Context) error {
	began, fed := time.Now(), 0
	return func(ctx context.Context) error {
		due := int(time.Since(began).Seconds()*recordsPerSecond) - fed
		fed += due
		return in.load(ctx, due)
	}
}

func (in *input) load(ctx context.Context, n int) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.job.Loaded() == in.job.Len() {
		return errors.New("the input has run out, as the faults took over 30 s each; run them on a machine that is less busy")
	}
	return in.job.Load(ctx, n)
}

func (in *input) evolve(ctx context.Context) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.job.Evolve(ctx)
}

func (in *input) peek(ctx context.Context) (workload.Report, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.job.Peek(ctx)
}
