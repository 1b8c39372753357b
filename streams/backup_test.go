package streams_test

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// A backedUp cluster can be stopped, and its files copied and put back.
type backedUp struct {
	*fixture
	dir                     string
	stopBroker, startBroker func()
}

// setupAt is setup on brokers that are the test's own.
func setupAt(t *testing.T, brokers []string) *fixture {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.MetadataMinAge(10*time.Millisecond))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return setupOn(t, &kafkatest.Cluster{Brokers: brokers, Admin: kadm.NewClient(client), Client: client}, 1)
}

// backUp returns the function that takes the cluster back to where it is now.
func (b backedUp) backUp() (restore func()) {
	backup := b.t.TempDir()
	b.stopBroker()
	b.check(os.CopyFS(backup, os.DirFS(b.dir)))
	b.startBroker()
	return func() {
		b.stopBroker()
		b.check(os.RemoveAll(b.dir))
		b.check(os.CopyFS(b.dir, os.DirFS(backup)))
		b.startBroker()
	}
}

// An instance with another disk works past the offsets of the one that knows the lost history.
func TestKafkaADiskFromBeforeKafkaWasRestoredIsRebuilt(t *testing.T) {
	f := setupBackedUp(t)
	f.CreateTopic(t, "rows", 1, "cleanup.policy=compact")
	f.CreateTopic(t, "events", 1)
	define := together(f.listing, func(b *topology.Builder) {
		found := kstream.JoinGlobal(kstream.From(b, f.topic("events")), ktable.Global(b, f.topic("rows")),
			func(key, _ string) (string, bool) { return key, true }, func(_, _, row string) (string, error) { return row, nil })
		kstream.To(found, f.topic("found"))
	})
	old, other := t.TempDir(), t.TempDir()
	rows := map[string]string{}
	work := func(dir, row string) {
		rows[row] = row
		f.send("in", row+"="+row)
		f.send("rows", row+"="+row)
		f.config.StateDir = dir
		app := f.start(define)
		app.reaches("out", map[string]string{"all": "[" + strings.Join(slices.Sorted(maps.Keys(rows)), " ") + "]"})
		app.stop()
	}
	work(old, "1")
	restore := f.backUp()
	work(old, "2")
	restore()
	delete(rows, "2")
	work(other, "3")
	work(other, "4")
	if n := f.rebuilds(); n > 0 {
		t.Fatalf("%d stores were rebuilt before the old disk came back", n)
	}

	work(old, "5")
	f.send("events", "2=?", "3=?")
	app := f.start(define)
	app.holds("found", map[string]string{"3": "3"})
	app.stop()
}

func TestKafkaADiskIsKeptThoughTheBrokerStampsItsChangelog(t *testing.T) {
	f, dir := setup(t, 1), t.TempDir()
	f.config.TopicConfig = map[string]string{"message.timestamp.type": "LogAppendTime"}
	f.lists(dir, "a=1", "[1]").stop()
	f.lists(dir, "b=2", "[1 2]").stop()
	if f.rebuilds() > 0 {
		t.Error("a store was rebuilt")
	}
}
