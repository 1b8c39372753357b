//go:build integration

package main

import (
	"encoding/binary"
	"maps"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/bench/workload"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// As a style, the count can be run as a process through the program's own main.
func init() { styles["count"] = countStyle }

// countStyle counts the child records that name each parent. Collecting a record
// twice changes nothing, and counting it twice does.
func countStyle(b *topology.Builder, t topics) {
	byParent := kstream.GroupBy(kstream.From(b, t.children()), "by-parent", serde.String(), parentOf)
	ktable.To(kstream.Count(byParent, "counts"), topology.NewTopic(t.prefix+"counts", serde.String(), serde.Int64()))
}

// checkCounts fails the test if a committed count has ever overshot or gone back.
func checkCounts(t *testing.T, c *kafkatest.Cluster, job *workload.Job) progress {
	t.Helper()
	want, got := job.RecordsPerParent(), map[string]int64{}
	records := readTopic(t, c, c.Prefix+"counts", kgo.ReadCommitted())
	for _, r := range records {
		if len(r.Value) != 8 {
			t.Fatalf("the count of %s is %q, which is no int64", r.Key, r.Value)
		}
		parent, count := string(r.Key), int64(binary.BigEndian.Uint64(r.Value))
		if count > want[parent] || count < got[parent] {
			t.Fatalf("the count of %s went from %d to %d, and %d records name it", parent, got[parent], count, want[parent])
		}
		got[parent] = count
	}
	return progress{records: len(records), right: maps.Equal(got, want)}
}
