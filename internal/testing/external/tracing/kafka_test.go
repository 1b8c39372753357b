//go:build integration

package tracing

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/plugin/kotel"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/internal/testing/leakcheck"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func TestKafkaATraceGoesOnThroughATracingHookAndIntoSlowCalls(t *testing.T) {
	const id = "4bf92f3577b34da6a3ce929d0e0e4736"
	c := kafkatest.Real(t)
	topic := func(name string) topology.Topic[string, string] {
		return topology.NewTopic(c.CreateTopic(t, name, 1), serde.String(), serde.String())
	}
	b := topology.New()
	moved := kstream.Repartition(kstream.From(b, topic("in")), "moved")
	kstream.To(kstream.MapConcurrent(moved, "call", 2, func(ctx context.Context, _, _ string) (string, error) {
		return trace.SpanContextFromContext(ctx).TraceID().String(), nil
	}), topic("calls"))
	counts := kstream.Count(kstream.GroupBy(moved, "by-value", serde.String(), func(_, v string) (string, bool) { return v, true }), "counts")
	ktable.To(ktable.MapValues(counts, func(_ string, n int64) (string, error) { return fmt.Sprint(n), nil }), topic("out"))
	plan, err := b.Build()
	check(t, err)
	tracer := kotel.NewTracer(kotel.TracerProvider(sdktrace.NewTracerProvider()), kotel.TracerPropagator(propagation.TraceContext{}))
	app, err := streams.New(plan, streams.Config{
		AppID: c.Prefix + "app", Brokers: c.Brokers, StateDir: t.TempDir(), Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
		ClientOptions: []kgo.Opt{kgo.WithHooks(kotel.NewKotel(kotel.WithTracer(tracer)).Hooks()...)},
	})
	check(t, err)
	check(t, c.Client.ProduceSync(t.Context(), &kgo.Record{
		Topic: c.Prefix + "in", Key: []byte("a"), Value: []byte("x"),
		Headers: []kgo.RecordHeader{{Key: "traceparent", Value: []byte("00-" + id + "-00f067aa0ba902b7-01")}},
	}).FirstErr())

	kafkatest.Run(t, app.Run)

	for topic, want := range map[string]string{"calls": "a=" + id, "out": "x=1"} {
		r := firstCommitted(t, c, topic)
		if got := string(r.Key) + "=" + string(r.Value); got != want {
			t.Errorf("%s has %s, want %s", topic, got, want)
		}
		var parent string
		for _, h := range r.Headers {
			if h.Key == "traceparent" {
				parent = string(h.Value)
			}
		}
		if !strings.Contains(parent, id) {
			t.Errorf("%s has traceparent %q, want one of trace %s", topic, parent, id)
		}
	}
}

func firstCommitted(t *testing.T, c *kafkatest.Cluster, topic string) *kgo.Record {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers...), kgo.ConsumeTopics(c.Prefix+topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	check(t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	for {
		fetches := client.PollFetches(ctx)
		check(t, fetches.Err())
		if records := fetches.Records(); len(records) > 0 {
			return records[0]
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
