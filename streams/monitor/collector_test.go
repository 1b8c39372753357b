package monitor

import (
	"errors"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/weirstreams/weir/streams"
)

func TestEveryFigureOfAStatusIsServedUnderItsLastingName(t *testing.T) {
	const want = `weir_caught_up{app_id="shop"} 0
weir_change_stage{app_id="shop"} 15
weir_change_stages{app_id="shop"} 16
weir_change_waiting{app_id="shop"} 1
weir_change_work_done{app_id="shop",work="reading orders again"} 600
weir_change_work_done{app_id="shop",work="scanning counts"} 77
weir_change_work_remaining{app_id="shop",work="reading orders again"} 200
weir_commit_aborts_total{app_id="shop"} 3
weir_commit_duration_seconds_bucket{app_id="shop",le="0.1"} 8
weir_commit_duration_seconds_bucket{app_id="shop",le="+Inf"} 9
weir_commit_duration_seconds_sum{app_id="shop"} 0.75
weir_commit_duration_seconds_count{app_id="shop"} 9
weir_committed_offset{app_id="shop",partition="0",topic="orders"} 70
weir_committed_offset{app_id="shop",partition="1",topic="orders"} 31
weir_dead_letters_total{app_id="shop"} 4
weir_generation{app_id="shop"} 14
weir_generation_building{app_id="shop"} 1
weir_healthy{app_id="shop"} 1
weir_held_back_keys{app_id="shop",partition="0",sub_topology="orders"} 0
weir_held_back_keys{app_id="shop",partition="1",sub_topology="orders"} 13
weir_instance_info{app_id="shop",instance_id="shop-0"} 1
weir_instances{app_id="shop"} 2
weir_lag_offsets{app_id="shop",partition="0",topic="orders"} 5
weir_lag_offsets{app_id="shop",partition="1",topic="orders"} 12
weir_output_largest_record_bytes{app_id="shop",topic="totals"} 900
weir_output_largest_record_ratio{app_id="shop",topic="totals"} 0.75
weir_output_latency_seconds_bucket{app_id="shop",topic="totals",le="0.1"} 30
weir_output_latency_seconds_bucket{app_id="shop",topic="totals",le="1"} 39
weir_output_latency_seconds_bucket{app_id="shop",topic="totals",le="+Inf"} 40
weir_output_latency_seconds_sum{app_id="shop",topic="totals"} 8.5
weir_output_latency_seconds_count{app_id="shop",topic="totals"} 40
weir_output_limit_bytes{app_id="shop",topic="totals"} 1200
weir_pending_keys{app_id="shop",partition="0",sub_topology="orders"} 0
weir_pending_keys{app_id="shop",partition="1",sub_topology="orders"} 23
weir_ready{app_id="shop"} 1
weir_records_dropped_total{app_id="shop",reason="no key",step="Count \"counts\""} 7
weir_records_read_total{app_id="shop",role="input",topic="orders"} 101
weir_records_read_total{app_id="shop",role="output",topic="totals"} 0
weir_records_written_total{app_id="shop",role="changelog",topic="shop-counts-changelog"} 44
weir_records_written_total{app_id="shop",role="output",topic="totals"} 40
weir_restore_done_offsets{app_id="shop",partition="2",role="standby",store="counts"} 250
weir_restore_remaining_offsets{app_id="shop",partition="2",role="standby",store="counts"} 750
weir_state_disk_bytes{app_id="shop"} 4096
weir_store_cache_hits_total{app_id="shop",store="counts"} 90
weir_store_cache_misses_total{app_id="shop",store="counts"} 11
weir_store_size_bytes{app_id="shop",store="counts"} 2048
weir_tasks{app_id="shop",role="active",state="current"} 2
weir_tasks{app_id="shop",role="active",state="restoring"} 0
weir_tasks{app_id="shop",role="standby",state="current"} 0
weir_tasks{app_id="shop",role="standby",state="restoring"} 1
weir_topic_repairs_total{app_id="shop",topic="shop-counts-changelog"} 6
weir_watermark_input_info{app_id="shop",input_partition="3",input_topic="orders",partition="1",step="counts"} 1
weir_watermark_input_info{app_id="shop",input_partition="4",input_topic="orders",partition="0",step="counts"} 1
weir_watermark_timestamp_seconds{app_id="shop",partition="0",step="counts"} 1.69991360025e+09
weir_watermark_timestamp_seconds{app_id="shop",partition="1",step="counts"} 0
`
	var got strings.Builder
	for line := range strings.Lines(get(handlerOf(busyStatus()), "/metrics").Body.String()) {
		if strings.HasPrefix(line, "weir_") {
			got.WriteString(line)
		}
	}
	if got.String() != want {
		t.Errorf("got:\n%s\nwant:\n%s", &got, want)
	}
}

func TestMetricsKeepToPrometheusConventions(t *testing.T) {
	problems := must(promlint.New(get(handlerOf(busyStatus(), busyClients(t)), "/metrics").Body).Lint())
	for _, p := range problems {
		t.Errorf("%s: %s", p.Metric, p.Text)
	}
}

func TestNamesThatAreNotUTF8StayApartAndBreakNothing(t *testing.T) {
	s := busyStatus()
	s.AppID, s.Instance = "shop\xff", "\xc3("
	s.Drops = []streams.DropStatus{{Step: "a\xfe", Reason: "no key", Count: 1}, {Step: "a\xff", Reason: "no key", Count: 2}, {Step: "é\n\"", Count: 4}}
	metrics := scrape(t, handlerOf(s))
	metrics.want(t, 1, "weir_records_dropped_total", `step="a\xfe"`)
	metrics.want(t, 2, "weir_records_dropped_total", `step="a\xff"`, `app_id="shop\xff"`)
	metrics.want(t, 4, "weir_records_dropped_total", "step=é\n\"")
	metrics.want(t, 1, "weir_instance_info")
	metrics.want(t, 0, "promhttp_metric_handler_errors_total")
}

func TestAnOutputWhoseLimitIsUnknownHasNoRatio(t *testing.T) {
	s := streams.Status{Topics: []streams.TopicStatus{{Name: "totals", Role: "output"}}}
	if family := scrape(t, handlerOf(s))["weir_output_largest_record_ratio"]; family != nil {
		t.Errorf("got %v", family)
	}
}

func TestAppsShareARegistryOfTheUsersOwn(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	for _, id := range []string{"one", "two"} {
		_, clients := ClientMetrics(id)
		registry.MustRegister(Collector(idleApp(id)), clients)
	}
	metrics := scrape(t, promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	metrics.want(t, 1, "weir_healthy", "app_id=one")
	metrics.want(t, 1, "weir_healthy", "app_id=two")
	metrics.want(t, 0, "weir_ready")
}

func TestTheCollectorOfNoAppIsRefusedByTheRegistry(t *testing.T) {
	if err := prometheus.NewRegistry().Register(Collector(nil)); !errors.Is(err, errNoApp) {
		t.Errorf("got %v", err)
	}
}
