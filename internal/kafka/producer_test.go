package kafka

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka/retry"
)

func TestFlushReportsARecordThatFailed(t *testing.T) {
	broker, client := oneRecord(t)
	p, err := NewProducer(t.Context(), client, "app/1", []kgo.Opt{kgo.SeedBrokers(broker.ListenAddrs()...), kgo.ProducerBatchMaxBytes(1024)})
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	if err := p.Begin(); err != nil {
		t.Fatal(err)
	}
	p.Produce(t.Context(), &kgo.Record{Topic: "t", Key: []byte("small")})
	p.Produce(t.Context(), &kgo.Record{Topic: "t", Key: []byte("large"), Value: make([]byte, 2048)})
	err = p.Flush(t.Context())
	if failed, ok := errors.AsType[*WriteError](err); !ok || string(failed.Key) != "large" || retry.Transient(err) {
		t.Errorf("got %v, want a permanent error about the large record", err)
	}
}
