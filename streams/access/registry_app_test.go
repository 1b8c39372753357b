package access_test

import (
	"context"
	"io"
	"maps"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/avro"
	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/access"
	"github.com/weirstreams/weir/streams/query"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

type Transfer struct {
	From string `avro:"from"`
	To   string `avro:"to"`
}

const (
	fromThenTo = `{"type":"record","name":"Transfer","fields":[{"name":"from","type":"string"},{"name":"to","type":"string"}]}`
	toThenFrom = `{"type":"record","name":"Transfer","fields":[{"name":"to","type":"string"},{"name":"from","type":"string"}]}`
)

// A bank is a cluster with a registry of the test's own, and topics of transfers.
type bank struct {
	*kafkatest.Cluster
	t        *testing.T
	registry *srfake.Registry
}

func newBank(t *testing.T, c *kafkatest.Cluster, inputs ...string) *bank {
	b := &bank{Cluster: c, t: t, registry: srfake.New()}
	t.Cleanup(b.registry.Close)
	for _, name := range inputs {
		c.CreateTopic(t, name, 1)
	}
	return b
}

func (b *bank) serde(opts ...schemaregistry.Option) serde.Serde[Transfer] {
	client, err := schemaregistry.Connect(b.registry.URL(), opts...)
	check(b.t, err)
	return avro.Of[Transfer](client)
}

func (b *bank) topic(name string, values serde.Serde[Transfer]) topology.Topic[string, Transfer] {
	return topology.NewTopic(b.Prefix+name, serde.String(), values)
}

// send writes a record of schema id 1, whose first field is "a" and whose second is "b".
func (b *bank) send(topic, key string) {
	value := []byte("\x00\x00\x00\x00\x01\x02a\x02b")
	check(b.t, b.Client.ProduceSync(b.t.Context(), &kgo.Record{Topic: b.Prefix + topic, Key: []byte(key), Value: value}).FirstErr())
}

func (b *bank) start(config streams.Config, define func(*topology.Builder)) *run {
	config.AppID = b.Prefix + "app"
	return start(b.t, access.Settings{Brokers: b.Brokers}, config, define)
}

func (b *bank) show(transfers topology.Stream[string, Transfer]) {
	kstream.To(kstream.MapValues(transfers, func(_ string, v Transfer) (string, error) { return v.From + ">" + v.To, nil }), textTopic(b.Prefix+"out"))
}

func (b *bank) shows(r *run, want map[string]string) {
	b.t.Helper()
	reader, err := kgo.NewClient(kgo.SeedBrokers(b.Brokers...), kgo.ConsumeTopics(b.Prefix+"out"), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.MetadataMinAge(50*time.Millisecond), kgo.FetchMaxWait(100*time.Millisecond))
	check(b.t, err)
	defer reader.Close()
	got := map[string]string{}
	r.until("every key is written", func() bool {
		ctx, cancel := context.WithTimeout(b.t.Context(), 100*time.Millisecond)
		defer cancel()
		reader.PollFetches(ctx).EachRecord(func(r *kgo.Record) { got[string(r.Key)] = string(r.Value) })
		return len(got) == len(want)
	})
	if !maps.Equal(got, want) {
		b.t.Errorf("the output is %v, want %v", got, want)
	}
}

func TestAStoredValueKeepsItsContext(t *testing.T) { aStoredValueKeepsItsContext(t, kafkatest.Fake(t)) }

// wrapped is a serde of the user's own around one of weir's.
type wrapped struct{ serde.Serde[Transfer] }

func (w wrapped) Bind(to serde.Binding) serde.Serde[Transfer] {
	return wrapped{w.Serde.(serde.Binder[Transfer]).Bind(to)}
}

func aStoredValueKeepsItsContext(t *testing.T, c *kafkatest.Cluster) {
	b := newBank(t, c, "local", "linked", "wrapped")
	b.registry.SeedSchema(c.Prefix+"local-value", 1, 1, sr.Schema{Schema: fromThenTo})
	b.registry.SeedSchema(":.east:"+c.Prefix+"linked-value", 1, 1, sr.Schema{Schema: toThenFrom})
	b.registry.SeedSchema(":.east:"+c.Prefix+"wrapped-value", 1, 1, sr.Schema{Schema: toThenFrom})
	b.send("local", "1")
	b.send("linked", "2")
	b.send("wrapped", "3")
	define := func(builder *topology.Builder) {
		values := b.serde()
		both := kstream.Merge(kstream.From(builder, b.topic("local", values)), kstream.From(builder, b.topic("linked", values)))
		table := kstream.ToTable(kstream.Repartition(both, "moved"), "rows")
		ktable.Materialize(table, "transfers")
		b.show(ktable.ToStream(table))
		b.show(kstream.Repartition(kstream.From(builder, b.topic("wrapped", wrapped{values})), "wrapped-moved"))
	}
	r := b.start(streams.Config{}, define)
	b.shows(r, map[string]string{"1": "a>b", "2": "b>a", "3": "b>a"})
	r.stop()

	// This one has only the changelog, and has asked the registry for nothing.
	r = b.start(streams.Config{}, define)
	table, err := query.Open[string, Transfer](r.app, "transfers", query.Config{})
	check(t, err)
	for key, want := range map[string]Transfer{"1": {From: "a", To: "b"}, "2": {From: "b", To: "a"}} {
		var got Transfer
		r.until("it answers", func() (found bool) {
			got, found, _ = table.Get(t.Context(), key)
			return found
		})
		if got != want {
			t.Errorf("row %s is %v, want %v", key, got, want)
		}
	}
	r.stop()
}

func TestSkipDropsNothingWhileAReplicaIsLate(t *testing.T) {
	skipDropsNothingWhileAReplicaIsLate(t, kafkatest.Fake(t))
}

func skipDropsNothingWhileAReplicaIsLate(t *testing.T, c *kafkatest.Cluster) {
	b := newBank(t, c, "in")
	b.registry.SeedSchema(c.Prefix+"in-value", 1, 1, sr.Schema{Schema: fromThenTo})
	var asked atomic.Int64
	b.registry.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		late := r.URL.Path == "/schemas/ids/1" && asked.Add(1) <= 4
		if late {
			http.Error(w, `{"error_code":40403,"message":"Schema not found"}`, http.StatusNotFound)
		}
		return late
	})
	want := map[string]string{}
	for _, key := range []string{"1", "2", "3", "4", "5", "6"} {
		b.send("in", key)
		want[key] = "a>b"
	}
	r := b.start(streams.Config{OnFailure: streams.FailurePolicy{Undecodable: streams.Skip}}, func(builder *topology.Builder) {
		b.show(kstream.From(builder, b.topic("in", b.serde())))
	})
	b.shows(r, want)
	r.stop()
}

