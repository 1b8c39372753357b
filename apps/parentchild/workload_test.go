package main

import (
	"context"
	"testing"

	"github.com/weirstreams/weir/bench/workload"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

// newJob creates a workload's input topics on the cluster, and loads nothing.
func newJob(t *testing.T, c *kafkatest.Cluster, config workload.Config) *workload.Job {
	t.Helper()
	config.Brokers, config.RegistryURL, config.Prefix = c.Brokers, c.RegistryURL, c.Prefix
	job, err := workload.New(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(job.Close)
	return job
}

func load(t *testing.T, job *workload.Job, records int) {
	t.Helper()
	if err := job.Load(t.Context(), records); err != nil {
		t.Fatal(err)
	}
}

// finalReport checks the output of a job that has stopped.
func finalReport(t *testing.T, job *workload.Job) workload.Report {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	report, err := job.Check(ctx)
	if err != nil {
		t.Fatal(err)
	}
	t.Log(report)
	return report
}

// checkFamilies catches output that was right for a moment and then spoiled.
func checkFamilies(t *testing.T, job *workload.Job) {
	t.Helper()
	if report := finalReport(t, job); !report.OK() || report.Children == 0 {
		t.Errorf("the output is not the batch result: %v", report)
	}
}
