package streams_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/avro"
	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func (f *fixture) lookUpIn(b *topology.Builder, rows topology.Topic[string, string]) {
	kstream.To(kstream.LeftJoinGlobal(kstream.From(b, f.topic("in")), ktable.Global(b, rows),
		func(_, v string) (string, bool) { return v, true },
		func(_, _, row string, _ bool) (string, error) { return row, nil }), f.topic("out"))
}

func (f *fixture) lookingUp(b *topology.Builder) { f.lookUpIn(b, f.topic("rows")) }

// finds asks for rows until it gets these, as no one can say when an update arrives.
func (r *run) finds(want map[string]string) {
	r.f.t.Helper()
	r.until("the copy is up to date", func() bool {
		for key := range want {
			r.f.send("in", key+"="+key)
		}
		r.until("the app has drained", r.f.drained)
		return maps.Equal(r.f.table("out"), want)
	})
}

func TestKafkaAGlobalTableIsLoadedFirstAndKeptUpToDateOnEveryInstance(t *testing.T) {
	f := setup(t, 2)
	f.config.KeepState = 100 * time.Millisecond
	f.CreateTopic(t, "rows", 3, "cleanup.policy=compact")
	var rows []string
	for i := range 5000 {
		rows = append(rows, fmt.Sprint(i, "=old"))
	}
	f.send("rows", append(rows, "a=1", "b=2", "c=3", "d=4", "d")...)
	f.send("in", "a=a", "b=b", "c=c", "d=d")
	x := f.start(f.lookingUp)
	x.reaches("out", map[string]string{"a": "1", "b": "2", "c": "3", "d": ""})

	f.config.StateDir = t.TempDir()
	y := f.start(f.lookingUp)
	y.until("each has a task", func() bool { return f.busyMembers() == 2 })
	f.send("rows", "a=5", "b", "d=6")
	y.finds(map[string]string{"a": "5", "b": "", "c": "3", "d": "6"})
	x.stop()
	y.stop()

	f.send("rows", "a", "b=7")
	f.send("in", "a=a", "b=b", "c=c")
	y = f.start(f.lookingUp)
	y.reaches("out", map[string]string{"a": "", "b": "7", "c": "3", "d": "6"})
	y.stop()
	for _, words := range []string{"removing a store", "rebuilding a store", "loading a global table again"} {
		if strings.Contains(f.log.String(), words) {
			t.Errorf("the log says %q", words)
		}
	}
}

func TestKafkaAGlobalTableFollowsItsTopicThroughLosses(t *testing.T) {
	f := setup(t, 1)
	_ = f.start(f.lookingUp).fails(`rows", of a global table, does not exist`)
	f.CreateTopic(t, "rows", 1)
	f.send("rows", "a=1", "b=2")
	f.send("in", "a=a", "b=b")
	app := f.start(f.lookingUp)
	app.reaches("out", map[string]string{"a": "1", "b": "2"})
	app.logs("not just compacted")
	app.stop()

	f.send("rows", "a", "b=3")
	f.deleteRecords("rows", 3) // and with them a deletion that the copy has not seen
	f.send("in", "a=a", "b=b")
	app = f.start(f.lookingUp)
	app.reaches("out", map[string]string{"a": "", "b": "3"})

	f.DeleteTopic(f.t, "rows")
	wantIs(t, app.fails("global table", "deleted or replaced"), streams.ErrDataLoss)
	f.CreateTopic(t, "rows", 1)
	f.send("rows", "a=4", "c=", "c=", "c=", "c=")
	f.send("in", "a=a", "b=b")
	app = f.start(f.lookingUp)
	app.reaches("out", map[string]string{"a": "4", "b": ""})
	app.stop()
}

func TestKafkaAGlobalKeyUnderTwoSchemaIDsIsOneKey(t *testing.T) {
	f := setup(t, 1)
	f.CreateTopic(t, "rows", 1)
	registry, err := schemaregistry.Connect(f.RegistryURL)
	f.check(err)
	write := func(subject, schema, key, value string) {
		binder, _ := avro.Of[string](registry, avro.Schema(schema)).(serde.Binder[string])
		written, err := binder.Bind(serde.Binding{Topic: f.Prefix + subject, Key: true}).Append(nil, key)
		f.check(err)
		f.produce([]*kgo.Record{{Topic: f.Prefix + "rows", Key: written, Value: []byte(value)}})
	}
	write("first", `"string"`, "a", "old")
	write("first", `"string"`, "b", "only")
	write("second", `{"type": "string", "avro.java.string": "String"}`, "a", "new")
	f.send("in", "a=a", "b=b")
	define := func(b *topology.Builder) {
		f.lookUpIn(b, topology.NewTopic(f.Prefix+"rows", avro.Of[string](registry), serde.String()))
	}
	app := f.start(define)
	app.reaches("out", map[string]string{"a": "new", "b": "only"})

	f.send("rows", "plain=x")
	_ = app.fails(`rows" partition 0 offset 3`, "cannot decode the key")
	f.config.OnFailure.Undecodable = streams.Skip
	app = f.start(define)
	app.logs(`reason="undecodable, skipped"`)
	app.stop()
}
