//go:build integration

package feed_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams/connect/internal/feed"
)

// A compacted is a topic of one partition that the cleaner is quick to visit.
type compacted struct {
	*kafkatest.Cluster
	t       *testing.T
	options feed.Options
}

func newCompacted(t *testing.T, retention time.Duration) *compacted {
	t.Parallel()
	c := kafkatest.Real(t)
	topic := c.CreateTopic(t, "in", 1, "cleanup.policy=compact", "segment.ms=100", "min.cleanable.dirty.ratio=0", fmt.Sprint("delete.retention.ms=", retention.Milliseconds()))
	return &compacted{c, t, feed.Options{Topic: topic, StartOver: "Start over."}}
}

func (c *compacted) start() *sink { return start(c.t, c.Cluster, c.options, "") }

// send returns the record's offset. An empty value is a tombstone.
func (c *compacted) send(key, value string, at time.Time) int64 {
	record := &kgo.Record{Topic: c.options.Topic, Key: []byte(key), Timestamp: at}
	if value != "" {
		record.Value = []byte(value)
	}
	if err := c.Client.ProduceSync(c.t.Context(), record).FirstErr(); err != nil {
		c.t.Fatal(err)
	}
	return record.Offset
}

// awaitRemoval writes on, since the cleaner leaves the newest segment alone.
func (c *compacted) awaitRemoval(offset int64) {
	kafkatest.Eventually(c.t, "the cleaner has removed the record", func() bool {
		c.send(rand.Text(), "filler", time.Now())
		topic, err := kafka.DescribeTopic(c.t.Context(), c.Client, c.options.Topic)
		if err != nil {
			c.t.Fatal(err)
		}
		fetched, err := kafka.Fetch{Topic: topic, From: offset}.Do(c.t.Context(), c.Client)
		return err == nil && (len(fetched.Records) == 0 || fetched.Records[0].Offset > offset)
	})
}

func (c *compacted) finish(s *sink) {
	c.send("last", "last", time.Now())
	s.until(c.t, "it has the last record", func() bool { return len(s.values) > 0 && s.values[len(s.values)-1] == "last" })
}

func (c *compacted) wantStop(s *sink) {
	kafkatest.Eventually(c.t, "the sink stops", s.ended)
	if !errors.Is(s.err, kafka.ErrDataLoss) || !strings.HasSuffix(s.err.Error(), "Start over.") || len(s.values) > 0 {
		c.t.Errorf("the sink got %q and ends with %v, want nothing and data loss", s.values, s.err)
	}
}

func (c *compacted) setRetention(ms string) {
	if err := kafka.AlterConfig(c.t.Context(), c.Client, c.options.Topic, kafka.TopicConfig{kafka.DeleteRetention: ms}); err != nil {
		c.t.Fatal(err)
	}
	kafkatest.Eventually(c.t, "the broker has the setting", func() bool {
		return kafka.DescribeConfigs(c.t.Context(), c.Client, c.options.Topic)[c.options.Topic].TopicConfig[kafka.DeleteRetention] == ms
	})
}

// forgetTime leaves the offset as a release that kept no time did.
func (c *compacted) forgetTime(offset int64) {
	var offsets kadm.Offsets
	offsets.AddOffset(c.options.Topic, 0, offset, -1)
	c.AwaitEmptyGroup(c.t, c.Prefix+"app")
	if err := c.Admin.CommitAllOffsets(c.t.Context(), c.Prefix+"app", offsets); err != nil {
		c.t.Fatal(err)
	}
}

func TestKafkaSinkStopsAtATombstoneThatWentUnread(t *testing.T) {
	c := newCompacted(t, 100*time.Millisecond)
	c.send("kept", "kept", time.Now())
	c.send("a", "doomed", time.Now())
	first := c.start()
	first.wantValues(t, "kept", "doomed")
	first.stop()
	c.awaitRemoval(c.send("a", "", time.Now()))
	c.wantStop(c.start())
	c.setRetention("3600000") // too late
	c.wantStop(c.start())
	c.setRetention("100")
	c.forgetTime(2)
	c.wantStop(c.start())

	c.options.AppendOnly = true
	c.finish(c.start())
}

func TestKafkaFirstReadOfACompactedTopicGoesOn(t *testing.T) {
	c := newCompacted(t, 0)
	c.options.BatchBytes = 1
	c.send("kept", "kept", time.Now())
	c.send("a", "doomed", time.Now())
	c.awaitRemoval(c.send("a", "", time.Now()))
	c.finish(c.start())
}

func TestKafkaSinkThatWasIdleForLongAndDownBrieflyGoesOn(t *testing.T) {
	const retention = 10 * time.Second
	c := newCompacted(t, retention)
	c.send("old", "old", time.Now().Add(-time.Hour))
	began, first := time.Now(), c.start()
	first.until(t, "it has been idle for longer than tombstones last", func() bool { return time.Since(began) > retention })
	first.stop()
	replaced := c.send("a", "replaced", time.Now())
	c.send("a", "", time.Now())
	c.awaitRemoval(replaced)
	c.finish(c.start())
}

func TestKafkaSinkWithNoTimeGoesByItsLastRecords(t *testing.T) {
	c := newCompacted(t, time.Hour)
	c.send("kept", "kept", time.Now())
	c.send("a", "read", time.Now())
	c.forgetTime(2)
	replaced := c.send("a", "unread", time.Now())
	c.send("a", "", time.Now())
	c.awaitRemoval(replaced)
	c.finish(c.start())
}

func TestKafkaAnAbortedTransactionIsNoLostTombstone(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Real(t)
	topic := cluster.CreateTopic(t, "in", 1, "cleanup.policy=compact", "delete.retention.ms=0")
	c := &compacted{cluster, t, feed.Options{Topic: topic}}
	c.send("kept", "kept", time.Now())
	c.forgetTime(1)
	producer, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers...), kgo.TransactionalID(c.Prefix+"writer"))
	if err != nil {
		t.Fatal(err)
	}
	defer producer.Close()
	if err := producer.BeginTransaction(); err != nil {
		t.Fatal(err)
	}
	produce(t, producer, topic, "aborted")
	if err := producer.EndTransaction(t.Context(), kgo.TryAbort); err != nil {
		t.Fatal(err)
	}
	c.finish(c.start())
}
