package streams_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/streams/internal/replay"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func (f *fixture) joiningRows(b *topology.Builder) {
	events, rows := kstream.From(b, f.topic("in")), ktable.From(b, f.topic("rows"))
	kstream.To(kstream.LeftJoinTable(events, rows, "lookups", func(_, v, row string, _ bool) (string, error) { return v + "+" + row, nil }), f.topic("out"))
}

func TestKafkaAJoinWaitsForEarlierRowsHoweverLongTheirFetchTakes(t *testing.T) {
	f := setup(t, 1)
	rows := f.CreateTopic(t, "rows", 1)
	f.config.Memory = 64 << 20
	start := time.Now().Add(-time.Minute)
	var batch []*kgo.Record
	for i := range 1500 { // more than a fetch brings
		batch = append(batch, &kgo.Record{Topic: rows, Key: fmt.Append(nil, i), Value: make([]byte, 2000), Timestamp: start})
	}
	f.produce(append(batch,
		&kgo.Record{Topic: rows, Key: []byte("k"), Value: []byte("row"), Timestamp: start},
		&kgo.Record{Topic: f.Prefix + "in", Key: []byte("k"), Value: []byte("v"), Timestamp: start.Add(time.Second)},
	), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(64<<10))

	topics, err := f.Admin.ListTopics(t.Context(), rows, f.Prefix+"in")
	f.check(err)
	rowsID, inID := topics[rows].ID, topics[f.Prefix+"in"].ID
	stalled, release := context.WithCancel(t.Context())
	defer release()
	// Once the event is fetched, the next fetch of rows hangs. Those after it are the task's questions.
	var eventFetched atomic.Bool
	var later atomic.Int32
	stall := func(request []byte) {
		if bytes.Contains(request, rowsID[:]) && eventFetched.Load() {
			if later.Add(1) == 1 {
				<-stalled.Done()
			}
		} else if bytes.Contains(request, inID[:]) {
			eventFetched.Store(true)
		}
	}
	f.config.ClientOptions = []kgo.Opt{beforeEach(kmsg.Fetch, stall)}

	app := f.start(f.joiningRows)
	app.logs("msg=ready")
	app.until("the task has asked twice, or gone on", func() bool { return later.Load() > 2 || len(f.table("out")) > 0 })
	release()
	app.reaches("out", map[string]string{"k": "v+row"})
}

func TestKafkaAJoinDoesNotWaitForRowsThatWereAborted(t *testing.T) {
	f := setup(t, 1)
	rows := f.CreateTopic(t, "rows", 1)
	writing := func(id string) *kgo.Client {
		client, err := kgo.NewClient(kgo.SeedBrokers(f.Brokers...), kgo.TransactionalID(f.Prefix+id), kgo.TransactionTimeout(5*time.Minute))
		f.check(err)
		t.Cleanup(client.Close)
		f.check(errors.Join(client.BeginTransaction(), client.ProduceSync(t.Context(), &kgo.Record{Topic: rows, Key: []byte("k"), Value: []byte(id)}).FirstErr()))
		return client
	}
	pending := func() bool {
		pending, err := replay.Pending(t.Context(), f.Client, rows, 0, 0)
		f.check(err)
		return pending
	}
	// The open transaction hides the marker of the aborted one.
	aborted, open := writing("aborted"), writing("open")
	f.check(aborted.EndTransaction(t.Context(), kgo.TryAbort))
	f.send("in", "k=v")

	app := f.start(f.joiningRows)
	app.logs("msg=ready")
	app.until("the event is joined", func() bool { return f.table("out")["k"] == "v+" })
	if pending() {
		t.Error("an aborted row counts as pending")
	}
	f.check(open.EndTransaction(t.Context(), kgo.TryCommit))
	app.until("the committed row is pending", pending)
}
