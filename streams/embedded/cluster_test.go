package embedded_test

import (
	"bytes"
	"errors"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/internal/testing/leakcheck"
	"github.com/weirstreams/weir/streams/embedded"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func start(t *testing.T, opts ...kgo.Opt) (*embedded.Cluster, *kgo.Client) {
	t.Helper()
	cluster, err := embedded.Start(embedded.Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(cluster.Brokers()...))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return cluster, client
}

func TestOneSchemaHasOneIDAcrossSubjects(t *testing.T) {
	cluster, _ := start(t)
	registry, err := sr.NewClient(sr.URLs(cluster.RegistryURL()))
	if err != nil {
		t.Fatal(err)
	}
	register := func(subject, schema string) int {
		t.Helper()
		got, err := registry.CreateSchema(t.Context(), subject, sr.Schema{Schema: schema})
		if err != nil {
			t.Fatal(err)
		}
		return got.ID
	}
	id := register("a-key", `"string"`)
	if other := register("b-key", ` "string" `); other != id {
		t.Errorf("one schema has ids %d and %d", id, other)
	}
	if java := register("c-key", `{"type":"string","avro.java.string":"String"}`); java == id {
		t.Errorf("Java's string schema shares id %d with the plain one", id)
	}
}

func TestBatchSizeIsLimitedOnlyByTheTopic(t *testing.T) {
	_, client := start(t,
		kgo.ProducerBatchMaxBytes(32<<20), kgo.ProducerBatchCompression(kgo.NoCompression()))
	admin := kadm.NewClient(client)
	for topic, configs := range map[string]map[string]*string{
		"large":   {"max.message.bytes": new(strconv.Itoa(16 << 20))},
		"default": nil,
	} {
		if _, err := admin.CreateTopic(t.Context(), 1, 1, configs, topic); err != nil {
			t.Fatal(err)
		}
	}
	value := bytes.Repeat([]byte("x"), 12<<20)

	err := client.ProduceSync(t.Context(), &kgo.Record{Topic: "default", Value: value}).FirstErr()
	if !errors.Is(err, kerr.MessageTooLarge) {
		t.Errorf("12 MiB to a default topic: got %v, want MESSAGE_TOO_LARGE", err)
	}
	if err := client.ProduceSync(t.Context(), &kgo.Record{Topic: "large", Value: value}).FirstErr(); err != nil {
		t.Fatal(err)
	}
	client.AddConsumeTopics("large")
	if got := client.PollFetches(t.Context()).Records(); len(got) != 1 || !bytes.Equal(got[0].Value, value) {
		t.Errorf("read %d records, want the one of 12 MiB", len(got))
	}
}

func TestCleanerIsNeverDue(t *testing.T) {
	_, client := start(t)
	admin := kadm.NewClient(client)
	// The first compacted topic starts kfake's timer, which panics if the wait overflowed.
	if _, err := admin.CreateTopic(t.Context(), 1, 1, map[string]*string{"cleanup.policy": new("compact")}, "table"); err != nil {
		t.Fatal(err)
	}
	described, err := admin.DescribeBrokerConfigs(t.Context(), 0)
	if err != nil {
		t.Fatal(err)
	}
	var backoff int64
	for _, config := range described[0].Configs {
		if config.Key == "log.cleaner.backoff.ms" {
			backoff, _ = strconv.ParseInt(config.MaybeValue(), 10, 64)
		}
	}
	if century := 100 * 365 * 24 * time.Hour; backoff < century.Milliseconds() {
		t.Errorf("the cleaner runs after %d ms", backoff)
	}
}

func TestClustersHaveDistinctIDs(t *testing.T) {
	id := func() string {
		_, client := start(t)
		metadata, err := kadm.NewClient(client).BrokerMetadata(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return metadata.Cluster
	}
	if first, second := id(), id(); first == second {
		t.Errorf("two clusters share the id %q", first)
	}
}

func TestListensOnLoopbackOnly(t *testing.T) {
	cluster, _ := start(t)
	for _, address := range append(cluster.Brokers(), strings.TrimPrefix(cluster.RegistryURL(), "http://")) {
		if !strings.HasPrefix(address, "127.0.0.1:") {
			t.Errorf("listens on %s", address)
		}
	}
}

func TestTakenPortNamesItsSetting(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	port := taken.Addr().(*net.TCPAddr).Port
	for field, cfg := range map[string]embedded.Config{
		"Config.BrokerPort":   {BrokerPort: port},
		"Config.RegistryPort": {RegistryPort: port},
	} {
		if _, err := embedded.Start(cfg); err == nil || !strings.Contains(err.Error(), field) {
			t.Errorf("got %v, want an error that names %s", err, field)
		}
	}
}

func TestCloseFreesThePortsAndMayBeRepeated(t *testing.T) {
	cluster, _ := start(t)
	cluster.Close()
	cluster.Close()
	for _, address := range append(cluster.Brokers(), strings.TrimPrefix(cluster.RegistryURL(), "http://")) {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			t.Fatalf("%s is still held: %v", address, err)
		}
		listener.Close()
	}
}
