package workload

import (
	"context"
	"slices"

	"github.com/weirstreams/weir/bench/internal/kafkaio"
)

// CopyPrefix comes between the job's prefix and the names of a second set of families.
const CopyPrefix = "second-"

// A Copied is a Job whose program writes the families twice.
type Copied struct{ *Job }

// second returns the job as its second set of outputs sees it. That is only for reading and creating those.
func (c Copied) second() *Job {
	cfg := c.cfg
	cfg.Prefix += CopyPrefix
	return &Job{cfg: cfg, client: c.client}
}

// Outputs returns the names of both sets.
func (c Copied) Outputs() []string { return slices.Concat(c.Job.Outputs(), c.second().Outputs()) }

// CreateOutputs creates both sets.
func (c Copied) CreateOutputs(ctx context.Context) error {
	if err := c.Job.CreateOutputs(ctx); err != nil {
		return err
	}
	return c.second().CreateOutputs(ctx)
}

// Verify checks both sets. It reads all of the second each time.
func (c Copied) Verify(ctx context.Context) (wrong string, err error) {
	if wrong, err = c.Job.Verify(ctx); wrong != "" || err != nil {
		return wrong, err
	}
	second := c.second()
	second.checker = newChecker(second.cfg, c.registry)
	for _, ev := range c.events[:c.loaded] {
		second.checker.expect(ev)
	}
	if second.client, err = kafkaio.Connect(c.cfg.Brokers, second.checker.add); err != nil {
		return "", err
	}
	defer second.Close()
	if wrong, err = second.Verify(ctx); wrong != "" {
		wrong = "in the second output, " + wrong
	}
	return wrong, err
}
