//go:build integration

package monitor

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func numbered(i int) *kgo.Record { return kgo.KeyStringRecord(strconv.Itoa(i), strconv.Itoa(i%10)) }

// countValues counts the records of in by their values, through a repartition.
func countValues(in, out string) *topology.Builder {
	b := topology.New()
	byValue := kstream.GroupBy(kstream.From(b, textTopic(in)), "by-value", serde.String(), func(_, v string) (string, bool) { return v, true })
	ktable.To(kstream.Count(byValue, "counts"), topology.NewTopic(out, serde.String(), serde.Int64()))
	return b
}

func TestKafkaMetricsEqualWhatIsInTheTopics(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Real(t)
	in, out := cluster.CreateTopic(t, "in", 3), cluster.Prefix+"out"
	w := watch(t, cluster, countValues(in, out), streams.Config{}).start()
	w.await(1, "weir_ready")
	for round := 1; round <= 3; round++ {
		produce(t, cluster, in, 1000, numbered)
		w.await(float64(round*1000), "weir_records_read_total", "role=repartition")
	}
	running := w.await(0, "weir_lag_offsets")
	running.want(t, 3000, "weir_committed_offset", "topic="+in)
	running.want(t, 6, "weir_tasks", "role=active", "state=current")
	running.want(t, 1, "weir_instances")
	kafkatest.Eventually(t, "the store has a size", func() bool { return scrape(t, w).sum("weir_store_size_bytes", "store=counts") > 0 })

	w.stop() // so the figures stand still, and every client has been closed
	metrics := scrape(t, w)
	outputs, changelog := float64(len(committed(t, cluster, out))), cluster.Prefix+"app-counts-changelog"
	metrics.want(t, 3000, "weir_records_read_total", "topic="+in, "role=input")
	metrics.want(t, 3000, "weir_records_written_total", "role=repartition")
	metrics.want(t, outputs, "weir_records_written_total", "topic="+out)
	metrics.want(t, outputs, "weir_output_latency_seconds", "topic="+out)
	const claims = 1
	metrics.want(t, float64(len(committed(t, cluster, changelog))-claims), "weir_records_written_total", "topic="+changelog)
	metrics.want(t, 0, "promhttp_metric_handler_errors_total")
	for what, value := range map[string]float64{
		"outputs":        outputs,
		"commits":        metrics.sum("weir_commit_duration_seconds"),
		"store reads":    metrics.sum("weir_store_cache_hits_total") + metrics.sum("weir_store_cache_misses_total"),
		"connections":    metrics.sum("weir_kafka_connects_total"),
		"bytes fetched":  metrics.sum("weir_kafka_fetch_uncompressed_bytes_total", "topic="+in),
		"bytes produced": metrics.sum("weir_kafka_produce_compressed_bytes_total", "topic="+out),
	} {
		if value < 3 {
			t.Errorf("three rounds gave %v %s", value, what)
		}
	}
}

func TestKafkaLagRisesWhileAStepBlocksAndFallsAfter(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Real(t)
	in, step := cluster.CreateTopic(t, "in", 1), newGate(t)
	b := topology.New()
	kstream.To(kstream.Peek(kstream.From(b, textTopic(in)), func(_, _ string) { <-step.opened }), textTopic(cluster.Prefix+"out"))
	w := watch(t, cluster, b, streams.Config{}).start()
	w.await(1, "weir_ready")

	for _, lag := range []float64{500, 1000} {
		produce(t, cluster, in, 500, numbered)
		w.await(lag, "weir_lag_offsets", "topic="+in, "partition=0").want(t, 0, "weir_records_read_total")
	}
	step.open()
	w.await(0, "weir_lag_offsets").want(t, 1000, "weir_committed_offset")
	w.await(1000, "weir_records_written_total")
}

func TestKafkaDropsDeadLettersLatencyAndTheLargestOutputAreMeasured(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Real(t)
	in, out := cluster.CreateTopic(t, "in", 1), cluster.CreateTopic(t, "out", 1, "max.message.bytes=10000")
	b := topology.New()
	texts := kstream.MapValues(kstream.From(b, topology.NewTopic(in, serde.String(), serde.Int16())), func(_ string, size int16) (string, error) {
		if size < 0 {
			return "", errors.New("no text is that short")
		}
		return strings.Repeat("x", int(size)), nil
	})
	kstream.To(texts, textTopic(out))
	policy := streams.FailurePolicy{Undecodable: streams.Skip, UserError: streams.DeadLetter, Oversized: streams.DeadLetter}
	w := watch(t, cluster, b, streams.Config{OnFailure: policy}).start()

	size := func(n int16) []byte { return must(serde.Int16().Append(nil, n)) }
	values := [][]byte{size(10), {1}, {1}, {1}, size(-1), size(-1), size(20_000), size(9000), size(10)}
	produce(t, cluster, in, len(values), func(i int) *kgo.Record {
		return &kgo.Record{Key: []byte("k"), Value: values[i], Timestamp: time.Now().Add(-10 * time.Minute)}
	})
	w.await(float64(len(values)), "weir_records_read_total", "topic="+in)
	metrics := w.await(6, "weir_records_dropped_total")
	for reason, count := range map[string]float64{"undecodable, skipped": 3, "user error, dead-lettered": 2, "oversized, dead-lettered": 1} {
		metrics.want(t, count, "weir_records_dropped_total", "reason="+reason)
	}
	metrics.want(t, 3, "weir_dead_letters_total")
	if letters := committed(t, cluster, cluster.Prefix+"app-dead-letters"); len(letters) != 3 {
		t.Errorf("the topic has %d dead letters", len(letters))
	}
	metrics.want(t, 3, "weir_records_written_total", "topic="+out)
	metrics.want(t, 10_000, "weir_output_limit_bytes", "topic="+out)
	if ratio := metrics.sum("weir_output_largest_record_ratio", "topic="+out); ratio < 0.9 || ratio > 0.92 {
		t.Errorf("9,000 bytes are %v of 10,000", ratio)
	}
	labels := `weir_output_latency_seconds_bucket{app_id="` + cluster.Prefix + `app",topic="` + out + `",le=`
	wantText(t, "the latency of records 10 minutes old", get(w, "/metrics").Body.String(), labels+`"300"} 0`, labels+`"3600"} 3`)
}

