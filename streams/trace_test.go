package streams_test

import (
	"crypto/rand"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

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
