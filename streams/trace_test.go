package streams_test

import (
	"context"
	"crypto/rand"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/plugin/kotel"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestKafkaATraceGoesOnThroughATracingHookAndIntoSlowCalls(t *testing.T) {
	const id = "4bf92f3577b34da6a3ce929d0e0e4736"
	f := setup(t, 1)
	tracer := kotel.NewTracer(kotel.TracerProvider(sdktrace.NewTracerProvider()), kotel.TracerPropagator(propagation.TraceContext{}))
	f.config.ClientOptions = []kgo.Opt{kgo.WithHooks(kotel.NewKotel(kotel.WithTracer(tracer)).Hooks()...)}
	f.produce([]*kgo.Record{{
		Topic: f.Prefix + "in", Key: []byte("a"), Value: []byte("x"),
		Headers: []kgo.RecordHeader{{Key: "traceparent", Value: []byte("00-" + id + "-00f067aa0ba902b7-01")}},
	}})
	app := f.start(func(b *topology.Builder) {
		moved := kstream.Repartition(kstream.From(b, f.topic("in")), "moved")
		kstream.To(kstream.MapConcurrent(moved, "call", 2, func(ctx context.Context, _, _ string) (string, error) {
			return trace.SpanContextFromContext(ctx).TraceID().String(), nil
		}), f.topic("calls"))
		f.countByValue(moved)
	})
	app.reaches("out", map[string]string{"x": "1"})
	app.stop()
	if got := f.table("calls")["a"]; got != id {
		t.Errorf("the slow call had trace %s, want %s", got, id)
	}
	for _, topic := range []string{"calls", "out"} {
		if got := lastHeader(f.read(topic)[0], "traceparent"); !strings.Contains(got, id) {
			t.Errorf("%s has traceparent %s, want one of trace %s", topic, got, id)
		}
	}
}

// zipkin adds the headers that a tracer with Zipkin's propagator does.
type zipkin struct{}

func (zipkin) OnProduceRecordBuffered(r *kgo.Record) {
	for _, name := range []string{"x-b3-traceid", "x-b3-spanid", "x-b3-parentspanid"} {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: name, Value: []byte(rand.Text())})
	}
}

func TestKafkaATracingHookCannotMakeAnInternalRecordTooLarge(t *testing.T) {
	f := setup(t, 1)
	f.config.ClientOptions = []kgo.Opt{kgo.WithHooks(zipkin{})}
	f.config.TopicConfig = map[string]string{"max.message.bytes": "4096"}
	text := make([]byte, 20_000)
	rand.Read(text)
	f.send("in", "a="+string(text))
	app := f.start(func(b *topology.Builder) {
		rows := kstream.ToTable(kstream.Repartition(kstream.From(b, f.topic("in")), "moved"), "rows")
		writeText(f, ktable.MapValues(rows, func(_, v string) (int, error) { return len(v), nil }), "out")
	})
	app.reaches("out", map[string]string{"a": "20000"})
	app.stop()
}
