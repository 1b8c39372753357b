package streams_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
	"github.com/weirstreams/weir/topology/processor"
)

func (f *fixture) joiningRows(b *topology.Builder) { f.joinRows(b) }

func (f *fixture) joinRows(b *topology.Builder) (events topology.Stream[string, string]) {
	events, rows := kstream.From(b, f.topic("in")), ktable.From(b, f.topic("rows"))
	kstream.To(kstream.LeftJoinTable(events, rows, "lookups", func(_, v, row string, _ bool) (string, error) { return v + "+" + row, nil }), f.topic("out"))
	return events
}

func TestKafkaAJoinWaitsForEarlierRowsHoweverLongTheirFetchTakes(t *testing.T) {
	t.Run("the leader says that there are more", func(t *testing.T) { joinAcrossAStall(t, nil) })
	t.Run("the leader cannot be asked", func(t *testing.T) { joinAcrossAStall(t, errors.New("cut off")) })
}

// joinAcrossAStall holds up the fetch of a table's rows, and fails later fetches of them with an error, if given.
func joinAcrossAStall(t *testing.T, failure error) {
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
	stall := func(request []byte) error {
		if bytes.Contains(request, rowsID[:]) && eventFetched.Load() {
			if later.Add(1) == 1 {
				<-stalled.Done()
			} else if stalled.Err() == nil {
				return failure
			}
		} else if bytes.Contains(request, inID[:]) {
			eventFetched.Store(true)
		}
		return nil
	}
	f.config.ClientOptions = []kgo.Opt{beforeEach(kmsg.Fetch, stall)}

	app := f.start(f.joiningRows)
	app.logs("msg=ready")
	app.until("the task has asked twice, or gone on", func() bool { return later.Load() > 2 || len(f.table("out")) > 0 })
	release()
	app.reaches("out", map[string]string{"k": "v+row"})
}

// clients lets a test hold back one topic's records, as a slow leader would.
type clients struct {
	mu  sync.Mutex
	all []*kgo.Client
}

func (c *clients) OnNewClient(client *kgo.Client) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.all = append(c.all, client)
}

func (c *clients) pause(topic string) (resume func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	paused := slices.Clone(c.all)
	for _, client := range paused {
		client.PauseFetchTopics(topic)
	}
	return func() {
		for _, client := range paused {
			client.ResumeFetchTopics(topic)
		}
	}
}

func (f *fixture) sendAt(topic, key, value string, second int64) {
	f.produce([]*kgo.Record{{Topic: f.Prefix + topic, Key: []byte(key), Value: []byte(value), Timestamp: time.Now().Add(time.Duration(second) * time.Second)}})
}

// waitsOrJoins returns once the app has timed out, or has gone on without a row.
func (r *run) waitsOrJoins() {
	r.until("the task says that it waits, or goes on", func() bool {
		return strings.Contains(r.f.log.String(), `for="an input"`) || r.f.table("out")["k"] != ""
	})
}

func TestKafkaAJoinWaitsForRowsOfAnInputThatHadCaughtUp(t *testing.T) {
	f := setup(t, 1)
	rows, hook := f.CreateTopic(t, "rows", 1), &clients{}
	f.config.ClientOptions = []kgo.Opt{kgo.WithHooks(hook)}
	app := f.start(f.joiningRows)
	app.logs("msg=ready")

	resume := hook.pause(rows)
	f.sendAt("rows", "k", "row", -2)
	app.until("the row counts as lag", func() bool {
		return slices.ContainsFunc(app.Status().Tasks[0].Inputs, func(in streams.InputStatus) bool { return in.Lag > 0 })
	})
	f.sendAt("in", "k", "v", -1)
	app.waitsOrJoins()
	resume()
	app.reaches("out", map[string]string{"k": "v+row"})
}

func TestKafkaAJoinWaitsForRowsThatCameDuringItsRestore(t *testing.T) {
	f := setup(t, 1)
	rows, hook, gate := f.CreateTopic(t, "rows", 1), &clients{}, newGate(t, 0)
	f.sendAt("rows", "old", "row", -4)
	f.sendAt("in", "old", "v", -3)
	first := f.start(f.joiningRows)
	first.reaches("out", map[string]string{"old": "v+row"})
	first.stop()

	f.config.StateDir = t.TempDir()
	f.config.ClientOptions = []kgo.Opt{kgo.WithHooks(hook), f.blindTo("app-"+rows+"-changelog", gate)}
	app := f.start(f.joiningRows)
	app.until("the restore is held up", func() bool { return gate.passes.Load() < 0 })
	resume := hook.pause(rows)
	f.sendAt("rows", "k", "row", -2)
	f.sendAt("in", "k", "v", -1)
	gate.open()
	app.waitsOrJoins()
	resume()
	app.reaches("out", map[string]string{"old": "v+row", "k": "v+row"})
}

func TestKafkaAMergeDoesNotWaitForRecordsThatWereAborted(t *testing.T) {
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
		_, pending, err := kafka.Pending(t.Context(), f.Client, rows, 0, 0)
		f.check(err)
		return pending
	}
	// The open transaction hides the marker of the aborted one.
	aborted, open := writing("aborted"), writing("open")
	f.check(aborted.EndTransaction(t.Context(), kgo.TryAbort))
	f.send("in", "k=v")

	// Work on the wall clock wakes the task more often than its timeout.
	type scope = *processor.Context[string, string]
	app := f.start(func(b *topology.Builder) {
		merged := kstream.Merge(kstream.From(b, f.topic("in")), kstream.From(b, f.topic("rows")))
		kstream.To(merged, f.topic("out"))
		processor.Process(merged, "ticks", func(scope, topology.Record[string, string]) error { return nil },
			processor.Every(time.Second, processor.WallClock, func(scope, time.Time) error { return nil }))
	})
	app.logs("msg=ready")
	app.until("the other topic's record is taken", func() bool { return f.table("out")["k"] == "v" })
	if pending() {
		t.Error("an aborted row counts as pending")
	}
	f.check(open.EndTransaction(t.Context(), kgo.TryCommit))
	app.until("the committed row is pending", pending)
}

func TestKafkaAJoinDoesNotWaitForRowsThatWereAborted(t *testing.T) {
	f := setup(t, 1)
	end := f.transaction(&kgo.Record{Topic: f.CreateTopic(t, "rows", 1), Key: []byte("k"), Value: []byte("aborted")})
	end(kgo.TryAbort)
	f.send("in", "k=v")
	f.start(f.joiningRows).reaches("out", map[string]string{"k": "v+"})
}
