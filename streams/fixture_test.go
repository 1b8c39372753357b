package streams_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/internal/testing/leakcheck"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

// A fixture is one app's cluster and settings. Topics are named without the prefix.
type fixture struct {
	*kafkatest.Cluster
	t      *testing.T
	config streams.Config
	log    *logBuffer
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// setup makes a cluster with a topic "in" of some partitions.
func setup(t *testing.T, partitions int) *fixture {
	t.Parallel()
	return setupOn(t, newCluster(t), partitions)
}

func setupOn(t *testing.T, cluster *kafkatest.Cluster, partitions int) *fixture {
	f := &fixture{Cluster: cluster, t: t, log: &logBuffer{}}
	f.config = streams.Config{
		AppID: f.Prefix + "app", Brokers: f.Brokers, StateDir: t.TempDir(), StartTimeout: time.Minute,
		Logger: slog.New(slog.NewTextHandler(f.log, nil)),
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(f.log)
		}
	})
	f.CreateTopic(t, "in", partitions)
	return f
}

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) topic(name string) topology.Topic[string, string] {
	return topology.NewTopic(f.Prefix+name, serde.String(), serde.String())
}

// counting counts the records of "in" by value, into "out". Unlike a collection,
// a count shows a record that was applied twice.
func (f *fixture) counting(b *topology.Builder) { f.countByValue(kstream.From(b, f.topic("in"))) }

func (f *fixture) countByValue(s topology.Stream[string, string]) {
	byValue := kstream.GroupBy(s, "by-value", serde.String(), func(_, v string) (string, bool) { return v, true })
	writeText(f, kstream.Count(byValue, "counts"), "out")
}

func writeText[V any](f *fixture, t topology.Table[string, V], topic string) {
	ktable.To(ktable.MapValues(t, func(_ string, v V) (string, error) { return fmt.Sprint(v), nil }), f.topic(topic))
}

// send writes records given as "key=value", or "key" for a tombstone. Each
// partition gets one batch, which the app finds all at once.
func (f *fixture) send(topic string, records ...string) {
	f.t.Helper()
	var batch []*kgo.Record
	for _, text := range records {
		r := &kgo.Record{Topic: f.Prefix + topic}
		key, value, ok := strings.Cut(text, "=")
		r.Key = []byte(key)
		if ok {
			r.Value = []byte(value)
		}
		batch = append(batch, r)
	}
	f.produce(batch, kgo.RecordPartitioner(kgo.StickyKeyPartitioner(nil)))
}

func (f *fixture) produce(batch []*kgo.Record, opts ...kgo.Opt) {
	f.t.Helper()
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(f.Brokers...), kgo.ManualFlushing(), kgo.MaxBufferedRecords(1<<30))...)
	f.check(err)
	defer client.Close()
	promise := kgo.AbortingFirstErrPromise(client)
	for _, r := range batch {
		client.Produce(f.t.Context(), r, promise.Promise())
	}
	f.check(client.Flush(f.t.Context()))
	f.check(promise.Err())
}

// A run is one instance of the app.
type run struct {
	*streams.App
	f      *fixture
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

func (f *fixture) app(define func(*topology.Builder)) *streams.App {
	f.t.Helper()
	b := topology.New()
	define(b)
	built, err := b.Build()
	f.check(err)
	app, err := streams.New(built, f.config)
	f.check(err)
	return app
}

func (f *fixture) start(define func(*topology.Builder)) *run {
	f.t.Helper()
	app := f.app(define)
	ctx, cancel := context.WithCancel(f.t.Context())
	r := &run{App: app, f: f, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(r.done)
		r.err = app.Run(ctx)
	}()
	f.t.Cleanup(func() { <-r.done })
	return r
}

func (r *run) ended() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

func (r *run) stop() {
	r.f.t.Helper()
	r.cancel()
	<-r.done
	r.f.check(r.err)
}

// fails waits for the instance to stop by itself, with an error that says these things.
func (r *run) fails(words ...string) error {
	r.f.t.Helper()
	kafkatest.Eventually(r.f.t, "the app stops", r.ended)
	wantError(r.f.t, r.err, words...)
	return r.err
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("got error %v, want one that says %q", err, word)
		}
	}
}

func (r *run) until(what string, cond func() bool) {
	r.f.t.Helper()
	kafkatest.Eventually(r.f.t, what, func() bool {
		if r.ended() {
			r.f.t.Fatalf("the app stopped before %s: %v", what, r.err)
		}
		return cond()
	})
}

func (r *run) logs(words string) {
	r.f.t.Helper()
	r.until("the log says "+words, func() bool { return strings.Contains(r.f.log.String(), words) })
}

// reaches waits until a topic, read as a table, is want and the app has drained.
func (r *run) reaches(topic string, want map[string]string) {
	r.f.t.Helper()
	var got map[string]string
	reached := false
	defer func() {
		if !reached {
			r.f.t.Logf("%s holds %v, want %v", topic, got, want)
		}
	}()
	r.until("the output is right", func() bool {
		if !r.f.drained() {
			return false
		}
		got = r.f.table(topic)
		return maps.Equal(got, want)
	})
	reached = true
}

