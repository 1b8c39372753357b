package streams_test

import (
	"errors"
	"fmt"
	"net"
	"net/http/httptest"
	"slices"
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

func TestKafkaARestartGoesOnWithOrWithoutItsStateDirectory(t *testing.T) {
	f := setup(t, 3)
	for round := 1; round <= 3; round++ {
		if round == 3 {
			f.config.StateDir = t.TempDir()
		}
		f.send("in", "a=x", "b=x", "c=y")
		app := f.start(f.counting)
		app.reaches("out", map[string]string{"x": fmt.Sprint(2 * round), "y": fmt.Sprint(round)})
		app.stop()
	}
}

func TestKafkaOutputsKeepTheirEventTimeAndHeaders(t *testing.T) {
	f := setup(t, 2)
	then := time.Now().Add(-time.Hour).Truncate(time.Millisecond)
	f.produce([]*kgo.Record{{Topic: f.Prefix + "in", Key: []byte("k"), Value: []byte{}, Timestamp: then, Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte("7")}}}})
	app := f.start(func(b *topology.Builder) {
		kstream.To(kstream.Repartition(kstream.From(b, f.topic("in")), "moved"), f.topic("out"))
	})
	app.reaches("out", map[string]string{"k": ""})
	if r := f.read("out")[0]; !r.Timestamp.Equal(then) || len(r.Headers) != 1 || string(r.Headers[0].Value) != "7" {
		t.Errorf("the output has time %v and headers %v", r.Timestamp, r.Headers)
	}
	app.stop()
}

func TestKafkaInputsAreMergedByTimestampOverABacklog(t *testing.T) {
	f := setup(t, 1)
	f.CreateTopic(t, "other", 1)
	f.config.Memory = 32 << 20 // so that it takes many fetches
	const count = 20_000
	var batch []*kgo.Record
	for i, start := 0, time.Now().Add(-time.Hour); i < count; i++ {
		topic := []string{"in", "other", "other", "other"}[i%4]
		batch = append(batch, &kgo.Record{Topic: f.Prefix + topic, Key: []byte("k"), Value: fmt.Appendf(nil, "%0100d", i), Timestamp: start.Add(time.Duration(i) * time.Millisecond)})
	}
	f.produce(batch, kgo.ProducerBatchMaxBytes(16<<10), kgo.ProducerBatchCompression(kgo.NoCompression()))
	app := f.start(func(b *topology.Builder) {
		newest := ktable.OuterJoin(ktable.From(b, f.topic("in")), ktable.From(b, f.topic("other")),
			func(_, l string, _ bool, r string, _ bool) (string, error) { return max(l, r), nil })
		ktable.To(newest, f.topic("out"), ktable.EveryUpdate())
	})
	app.reaches("out", map[string]string{"k": fmt.Sprintf("%0100d", count-1)})
	if !slices.EqualFunc(f.read("out"), batch, func(got, sent *kgo.Record) bool { return string(got.Value) == string(sent.Value) }) {
		t.Error("the records were not processed in the order of their timestamps")
	}
	app.stop()
}

func TestKafkaStateMayOutgrowTheMemory(t *testing.T) {
	f := setup(t, 2)
	f.config.Memory = 32 << 20
	const rows, groups = 60_000, 500
	var records []string
	want := map[string]string{}
	for i := range rows {
		records = append(records, fmt.Sprintf("%d=%03d%0400d", i, i%groups, i))
		want[fmt.Sprintf("%03d", i%groups)] = fmt.Sprint(rows / groups)
	}
	f.send("in", records...)
	app := f.start(func(b *topology.Builder) {
		grouped := ktable.GroupBy(ktable.From(b, f.topic("in")), "by-group", serde.String(), func(_, v string) (string, bool) { return v[:3], true })
		writeText(f, ktable.MapValues(ktable.Collect(grouped, "lists"), func(_ string, list []string) (int, error) { return len(list), nil }), "out")
	})
	app.reaches("out", want)
	app.stop()
}

