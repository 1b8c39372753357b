package monitor

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// busyStatus has something for every metric, and no two figures alike.
func busyStatus() streams.Status {
	orders := func(partition int32) streams.TaskName { return streams.TaskName{Sub: "orders", Partition: partition} }
	return streams.Status{
		AppID: "shop", Instance: "shop-0", Time: time.Unix(1_700_000_000, 0).UTC(), Generation: 14,
		Change: &streams.ChangeStatus{
			Stage: 15, Stages: 16, Waiting: "generation 13 to stop", Building: true,
			Work: []streams.WorkStatus{{What: "reading orders again", Done: 600, Total: 800}, {What: "scanning counts", Done: 77}},
		},
		Steps: []streams.StepStatus{
			{Op: "Stream", Name: "orders", Sub: "orders", Reads: "orders"},
			{Op: "Count", Name: "counts", Sub: "orders", From: []int{0}, Store: "counts"},
			{Op: "To", Name: "totals", Sub: "orders", From: []int{1}, Writes: "totals"},
		},
		Tasks: []streams.TaskStatus{
			{
				TaskName: orders(0), Active: true, Current: true, Inputs: []streams.InputStatus{{Topic: "orders", Committed: 70, Lag: 5}},
				Watermarks: []streams.WatermarkStatus{{Step: "counts", Time: time.UnixMilli(1_699_913_600_250).UTC(), Topic: "orders", Partition: 4}},
			},
			{
				TaskName: orders(1), Active: true, Current: true, Inputs: []streams.InputStatus{{Topic: "orders", Committed: 31, Lag: 12}}, Pending: 23, HeldBack: 13,
				Watermarks: []streams.WatermarkStatus{{Step: "counts", Topic: "orders", Partition: 3}},
			},
			{TaskName: orders(2), Restores: []streams.RestoreStatus{{Store: "counts", Done: 250, Total: 1000}}},
		},
		Instances: []streams.InstanceStatus{
			{ID: "shop-0", Active: []streams.TaskName{orders(0), orders(1)}, Standby: []streams.TaskName{orders(2)}},
			{ID: "shop-1", Address: "http://shop-1:8080", Active: []streams.TaskName{orders(2)}},
		},
		Topics: []streams.TopicStatus{
			{Name: "orders", Role: "input", Read: 101},
			{Name: "shop-counts-changelog", Role: "changelog", Written: 44, Repairs: 6},
			{
				Name: "totals", Role: "output", Written: 40, Largest: 900, Limit: 1200,
				Latency: streams.Histogram{Count: 40, Seconds: 8.5, Buckets: []streams.Bucket{{Seconds: 0.1, Count: 30}, {Seconds: 1, Count: 39}}},
			},
		},
		Stores:      []streams.StoreStatus{{Name: "counts", Bytes: 2048, Hits: 90, Misses: 11}},
		Drops:       []streams.DropStatus{{Step: `Count "counts"`, Reason: "no key", Count: 7}},
		DeadLetters: 4, Aborts: 3, DiskBytes: 4096,
		CommitTime: streams.Histogram{Count: 9, Seconds: 0.75, Buckets: []streams.Bucket{{Seconds: 0.1, Count: 8}}},
	}
}

func handlerOf(s streams.Status, extra ...prometheus.Collector) http.Handler {
	return must(newHandler(func() streams.Status { return s }, extra...))
}

// idleApp is one that never runs.
func idleApp(id string) *streams.App {
	b := topology.New()
	kstream.To(kstream.From(b, textTopic("in")), textTopic("out"))
	return must(streams.New(must(b.Build()), streams.Config{AppID: id, Brokers: []string{"127.0.0.1:1"}, Logger: slog.New(slog.DiscardHandler)}))
}

func textTopic(name string) topology.Topic[string, string] {
	return topology.NewTopic(name, serde.String(), serde.String())
}

func get(h http.Handler, target string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	h.ServeHTTP(response, httptest.NewRequest(http.MethodGet, target, nil))
	return response
}

// A scraped holds what /metrics gave: the samples of each metric, by its name.
type scraped map[string][]sample

// A sample of a histogram has its count.
type sample struct {
	labels    map[string]string
	value     float64
	histogram bool
}

func scrape(t *testing.T, h http.Handler) scraped {
	t.Helper()
	response := get(h, "/metrics")
	if response.Code != http.StatusOK {
		t.Fatalf("/metrics gave %d: %s", response.Code, response.Body)
	}
	text := response.Body.String()
	if _, err := promlint.New(response.Body).Lint(); err != nil {
		t.Fatalf("Prometheus cannot parse the metrics: %v", err)
	}
	metrics := scraped{}
	for _, line := range sampleLine.FindAllStringSubmatch(text, -1) {
		name, s := line[1], sample{labels: map[string]string{}, value: must(strconv.ParseFloat(line[3], 64))}
		for _, label := range labelPair.FindAllStringSubmatch(line[2], -1) {
			s.labels[label[1]] = must(strconv.Unquote(label[2]))
		}
		if stem := name[:max(strings.LastIndex(name, "_"), 0)]; strings.Contains(text, "# TYPE "+stem+" histogram\n") {
			if name != stem+"_count" {
				continue
			}
			name, s.histogram = stem, true
		}
		metrics[name] = append(metrics[name], s)
	}
	return metrics
}

var (
	sampleLine = regexp.MustCompile(`(?m)^(\w+)(\{.*\})? (\S+)$`)
	labelPair  = regexp.MustCompile(`(\w+)=("(?:[^"\\]|\\.)*")`)
)

// sum adds up the samples that have all the labels, written as "name=value".
func (s scraped) sum(name string, labels ...string) (total float64) {
	for _, m := range s[name] {
		lacks := func(label string) bool {
			key, want, _ := strings.Cut(label, "=")
			got, ok := m.labels[key]
			return !ok || got != want
		}
		if !slices.ContainsFunc(labels, lacks) {
			total += m.value
		}
	}
	return total
}

func (s scraped) want(t *testing.T, want float64, name string, labels ...string) {
	t.Helper()
	if got := s.sum(name, labels...); got != want || s[name] == nil {
		t.Errorf("%s%v is %v (served: %v), want %v", name, labels, got, s[name] != nil, want)
	}
}

func wantText(t *testing.T, what, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%s lacks %q:\n%s", what, part, got)
		}
	}
}
