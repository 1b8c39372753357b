package streams_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// These tests do what the error of a stopped app says, and check what comes of it.

const newAppAndOutputs = "under a new AppID and with new output topics"

// countingRows counts the rows of a table by value.
func (f *fixture) countingRows(from, to string) func(*topology.Builder) {
	return func(b *topology.Builder) {
		writeText(f, ktable.Count(ktable.GroupBy(ktable.From(b, f.topic(from)), "by-value", serde.String(), valueOf), "counts"), to)
	}
}

func (f *fixture) grow(topic string, by int) {
	f.t.Helper()
	before, err := f.Admin.ListEndOffsets(f.t.Context(), f.Prefix+topic)
	f.check(err)
	_, err = f.Admin.CreatePartitions(f.t.Context(), by, f.Prefix+topic)
	f.check(err)
	kafkatest.Eventually(f.t, "the new partitions serve", func() bool {
		ends, err := f.Admin.ListEndOffsets(f.t.Context(), f.Prefix+topic)
		return err == nil && ends.Error() == nil && len(ends[f.Prefix+topic]) == len(before[f.Prefix+topic])+by
	})
}

// The old output would keep the group that loses its last row during the outage.
func TestKafkaRunningAgainFromTheStartIsRightAfterEveryLoss(t *testing.T) {
	for name, harm := range map[string]func(*fixture){
		"a changelog is deleted":      func(f *fixture) { f.DeleteTopic(f.t, "app-counts-changelog") },
		"the meta topic is deleted":   func(f *fixture) { f.DeleteTopic(f.t, "app-meta") },
		"a stranger writes":           func(f *fixture) { f.send("app-by-value-repartition", "k=\x01\xff") },
		"the output gains partitions": func(f *fixture) { f.grow("out", 2) },
		"an offset is moved back":     func(f *fixture) { f.moveOffset("in", 0) },
		"a changelog is purged": func(f *fixture) {
			f.set("app-counts-changelog", "cleanup.policy", "compact,delete")
			f.deleteRecords("app-counts-changelog", 1)
		},
		"a repartition is purged": func(f *fixture) {
			f.send("app-by-value-repartition", "k=unread")
			f.deleteRecords("app-by-value-repartition", -1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := setup(t, 1)
			f.send("in", "a=x", "b=y")
			app := f.start(f.countingRows("in", "out"))
			app.reaches("out", map[string]string{"x": "1", "y": "1"})
			app.stop()
			harm(f)
			f.send("in", "b", "c=x")
			_ = f.start(f.countingRows("in", "out")).fails(newAppAndOutputs)

			f.config.AppID = f.Prefix + "next"
			f.start(f.countingRows("in", "out2")).reaches("out2", map[string]string{"x": "2"})
		})
	}
}

func TestKafkaATableInputThatHasGrownIsWrittenAgainAndThenRight(t *testing.T) {
	rows := func(value string) (rows []string) {
		for i := range 20 {
			rows = append(rows, fmt.Sprint(i, "=", value))
		}
		return rows
	}
	f := setup(t, 2)
	f.send("in", rows("x")...)
	app := f.start(f.countingRows("in", "out"))
	app.reaches("out", map[string]string{"x": "20"})
	f.grow("in", 1)
	wantIs(t, app.fails("had 2 partitions and now has 3", "write all of it to a new topic", newAppAndOutputs), streams.ErrIncompatible)
	f.send("in", rows("y")...)

	f.CreateTopic(t, "in2", 3)
	f.send("in2", rows("y")...)
	f.config.AppID = f.Prefix + "next"
	next := f.start(f.countingRows("in2", "out2"))
	next.ready()
	next.holds("out2", map[string]string{"y": "20"})
}

func TestKafkaAStreamInputThatHasGrownNeedsOnlyARestart(t *testing.T) {
	f := setup(t, 1)
	copying := func(b *topology.Builder) { kstream.To(kstream.From(b, f.topic("in")), f.topic("out")) }
	f.send("in", "a=1")
	app := f.start(copying)
	app.reaches("out", map[string]string{"a": "1"})
	f.grow("in", 1)
	f.produce([]*kgo.Record{{Topic: f.Prefix + "in", Partition: 1, Key: []byte("b"), Value: []byte("2")}}, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	_ = app.fails("start the app again to read them")
	f.start(copying).reaches("out", map[string]string{"a": "1", "b": "2"})
	f.wantHistory("out", "a=1 b=2")
}

func TestKafkaAMessageLimitThatIsLoweredWhileItRunsCanBeRaisedAgain(t *testing.T) {
	f := setup(t, 1)
	f.config.ClientOptions = []kgo.Opt{kgo.ProducerBatchCompression(kgo.NoCompression())}
	app := f.start(f.copyingTable("out"))
	app.ready()
	f.set("out", "max.message.bytes", "1000")
	// A log takes up a new limit a moment after the broker reports it.
	long := ""
	kafkatest.Eventually(t, "the app stops", func() bool {
		long = string(make([]byte, max(2000, len(long)+1)))
		f.send("in", "a="+long)
		return app.ended()
	})
	_ = app.fails("raise the topic's max.message.bytes and start again")
	f.set("out", "max.message.bytes", "100000")
	f.start(f.copyingTable("out")).reaches("out", map[string]string{"a": long})
}
