package nest

import (
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/weirstreams/weir/apps/weir/internal/record"
	"github.com/weirstreams/weir/apps/weir/internal/spec"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/streams/access"
)

// A row of schema id 300 as it came, with one that is out of that schema's envelope.
const storedAvro = "\x01" + "\xd8\x04\x04\x00\x00\x00\x00\x01" + "\x01" + "\xd9\x04\x01\x0e\x00"

func envelopeSchemas(t testing.TB) *record.Schemas {
	registry := srfake.New()
	t.Cleanup(registry.Close)
	registry.SeedSchema("rows-value", 1, 300, sr.Schema{Schema: `{"type":"record","name":"Envelope","fields":[
		{"name":"before","type":["null",{"type":"record","name":"Row","fields":[{"name":"id","type":"long"}]}]},
		{"name":"after","type":["null","Row"]},{"name":"op","type":"string"},{"name":"source","type":"string"}]}`})
	client, err := schemaregistry.Connect(registry.URL(), schemaregistry.ReplicaLag(0))
	if err != nil {
		t.Fatal(err)
	}
	return &record.Schemas{Registry: client}
}

func TestStoredAvroNodeKeepsItsFormat(t *testing.T) {
	s := nodeSerde{envelopeSchemas(t)}
	n, err := s.Decode([]byte(storedAvro))
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprintf("%s %s", n.AppendJSON(nil), n.parts[0][0].AppendJSON(nil)); got != `{"before":null,"after":null,"op":"","source":""} {"id":7}` {
		t.Errorf("it is read as %s", got)
	}
	if again, _ := s.Append(nil, n); string(again) != storedAvro {
		t.Errorf("it is stored as %q", again)
	}
}

func FuzzDecodeNode(f *testing.F) {
	f.Add([]byte(storedFamily))
	f.Add([]byte(storedAvro))
	f.Add([]byte("\x01" + strings.Repeat("\x00\x00\x01\x01", deepestNode+1) + "\x00\x00\x00"))
	f.Add([]byte("\x01\x00\x00\xff\xff\xff\xff\x0f"))
	s := nodeSerde{envelopeSchemas(f)}
	f.Fuzz(func(t *testing.T, stored []byte) {
		first, err := s.Decode(stored)
		if err != nil {
			return
		}
		again, _ := s.Append(nil, first)
		if second, err := s.Decode(again); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%v came back as %v, %v", first, second, err)
		}
	})
}

// The command builds the topology for its user, so one whose stores differ would build
// again what every running join has stored.
func TestTheStoresOfAJoinNeverChange(t *testing.T) {
	const want = `
repartition by-2-3e5773-left = Repartition(Filter(MapValues(Table(topic orders)))) []
repartition by-2-3e5773-right = Repartition(Filter(MapValues(Table(topic buyers)))) []
store by-2-3e5773-right = Table(repartition by-2-3e5773-right) [app-by-2-3e5773-right-repartition app-by-2-3e5773-subscriptions-repartition]
repartition by-2-3e5773-subscriptions = Repartition(repartition by-2-3e5773-left) []
store by-2-3e5773-subscriptions = Subscriptions(repartition by-2-3e5773-subscriptions, store by-2-3e5773-right) [app-by-2-3e5773-right-repartition app-by-2-3e5773-subscriptions-repartition]
repartition by-2-3e5773-answers = Repartition(store by-2-3e5773-subscriptions) []
store by-2-3e5773 = ForeignKeyLeftJoin(repartition by-2-3e5773-left, repartition by-2-3e5773-left, repartition by-2-3e5773-answers) [app-by-2-3e5773-answers-repartition app-by-2-3e5773-left-repartition app-lines-1-3e5773-by-owner-repartition]
store lines-earlier = Store(topic lines, keyed by a serde of the app's own) [lines]
repartition lines-1-3e5773-by-owner = GroupBy(Filter(MapValues(ToTable(ProcessValues(topic lines, store lines-earlier))))) []
store lines-1-3e5773-by-owner = GroupBy(Filter(MapValues(ToTable(ProcessValues(topic lines, store lines-earlier))))) [lines]
store lines-1-3e5773 = Collect(repartition lines-1-3e5773-by-owner) [app-by-2-3e5773-answers-repartition app-by-2-3e5773-left-repartition app-lines-1-3e5773-by-owner-repartition]
output full = LeftJoin(store by-2-3e5773, store lines-1-3e5773) []
`
	kafka := kafkatest.Fake(t)
	for topic, row := range map[string]string{
		"orders": `{"id":1,"buyer":1}`, "buyers": `{"id":1}`, "lines": `{"before":null,"after":{"id":1,"order":1},"op":"c","source":{}}`,
	} {
		if _, err := kafka.Admin.CreateTopic(t.Context(), 1, -1, nil, topic); err != nil {
			t.Fatal(err)
		}
		if err := kafka.Client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Key: []byte("1"), Value: []byte(row)}).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	join, err := spec.Parse("join", []byte("parent: orders\nto: full\nchildren: {topic: lines, on: order, as: lines}\nlookups: {topic: buyers, on: buyer, as: by}"))
	if err != nil {
		t.Fatal(err)
	}
	cluster, err := record.Connect(t.Context(), access.Settings{Brokers: kafka.Brokers})
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	p, err := Prepare(t.Context(), cluster, join, 1, ToRun, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	built, err := p.Topology()
	if err != nil {
		t.Fatal(err)
	}
	got := "\n"
	first, err := (*plan.Graph)(built).Revise("app", &plan.Manifest{}, plan.Facts{})
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range first.Definitions {
		got += fmt.Sprintln(d.Label(), "=", d.From, d.Task)
	}
	if got != want {
		t.Errorf("they are%s", got)
	}
}
