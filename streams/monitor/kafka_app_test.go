//go:build integration

package monitor

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
)

// A watched app is one on real Kafka, seen only through its handler.
type watched struct {
	http.Handler
	t    *testing.T
	app  *streams.App
	stop func()
}

// watch does not start the app. Each has a state directory of its own.
func watch(t *testing.T, cluster *kafkatest.Cluster, b *topology.Builder, config streams.Config) *watched {
	t.Helper()
	config.AppID, config.Brokers, config.StateDir = cluster.Prefix+"app", cluster.Brokers, t.TempDir()
	config.Logger = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError}))
	hook, traffic := ClientMetrics(config.AppID)
	config.ClientOptions = append(config.ClientOptions, hook)
	app := must(streams.New(must(b.Build()), config))
	return &watched{Handler: must(Handler(app, traffic)), t: t, app: app}
}

func (w *watched) start() *watched {
	w.stop = kafkatest.Run(w.t, w.app.Run)
	return w
}

// await returns the first scrape in which a metric has the value.
func (w *watched) await(want float64, name string, labels ...string) (metrics scraped) {
	w.t.Helper()
	kafkatest.Eventually(w.t, fmt.Sprint(name, labels, " is ", want), func() bool {
		metrics = scrape(w.t, w)
		return metrics[name] != nil && metrics.sum(name, labels...) == want
	})
	return metrics
}

func (w *watched) wantProbe(route string, code int, reason string) {
	w.t.Helper()
	response := get(w, route)
	if response.Code != code {
		w.t.Errorf("%s gave %d %s, want %d", route, response.Code, response.Body, code)
	}
	wantText(w.t, route, response.Body.String(), reason)
}

// produce writes n records, with the keys and values that record gives.
func produce(t *testing.T, cluster *kafkatest.Cluster, topic string, n int, record func(i int) *kgo.Record) {
	t.Helper()
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = record(i)
		records[i].Topic = topic
	}
	if err := cluster.Client.ProduceSync(t.Context(), records...).FirstErr(); err != nil {
		t.Fatal(err)
	}
}

// committed returns all that a topic has, once its transactions have ended.
func committed(t *testing.T, cluster *kafkatest.Cluster, topic string) (records []*kgo.Record) {
	t.Helper()
	ends := must(cluster.Admin.ListEndOffsets(t.Context(), topic))[topic]
	for partition, end := range ends {
		if end.Offset == 0 {
			delete(ends, partition)
		}
	}
	client := must(kgo.NewClient(kgo.SeedBrokers(cluster.Brokers...), kgo.ConsumeTopics(topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(100*time.Millisecond)))
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	for len(ends) > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			t.Fatal(err)
		}
		for _, r := range fetches.Records() {
			if !r.Attrs.IsControl() {
				records = append(records, r)
			}
			if r.Offset+1 >= ends[r.Partition].Offset {
				delete(ends, r.Partition)
			}
		}
	}
	return records
}

// A gate holds up its callers until it is opened.
type gate struct {
	opened chan struct{}
	open   func()
}

// newGate's gate also opens when the test ends, so that the app can stop.
func newGate(t *testing.T) *gate {
	g := &gate{opened: make(chan struct{})}
	g.open = sync.OnceFunc(func() { close(g.opened) })
	context.AfterFunc(t.Context(), g.open)
	return g
}
