//go:build integration

package main

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

func appID(c *kafkatest.Cluster) string { return c.Prefix + "parentchild" }

func childrenTopic(c *kafkatest.Cluster) string { return c.Prefix + "children" }

// byParentTopic is the repartition topic that the children pass through.
func byParentTopic(c *kafkatest.Cluster) string { return appID(c) + "-by-parent-repartition" }

// appTopics lists the app's internal topics of one kind, of which there must be some.
func appTopics(t *testing.T, c *kafkatest.Cluster, suffix string) (names []string) {
	t.Helper()
	kafkatest.Eventually(t, "the app has topics that end in "+suffix, func() bool {
		listed, err := c.Admin.ListTopics(t.Context())
		names = slices.DeleteFunc(listed.Names(), func(name string) bool {
			return !strings.HasPrefix(name, appID(c)) || !strings.HasSuffix(name, suffix)
		})
		return err == nil && len(names) > 0
	})
	return names
}

func setting(t *testing.T, c *kafkatest.Cluster, topic, name string) string {
	t.Helper()
	described, err := c.Admin.DescribeTopicConfigs(t.Context(), topic)
	if err != nil || described[0].Err != nil {
		t.Fatalf("cannot describe topic %q: %v %v", topic, err, described)
	}
	for _, config := range described[0].Configs {
		if config.Key == name {
			return config.MaybeValue()
		}
	}
	return ""
}

// compactEagerly lets the cleaner at a topic's records within moments.
func compactEagerly(ctx context.Context, c *kafkatest.Cluster, topics ...string) error {
	var changes []kadm.AlterConfig
	for name, value := range compactDefault {
		if name == "min.cleanable.dirty.ratio" {
			value = "0" // or a short tail behind a long clean log would stay dirty
		}
		changes = append(changes, kadm.AlterConfig{Op: kadm.SetConfig, Name: name, Value: &value})
	}
	responses, err := c.Admin.AlterTopicConfigs(ctx, changes, topics...)
	for _, response := range responses {
		if response.Err != nil {
			return response.Err
		}
	}
	return err
}

// A lister is one of kadm's List...Offsets methods.
type lister func(ctx context.Context, topics ...string) (kadm.ListedOffsets, error)

// offsets waits out a new topic's partitions that do not serve yet.
func offsets(t *testing.T, list lister, topics ...string) (listed kadm.ListedOffsets) {
	t.Helper()
	kafkatest.Eventually(t, "the offsets of "+strings.Join(topics, ", ")+" are listed", func() bool {
		var err error
		listed, err = list(t.Context(), topics...)
		return err == nil && listed.Error() == nil && len(listed) == len(topics)
	})
	return listed
}

func sum(t *testing.T, list lister, topics ...string) (total int64) {
	t.Helper()
	offsets(t, list, topics...).Each(func(o kadm.ListedOffset) { total += o.Offset })
	return total
}

func groupOffsets(t *testing.T, c *kafkatest.Cluster) (fetched kadm.OffsetResponses) {
	t.Helper()
	kafkatest.Eventually(t, "the group's offsets are fetched", func() bool {
		var err error
		fetched, err = c.Admin.FetchOffsets(t.Context(), appID(c))
		return err == nil && fetched.Ok()
	})
	return fetched
}

// positions returns the app's committed offset on each partition of a topic.
func positions(t *testing.T, c *kafkatest.Cluster, topic string) map[int32]int64 {
	t.Helper()
	at := map[int32]int64{}
	for partition, o := range groupOffsets(t, c)[topic] {
		at[partition] = o.At
	}
	return at
}

// lag is how far the app's committed offsets are from the ends of the topics.
func lag(t *testing.T, c *kafkatest.Cluster, topics ...string) (behind int64) {
	t.Helper()
	committed := groupOffsets(t, c)
	offsets(t, c.Admin.ListEndOffsets, topics...).Each(func(end kadm.ListedOffset) {
		behind += end.Offset - max(committed[end.Topic][end.Partition].At, 0)
	})
	return behind
}

// readTopic returns the records of a topic that is written in transactions, up
// to the first one that is still open.
func readTopic(t *testing.T, c *kafkatest.Cluster, topic string, level kgo.IsolationLevel) (records []*kgo.Record) {
	t.Helper()
	starts, unread := offsets(t, c.Admin.ListStartOffsets, topic)[topic], map[int32]int64{}
	for partition, end := range offsets(t, c.Admin.ListCommittedOffsets, topic)[topic] {
		if end.Offset > starts[partition].Offset {
			unread[partition] = end.Offset
		}
	}
	// Only its marker shows that a reader has passed a transaction's end.
	client, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers...), kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(level), kgo.KeepControlRecords())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	for len(unread) > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			t.Fatalf("cannot read topic %q: %v", topic, err)
		}
		fetches.EachRecord(func(r *kgo.Record) {
			if !r.Attrs.IsControl() {
				records = append(records, r)
			}
			if r.Offset+1 >= unread[r.Partition] {
				delete(unread, r.Partition)
			}
		})
	}
	return records
}
