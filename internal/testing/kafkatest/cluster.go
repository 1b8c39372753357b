package kafkatest

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/weirstreams/weir/internal/testing/checkout"
	"github.com/weirstreams/weir/internal/testing/scratch"
	"github.com/weirstreams/weir/streams/embedded"
)

const connectTimeout = 20 * time.Second

// Cluster is one test's view of a broker and a registry.
type Cluster struct {
	Brokers     []string
	RegistryURL string
	Admin       *kadm.Client
	Client      *kgo.Client

	// Prefix is unique to the test and ends in "-". Topics and groups whose
	// names start with it are deleted when the test ends.
	Prefix string
}

// Fake returns an embedded cluster of the test's own.
func Fake(t testing.TB) *Cluster {
	t.Helper()
	cluster, err := embedded.Start(embedded.Config{})
	check(t, err)
	t.Cleanup(cluster.Close)
	return connect(t, cluster.Brokers(), cluster.RegistryURL())
}

// Real returns the cluster in WEIR_BROKERS, with the registry in WEIR_REGISTRY
// or else one in process. Without a cluster it fails the test: a skip would
// pass for a success.
func Real(t testing.TB) *Cluster {
	t.Helper()
	brokers := os.Getenv("WEIR_BROKERS")
	if brokers == "" {
		t.Fatal(`this test needs real Kafka and WEIR_BROKERS is not set; run "make integration", or set it to host:port`)
	}
	registryURL := os.Getenv("WEIR_REGISTRY")
	if registryURL == "" {
		registryURL = startRegistry(t)
	}
	c := connect(t, strings.Split(brokers, ","), registryURL)
	t.Cleanup(func() {
		// The test's own context has ended by the time that cleanups run.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), timeout)
		defer cancel()
		if err := scratch.Delete(ctx, c.Admin, c.Prefix); err != nil {
			t.Error(err)
		}
	})
	return c
}

// Private starts a real broker for this test alone, on free loopback ports, with
// broker settings written as "name=value", and options of scripts/kafka such as
// "--features=3.9". It needs Java and Maven, and takes some seconds.
func Private(t testing.TB, settings ...string) *Cluster {
	t.Helper()
	return private(t, checkout.KafkaOptions{Settings: settings})
}

func private(t testing.TB, options checkout.KafkaOptions) *Cluster {
	t.Helper()
	broker, err := checkout.StartKafka(options)
	check(t, err)
	t.Cleanup(func() {
		if err := broker.Stop(); err != nil {
			t.Error(err)
		}
	})
	return connect(t, broker.Brokers, startRegistry(t))
}

func startRegistry(t testing.TB) string {
	registry := srfake.New()
	t.Cleanup(registry.Close)
	return registry.URL()
}

func connect(t testing.TB, brokers []string, registryURL string) *Cluster {
	t.Helper()
	// Tests create topics and use them at once, so metadata may not be held for long.
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.MetadataMinAge(10*time.Millisecond))
	if err != nil {
		t.Fatalf("brokers %v: %v", brokers, err)
	}
	t.Cleanup(client.Close)
	ctx, cancel := context.WithTimeout(t.Context(), connectTimeout)
	defer cancel()
	if err := client.Ping(ctx); err != nil {
		t.Fatalf("no broker answers at %v: %v; start one there, or correct WEIR_BROKERS", brokers, err)
	}
	return &Cluster{
		Brokers:     brokers,
		RegistryURL: registryURL,
		Admin:       kadm.NewClient(client),
		Client:      client,
		Prefix:      scratch.Prefix("weirtest"),
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
