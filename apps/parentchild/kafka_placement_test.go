//go:build integration

package main

import (
	"testing"

	"github.com/weirstreams/weir/bench/workload"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

// foreignLayouts are ways to write the parents that differ from the children's.
var foreignLayouts = []struct {
	name   string
	config workload.Config
}{
	{"crc32", workload.Config{Partitions: 12, ParentPartitioner: workload.CRC32}},
	{"fnv-1a", workload.Config{Partitions: 12, ParentPartitioner: workload.FNV1a}},
	{"key schema id", workload.Config{JavaParentKeys: true}},
	{
		"partitioner, partition count and key schema id",
		workload.Config{Partitions: 4, ParentPartitions: 7, ParentPartitioner: workload.CRC32, JavaParentKeys: true},
	},
}

func loadLayout(t *testing.T, c *kafkatest.Cluster, config workload.Config) *workload.Job {
	t.Helper()
	config.Spec = workload.Typical(10_000)
	config.Spec.ParentChanges = 200
	job := newJob(t, c, config)
	load(t, job, job.Len())
	return job
}

func TestKafkaDefaultStyleJoinsParentsHoweverTheyArePlaced(t *testing.T) {
	t.Parallel()
	for _, layout := range foreignLayouts {
		t.Run(layout.name, func(t *testing.T) {
			c := kafkatest.Real(t)
			job := loadLayout(t, c, layout.config)

			startApp(t, optionsFor(t, c, "collect")).finish(t, c, job)
		})
	}
}

func TestKafkaTableStyleReroutesParentsThatArePlacedDifferently(t *testing.T) {
	t.Parallel()
	for _, layout := range foreignLayouts {
		t.Run(layout.name, func(t *testing.T) {
			c := kafkatest.Real(t)
			expectReroute(t, c, loadLayout(t, c, layout.config))
		})
	}
	t.Run("partition count", func(t *testing.T) {
		c := kafkatest.Real(t)
		// Were it missing, the app would create it with the parents' count.
		c.CreateTopic(t, "children-by-parent", 4, "cleanup.policy=compact")
		expectReroute(t, c, loadLayout(t, c, workload.Config{ParentPartitions: 7}))
	})
}

func expectReroute(t *testing.T, c *kafkatest.Cluster, job *workload.Job) {
	t.Helper()
	a := startApp(t, optionsFor(t, c, "table"))
	a.awaitFamilies(t, job)
	a.stop(t)
	checkFamilies(t, job)
	if a.logged("action=reroute", c.Prefix+"parents-") == 0 {
		t.Error("the log does not say that the parents are rerouted")
	}
}