// drained reports whether the app has offsets at the end of "in", of its
// repartition topics, and of any other topic that it has offsets for.
func (f *fixture) drained() bool {
	ctx := f.t.Context()
	group := plan.GenerationID(f.config.AppID, f.config.Generation)
	offsets, err := f.Admin.FetchOffsets(ctx, group)
	if err != nil || len(offsets) == 0 {
		return false
	}
	all, err := f.Admin.ListTopics(ctx)
	f.check(err)
	inputs := slices.DeleteFunc(all.Names(), func(topic string) bool {
		repartition := strings.HasPrefix(topic, group+"-") && strings.HasSuffix(topic, "-repartition")
		return topic != f.Prefix+"in" && !repartition && offsets[topic] == nil
	})
	ends, err := f.Admin.ListEndOffsets(ctx, inputs...)
	drained := err == nil
	ends.Each(func(end kadm.ListedOffset) {
		at, ok := offsets.Lookup(end.Topic, end.Partition)
		drained = drained && ok && at.At == end.Offset
	})
	return drained
}

// read returns a topic's committed records, each partition's in order.
func (f *fixture) read(topic string) (records []*kgo.Record) {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), time.Minute)
	defer cancel()
	ends, err := f.Admin.ListEndOffsets(ctx, f.Prefix+topic)
	f.check(err)
	left := map[int32]int64{}
	ends.Each(func(end kadm.ListedOffset) {
		if end.Offset > 0 {
			left[end.Partition] = end.Offset
		}
	})
	client, err := kgo.NewClient(kgo.SeedBrokers(f.Brokers...), kgo.ConsumeTopics(f.Prefix+topic), kgo.FetchMaxWait(50*time.Millisecond),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.DisableClientMetrics())
	f.check(err)
	defer client.Close()
	for len(left) > 0 {
		fetches := client.PollFetches(ctx)
		f.check(fetches.Err())
		for _, r := range fetches.Records() {
			if !r.Attrs.IsControl() {
				records = append(records, r)
			}
			if r.Offset+1 >= left[r.Partition] {
				delete(left, r.Partition)
			}
		}
	}
	return records
}

func (f *fixture) table(topic string) map[string]string {
	f.t.Helper()
	table := map[string]string{}
	for _, r := range f.read(topic) {
		table[string(r.Key)] = string(r.Value)
		if r.Value == nil {
			delete(table, string(r.Key))
		}
	}
	return table
}

// history returns a topic's records in the form that send takes.
func (f *fixture) history(topic string) string {
	f.t.Helper()
	var texts []string
	for _, r := range f.read(topic) {
		texts = append(texts, string(r.Key))
		if r.Value != nil {
			texts[len(texts)-1] += "=" + string(r.Value)
		}
	}
	return strings.Join(texts, " ")
}

// moveOffset does what an operator does with kafka-consumer-groups.sh.
func (f *fixture) moveOffset(topic string, to int64) {
	f.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(f.Prefix+topic, 0, to, -1)
	f.AwaitEmptyGroup(f.t, f.config.AppID)
	f.check(f.Admin.CommitAllOffsets(f.t.Context(), f.config.AppID, offsets))
}

func (f *fixture) empty(topic string) bool {
	starts, startErr := f.Admin.ListStartOffsets(f.t.Context(), f.Prefix+topic)
	ends, endErr := f.Admin.ListEndOffsets(f.t.Context(), f.Prefix+topic)
	empty := startErr == nil && endErr == nil
	ends.Each(func(end kadm.ListedOffset) { empty = empty && starts[end.Topic][end.Partition].Offset == end.Offset })
	return empty
}

func (f *fixture) exists(topic string) bool {
	details, err := f.Admin.ListTopics(f.t.Context(), f.Prefix+topic)
	f.check(err)
	return details.Has(f.Prefix + topic)
}

// set returns once the broker has heard of the change. It waits for a harmless mark
// that goes with it, since an app may undo the setting itself at once.
func (f *fixture) set(topic, name, value string) {
	f.t.Helper()
	const marked = "max.compaction.lag.ms" // which hosted clusters allow, and which at this size changes nothing
	mark := fmt.Sprint(time.Now().UnixNano())
	responses, err := f.Admin.AlterTopicConfigs(f.t.Context(), []kadm.AlterConfig{{Name: name, Value: &value}, {Name: marked, Value: &mark}}, f.Prefix+topic)
	f.check(err)
	f.check(responses[0].Err)
	kafkatest.Eventually(f.t, "the broker has the setting", func() bool { return f.setting(topic, marked) == mark })
}

func (f *fixture) setting(topic, name string) string {
	f.t.Helper()
	described, err := f.Admin.DescribeTopicConfigs(f.t.Context(), f.Prefix+topic)
	f.check(err)
	for _, c := range described[0].Configs {
		if c.Key == name {
			return c.MaybeValue()
		}
	}
	return ""
}