// chain stores values that it has computed, so it cannot keep its input's bytes.
func (b *bank) chain(builder *topology.Builder) {
	transfers := kstream.From(builder, b.topic("in", b.serde(schemaregistry.NoAutoRegister(), schemaregistry.ReplicaLag(0))))
	b.show(ktable.ToStream(kstream.Reduce(kstream.GroupByKey(transfers, "by-key"), "chains", func(_ string, sum, next Transfer) (Transfer, error) {
		return Transfer{From: sum.From + next.From, To: next.To}, nil
	})))
}

func TestAStoreBorrowsItsSchemaFromAnInput(t *testing.T) {
	aStoreBorrowsItsSchemaFromAnInput(t, kafkatest.Fake(t))
}

func aStoreBorrowsItsSchemaFromAnInput(t *testing.T, c *kafkatest.Cluster) {
	b := newBank(t, c, "in")
	b.registry.SeedSchema("other-value", 1, 1, sr.Schema{Schema: toThenFrom})
	b.registry.SeedSchema(":.east:"+c.Prefix+"in-value", 1, 1, sr.Schema{Schema: fromThenTo})
	for _, want := range []string{"a>b", "aa>b"} {
		b.send("in", "1")
		r := b.start(streams.Config{}, b.chain)
		b.reaches(r, want)
		r.stop()
	}
}

func (b *bank) reaches(r *run, want string) {
	b.t.Helper()
	table, err := query.Open[string, Transfer](r.app, "chains", query.Config{})
	check(b.t, err)
	r.until("its row is "+want, func() bool {
		got, _, _ := table.Get(b.t.Context(), "1")
		return got.From+">"+got.To == want
	})
}

var curlCommand = regexp.MustCompile(`curl -H 'Content-Type: ([^']*)' -d '([^']*)' '([^']*)'`)

func TestAStoreWhoseSchemaIsNowhereSaysWhatToRegister(t *testing.T) {
	aStoreWhoseSchemaIsNowhereSaysWhatToRegister(t, kafkatest.Fake(t))
}

func aStoreWhoseSchemaIsNowhereSaysWhatToRegister(t *testing.T, c *kafkatest.Cluster) {
	b := newBank(t, c, "in")
	b.registry.SeedSchema(c.Prefix+"in-value", 1, 1, sr.Schema{Schema: toThenFrom})
	b.send("in", "1")
	b.send("in", "1")
	r := b.start(streams.Config{}, b.chain)
	r.fails(c.Prefix+"app-chains-changelog-value", "curl")

	command := curlCommand.FindStringSubmatch(r.err.Error())
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, command[3], strings.NewReader(command[2]))
	check(t, err)
	request.Header.Set("Content-Type", command[1])
	answer, err := http.DefaultClient.Do(request)
	check(t, err)
	_, _ = io.Copy(io.Discard, answer.Body)
	check(t, answer.Body.Close())

	r = b.start(streams.Config{}, b.chain)
	b.reaches(r, "bb>a")
	r.stop()
}
