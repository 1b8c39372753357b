package main

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/weirstreams/weir/bench/internal/process"
	"github.com/weirstreams/weir/internal/scratch"
	"github.com/weirstreams/weir/internal/workload"
)

const cleanupTimeout = 30 * time.Second

// outcome is one run. If it has a failure it has no figures.
type outcome struct {
	records int
	figures
	failure error
}

// measure runs a contender once, on topics of its own. What the contender gets
// wrong is in the outcome; the error is for what stops every further run too.
func measure(ctx context.Context, c *cluster, who contender, spec workload.Spec, o options) (result outcome, err error) {
	err = onLoadedSite(ctx, c, spec, o.partitions, func(s site, job *workload.Job) error {
		p, err := process.Start(who.command(s), s.logPath())
		if err != nil {
			return err
		}
		defer p.Kill()
		result.records = job.Len()
		figures, err := watch(ctx, s, job, p, o.patience)
		if err == nil {
			err = stopAndRecheck(ctx, who, job, p)
		}
		if result.failure = err; err == nil {
			if result.figures = figures; figures.usage == (usage{}) {
				result.usage = usageAtExit(p.State())
			}
		}
		return ctx.Err()
	})
	return result, err
}

// onLoadedSite calls use with the whole workload in topics of its own, and deletes them afterwards.
func onLoadedSite(ctx context.Context, c *cluster, spec workload.Spec, partitions int, use func(site, *workload.Job) error) (err error) {
	dir, err := os.MkdirTemp("", "weir-bench-run-")
	if err != nil {
		return err
	}
	s := site{cluster: c, prefix: scratch.Prefix("weirbench"), dir: dir}
	defer func() { err = errors.Join(err, s.clear(ctx)) }()

	job, err := workload.New(ctx, workload.Config{
		Brokers: c.brokers, RegistryURL: c.registry, Prefix: s.prefix, Spec: spec, Partitions: partitions,
	})
	if err != nil {
		return err
	}
	defer job.Close()
	// The peer cannot create its outputs, so no contender has to.
	if err := job.CreateOutputs(ctx); err != nil {
		return err
	}
	if err := job.LoadAll(ctx); err != nil {
		return err
	}
	return use(s, job)
}

// stopAndRecheck catches output that was right only in passing.
func stopAndRecheck(ctx context.Context, who contender, job *workload.Job, processes ...*process.Process) error {
	for _, p := range processes {
		// A JVM's exit code after SIGTERM is 143 however well it stopped.
		if clean := p.Stop(); !clean && !who.isPeer {
			return p.Failure("the program did not stop cleanly on SIGTERM")
		}
	}
	report, err := job.Check(ctx)
	if err == nil && !report.OK() {
		return &wrongOutputError{report}
	}
	return err
}

// clear deletes what a run has left, also after an interrupt if the cluster is somebody else's.
func (s site) clear(ctx context.Context) error {
	err := os.RemoveAll(s.dir)
	if ctx.Err() != nil && !s.borrowed {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	return errors.Join(err, scratch.Delete(ctx, s.admin, s.prefix))
}
