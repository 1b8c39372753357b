//go:build integration

package main

import (
	"errors"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/bench/workload"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

// "make compat" runs many more tests on each of these.
func TestKafkaTheJobRunsOnOtherClusters(t *testing.T) {
	t.Parallel()
	t.Run("Kafka 3.7", func(t *testing.T) {
		t.Parallel()
		c := kafkatest.Private(t, "--release=3.7.2")
		if version, _ := transactions(t, c); version > 4 {
			t.Fatalf("the broker takes TxnOffsetCommit v%d, so it is no old one", version)
		}
		runAndRestore(t, c)
	})
	t.Run("Kafka 4 with the features of 3.9, under a hosted topic policy", func(t *testing.T) {
		t.Parallel()
		c := kafkatest.Private(t, "--features=3.9", "--policy=hosted")
		if version, finalized := transactions(t, c); version < 5 || finalized {
			t.Fatalf("the broker takes TxnOffsetCommit v%d, and transaction.version 2 is finalized: %t", version, finalized)
		}
		_, err := c.Admin.CreateTopic(t.Context(), 1, 1, map[string]*string{"segment.bytes": new("4194304")}, "small")
		if !errors.Is(err, kerr.PolicyViolation) {
			t.Fatalf("a topic with small segments gives %v, so there is no policy", err)
		}
		runAndRestore(t, c)
	})
}

func transactions(t *testing.T, c *kafkatest.Cluster) (offsetCommitVersion int16, finalized bool) {
	t.Helper()
	response, err := kmsg.NewPtrApiVersionsRequest().RequestWith(t.Context(), c.Client)
	if err != nil {
		t.Fatal(err)
	}
	for _, key := range response.ApiKeys {
		if kmsg.Key(key.ApiKey) == kmsg.TxnOffsetCommit {
			offsetCommitVersion = key.MaxVersion
		}
	}
	return offsetCommitVersion, slices.ContainsFunc(response.FinalizedFeatures, func(f kmsg.ApiVersionsResponseFinalizedFeature) bool {
		return f.Name == "transaction.version" && f.MaxVersionLevel >= 2
	})
}

// runAndRestore does the second half of the job from an empty disk.
func runAndRestore(t *testing.T, c *kafkatest.Cluster) {
	job := newJob(t, c, workload.Config{Spec: workload.Typical(2000)})
	for _, records := range []int{job.Len() / 2, job.Len()} {
		load(t, job, records)
		startApp(t, optionsFor(t, c, "collect")).finish(t, c, job)
	}
}
