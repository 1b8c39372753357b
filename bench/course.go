package main

import (
	"context"
	"fmt"

	"github.com/weirstreams/weir/internal/workload"
)

// A job is the input of one run, and the checker of its output.
type job interface {
	Len() int
	Inputs() []string
	Outputs() []string
	CreateOutputs(ctx context.Context) error

	// Load writes the next n records, or as many as are left.
	Load(ctx context.Context, n int) error

	// Verify describes what is wrong with the committed output, if anything is.
	Verify(ctx context.Context) (wrong string, err error)

	Close()
}

// A course is a workload at one size and one count of partitions. Every run on it
// has the same records.
type course struct {
	workload   string
	about      string
	partitions int
	open       func(context.Context, site) (job, error)
}

func (o options) course(name string, partitions int) course {
	spec := o.spec(name)
	about := fmt.Sprintf("%s parents, %s children", grouped(spec.Parents), grouped(spec.Children))
	if spec.Skew > 0 {
		about += fmt.Sprintf(", skew %v", spec.Skew)
	}
	if spec.InsertsAndEdits {
		about += ", inserts and edits only"
	}
	return course{name, about, partitions, func(ctx context.Context, s site) (job, error) {
		return workload.New(ctx, workload.Config{
			Brokers: s.brokers, RegistryURL: s.registry, Prefix: s.prefix, Spec: spec, Partitions: partitions,
		})
	}}
}
