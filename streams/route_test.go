package streams_test

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
)

// routing writes each record to the topic that its key names, up to a slash.
func (f *fixture) routing(b *topology.Builder) {
	kstream.Route(kstream.From(b, f.topic("in")), func(r topology.Record[string, string]) (topology.Topic[string, string], error) {
		name, _, _ := strings.Cut(r.Key, "/")
		return f.topic(name), nil
	})
}

func TestKafkaRoutedRecordsKeepToTheirTopicsAndAMissingOneIsNamed(t *testing.T) {
	f := setup(t, 1)
	f.CreateTopic(t, "wide", 5)
	f.CreateTopic(t, "small", 1, "max.message.bytes=2000")
	var long string
	for range 40 {
		long += rand.Text()
	}
	f.send("in", "wide/a=1", "wide/b=2", "wide/c=3", "small/a="+long, "small/b="+long, "small/c="+long, "later=4", "small/d="+long+long)

	_ = f.start(f.routing).fails("offset 6", `later" does not exist`, "create it")
	f.CreateTopic(t, "later", 1)
	_ = f.start(f.routing).fails("offset 7", "max.message.bytes is 2000")

	f.wantHistory("later", "later=4")
	f.wantHistory("small", "small/a="+long+" small/b="+long+" small/c="+long)
	wide := f.read("wide")
	for _, r := range wide {
		if want := task.Murmur2.Place(r.Key, 5); r.Partition != want {
			t.Errorf("key %s is in partition %d, want %d", r.Key, r.Partition, want)
		}
	}
	if len(wide) != 3 {
		t.Errorf("the wide topic has %d records, want 3", len(wide))
	}
}

func TestKafkaARoutedTopicThatIsDeletedStopsTheApp(t *testing.T) {
	f := setup(t, 1)
	f.CreateTopic(t, "a", 1)
	f.send("in", "a=1")
	app := f.start(f.routing)
	app.reaches("a", map[string]string{"a": "1"})
	f.DeleteTopic(f.t, "a")
	f.send("in", "a=2")
	_ = app.fails("offset 1", `a" does not exist`, "create it and start again")

	f.CreateTopic(t, "a", 1)
	f.start(f.routing).reaches("a", map[string]string{"a": "2"})
}
