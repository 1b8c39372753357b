//go:build integration

package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/weirstreams/weir/bench/workload"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

// foreignLayouts are ways to write the parents that differ from the children's.
var foreignLayouts = []struct {
	name   string
	config workload.Config
	cause  string // what a join in place must say of it, as a regular expression
}{
	{"crc32", workload.Config{Partitions: 12, ParentPartitioner: workload.CRC32}, `(?i)seems to use .*crc32`},
	{"fnv-1a", workload.Config{Partitions: 12, ParentPartitioner: workload.FNV1a}, `(?i)seems to use .*fnv`},
	{"key schema id", workload.Config{JavaParentKeys: true}, `keys with schema id \d+ and .* keys with schema id \d+`},
	{
		"partitioner, partition count and key schema id",
		workload.Config{Partitions: 4, ParentPartitions: 7, ParentPartitioner: workload.CRC32, JavaParentKeys: true},
		`(?i)seems to use .*crc32|keys with schema id \d+`, // whichever it meets first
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

func TestKafkaTableStyleStopsAtParentsThatArePlacedDifferently(t *testing.T) {
	t.Parallel()
	for _, layout := range foreignLayouts {
		t.Run(layout.name, func(t *testing.T) {
			c := kafkatest.Real(t)
			loadLayout(t, c, layout.config)

			expectPlacementStop(t, c, layout.cause)
		})
	}
	t.Run("partition count", func(t *testing.T) {
		c := kafkatest.Real(t)
		// Were it missing, the app would create it with the parents' count.
		c.CreateTopic(t, "children-by-parent", 4, "cleanup.policy=compact")
		loadLayout(t, c, workload.Config{ParentPartitions: 7})

		expectPlacementStop(t, c, `have (4 and 7|7 and 4) partitions`)
	})
}

func expectPlacementStop(t *testing.T, c *kafkatest.Cluster, cause string) {
	t.Helper()
	err := startApp(t, optionsFor(t, c, "table")).wait(t)
	if err == nil {
		t.Fatal("the app stopped with no error")
	}
	message := err.Error()
	if !regexp.MustCompile(cause).MatchString(message) || !strings.Contains(message, c.Prefix+"parents-") || !strings.Contains(message, "Repartition") {
		t.Errorf("the error must name the parents' topic, the cause %q and Repartition:\n%s", cause, message)
	}
}