func TestKafkaAMissingInputIsNamedAndNothingIsCreated(t *testing.T) {
	f := setup(t, 1)
	_ = f.start(func(b *topology.Builder) { f.countByValue(kstream.From(b, f.topic("absent"))) }).
		fails(`input topic "`+f.Prefix+`absent" does not exist`, "create it")
	if f.exists("app-meta") || f.exists("out") {
		t.Error("topics were created for an app that could not start")
	}
}

func TestKafkaALockedStateDirectoryIsNamed(t *testing.T) {
	f := setup(t, 1)
	first := f.start(f.counting)
	first.logs("started")
	_ = f.start(f.counting).fails(f.config.StateDir, "its own state directory")
	first.stop()
}

func TestAnUnreachableBrokerIsNamed(t *testing.T) {
	f := setup(t, 1)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.check(err)
	defer listener.Close() // it never answers
	f.config.Brokers, f.config.StartTimeout = []string{listener.Addr().String()}, 300*time.Millisecond
	_ = f.start(f.counting).fails("cannot reach Kafka at "+f.config.Brokers[0], "check the addresses")
}

func TestAnUnreachableRegistryIsNamed(t *testing.T) {
	f := setup(t, 1)
	server := httptest.NewUnstartedServer(nil)
	defer server.Close() // it never answers
	url := "http://" + server.Listener.Addr().String()
	registry, err := schemaregistry.Connect(url)
	f.check(err)
	f.config.StartTimeout = 3 * time.Second
	err = f.start(func(b *topology.Builder) {
		f.countByValue(kstream.From(b, topology.NewTopic(f.Prefix+"in", serde.String(), avro.Of[string](registry))))
	}).fails(url, "the values of topic")
	if !errors.Is(err, serde.ErrUnavailable) {
		t.Errorf("%v does not wrap serde.ErrUnavailable", err)
	}
}

func TestNewReportsEveryBadSetting(t *testing.T) {
	b := topology.New()
	kstream.From(b, topology.NewTopic("in", serde.String(), serde.String()))
	plan, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	_, err = streams.New(plan, streams.Config{AppID: "my app", Memory: 512, Workers: -1, CommitInterval: -1, ReplicationFactor: -2})
	wantError(t, err, "Config.AppID", "Config.Brokers", "Config.Memory", "Config.Workers", "Config.CommitInterval", "Config.ReplicationFactor")
	_, err = streams.New(nil, streams.Config{})
	wantError(t, err, "check the error from Build")
	_, err = streams.New(plan, streams.Config{AppID: "a", Brokers: []string{"127.0.0.1:port"}})
	wantError(t, err, "Config.Brokers", "host:port")

	for name, opts := range map[string][]kgo.Opt{
		"RequiredAcks":           {kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite()},
		"DisableIdempotentWrite": {kgo.DisableIdempotentWrite()},
		"TransactionalID":        {kgo.TransactionalID("mine")},
		"ConsumerGroup":          {kgo.ConsumerGroup("mine")},
		"ConsumeTopics":          {kgo.ConsumeTopics("mine")},
		"autocommit":             {kgo.GreedyAutoCommit()},
		"AllowAutoTopicCreation": {kgo.AllowAutoTopicCreation()},
		"acks":                   {kgo.RequiredAcks(kgo.NoAck())},
	} {
		_, err = streams.New(plan, streams.Config{AppID: "a", Brokers: []string{"127.0.0.1:1"}, ClientOptions: opts})
		wantError(t, err, "Config.ClientOptions", name)
	}
}

func TestKafkaOptionsCannotMakeItReadAbortedRecords(t *testing.T) {
	f := setup(t, 1)
	f.config.ClientOptions = []kgo.Opt{
		kgo.FetchIsolationLevel(kgo.ReadUncommitted()), kgo.Balancers(kgo.RangeBalancer()), kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()),
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(f.Brokers...), kgo.TransactionalID(f.Prefix+"writer"))
	f.check(err)
	defer client.Close()
	for _, commit := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
		f.check(client.BeginTransaction())
		f.check(client.ProduceSync(t.Context(), &kgo.Record{Topic: f.Prefix + "in", Value: []byte("x")}).FirstErr())
		f.check(client.EndTransaction(t.Context(), commit))
	}
	app := f.start(f.counting)
	app.reaches("out", map[string]string{"x": "1"})
	app.stop()
}