func TestKafkaARepairOfATopicIsCounted(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Real(t)
	w := watch(t, cluster, countValues(cluster.CreateTopic(t, "in", 1), cluster.Prefix+"out"), streams.Config{}).start()
	w.await(1, "weir_ready").want(t, 0, "weir_topic_repairs_total")

	repartition := cluster.Prefix + "app-by-value-repartition"
	altered := must(cluster.Admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact")}}, repartition))
	if err := altered[0].Err; err != nil {
		t.Fatal(err)
	}
	w.await(1, "weir_topic_repairs_total", "topic="+repartition).want(t, 1, "weir_topic_repairs_total")
}

// A fetchGate is a hook that holds up the fetches of a topic after so many records.
type fetchGate struct {
	*gate
	topic string
	left  atomic.Int64
}

func (d *fetchGate) OnFetchBatchRead(_ kgo.BrokerMetadata, topic string, _ int32, batch kgo.FetchBatchMetrics) {
	if topic == d.topic && d.left.Add(-int64(batch.NumRecords)) < 0 {
		<-d.opened
	}
}

func TestKafkaProbesAndProgressFollowARestoreFromStartToStop(t *testing.T) {
	t.Parallel()
	const rounds, rows = 8, 100
	cluster := kafkatest.Real(t)
	in, changelog := cluster.CreateTopic(t, "in", 1), cluster.Prefix+"app-latest-changelog"
	keepLatest := func() *topology.Builder {
		b := topology.New()
		byKey := kstream.GroupByKey(kstream.From(b, textTopic(in)), "by-key")
		ktable.To(kstream.Reduce(byKey, "latest", func(_, _, v string) (string, error) { return v, nil }), textTopic(cluster.Prefix+"out"))
		return b
	}
	first := watch(t, cluster, keepLatest(), streams.Config{}).start()
	for round := 1; round <= rounds; round++ {
		// Each round's rows are more than the smallest Config.Memory fetches at once.
		produce(t, cluster, in, rows, func(int) *kgo.Record {
			value := make([]byte, 1000)
			rand.Read(value)
			return kgo.KeySliceRecord([]byte(rand.Text()), []byte(hex.EncodeToString(value)))
		})
		first.await(float64(round*rows), "weir_records_read_total", "topic="+in)
	}
	first.stop()
	committed(t, cluster, changelog) // waits for the last marker
	end := must(cluster.Admin.ListEndOffsets(t.Context(), changelog))[changelog][0].Offset

	halfway := &fetchGate{gate: newGate(t), topic: changelog}
	halfway.left.Store(rounds * rows / 2)
	w := watch(t, cluster, keepLatest(), streams.Config{Memory: 32 << 20, ClientOptions: []kgo.Opt{kgo.WithHooks(halfway)}})
	w.wantProbe("/healthz", http.StatusOK, "ok")
	w.wantProbe("/readyz", http.StatusServiceUnavailable, "Run")

	w.start()
	var metrics scraped
	kafkatest.Eventually(t, "a part of the store is restored", func() bool {
		metrics = scrape(t, w)
		return metrics.sum("weir_restore_done_offsets") >= rows
	})
	metrics.want(t, float64(end)-metrics.sum("weir_restore_done_offsets"), "weir_restore_remaining_offsets", "store=latest", "partition=0", "role=active")
	metrics.want(t, 1, "weir_tasks", "role=active", "state=restoring")
	metrics.want(t, 0, "weir_ready")
	w.wantProbe("/healthz", http.StatusOK, "ok")
	w.wantProbe("/readyz", http.StatusServiceUnavailable, `restoring store "latest"`)

	halfway.open()
	if left := w.await(1, "weir_ready")["weir_restore_remaining_offsets"]; left != nil {
		t.Errorf("a ready app has %v", left)
	}
	w.wantProbe("/readyz", http.StatusOK, "ok")

	w.stop()
	w.wantProbe("/healthz", http.StatusServiceUnavailable, "stopped")
	w.wantProbe("/readyz", http.StatusServiceUnavailable, "stopped")
}
