package streams_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

// These tests do what the error of a stopped app says, and check what comes of it.

const higherGeneration = "with a higher Config.Generation"

// countingRows counts the rows of "in" by value, into "out".
func (f *fixture) countingRows(b *topology.Builder) {
	writeText(f, ktable.Count(ktable.GroupBy(ktable.From(b, f.topic("in")), "by-value", serde.String(), valueOf), "counts"), "out")
}

// The output must lose the group whose last row goes during the outage.
func TestKafkaANewGenerationIsRightAfterEveryLoss(t *testing.T) {
	for name, harm := range map[string]func(*fixture){
		"a changelog is deleted":    func(f *fixture) { f.DeleteTopic(f.t, "app-counts-changelog") },
		"the meta topic is deleted": func(f *fixture) { f.DeleteTopic(f.t, "app-meta") },
		"a stranger writes":         func(f *fixture) { f.send("app-by-value-repartition", "k=\x01\xff") },
		"the output is deleted":     func(f *fixture) { f.DeleteTopic(f.t, "out") },
		"an offset is moved back":   func(f *fixture) { f.moveOffset("in", 0) },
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
			app := f.start(f.countingRows)
			app.reaches("out", map[string]string{"x": "1", "y": "1"})
			app.stop()
			harm(f)
			f.send("in", "b", "c=x")
			if stopped := f.start(f.countingRows); f.exists("app-meta") && f.manifests() > 0 {
				_ = stopped.fails(higherGeneration)
				f.config.Generation = 2
			} else {
				_ = stopped.fails("under a new AppID with Config.ExistingRows set to TakeOver")
				f.config.AppID, f.config.ExistingRows = f.Prefix+"next", streams.TakeOver
			}
			f.start(f.countingRows).settles("out", map[string]string{"x": "2"})
		})
	}
}

func TestKafkaAMessageLimitThatIsLoweredWhileItRunsCanBeRaisedAgain(t *testing.T) {
	f := setup(t, 1)
	f.config.ClientOptions = []kgo.Opt{kgo.ProducerBatchCompression(kgo.NoCompression())}
	app := f.start(f.copyingTable)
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
	f.start(f.copyingTable).reaches("out", map[string]string{"a": long})
}
