package monitor

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/weirstreams/weir/streams"
)

func TestProbesAndGaugesGiveTheAppsStateAndItsReason(t *testing.T) {
	for _, c := range []struct {
		status          streams.Status
		healthz, readyz string
	}{
		{streams.Status{}, "ok", "ok"},
		{streams.Status{NotReady: "restoring <b>"}, "ok", "restoring <b>"},
		{streams.Status{Unhealthy: "stopped"}, "stopped", "stopped"},
	} {
		handler := handlerOf(c.status)
		for _, probe := range []struct{ route, gauge, body string }{{"/healthz", "weir_healthy", c.healthz}, {"/readyz", "weir_ready", c.readyz}} {
			code, gauge := http.StatusServiceUnavailable, 0.0
			if probe.body == "ok" {
				code, gauge = http.StatusOK, 1
			}
			got := get(handler, probe.route)
			if got.Code != code || got.Body.String() != probe.body+"\n" {
				t.Errorf("%s gave %d %q, want %d %q", probe.route, got.Code, got.Body, code, probe.body)
			}
			wantText(t, "the type of "+probe.route, got.Header().Get("Content-Type"), "text/plain")
			scrape(t, handler).want(t, gauge, probe.gauge)
		}
	}
}

func TestStatusComesBackFromItsJSON(t *testing.T) {
	response := get(handlerOf(busyStatus()), "/status")
	var got streams.Status
	if err := json.Unmarshal(response.Body.Bytes(), &got); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(got, busyStatus()) {
		t.Errorf("got %+v, want %+v", got, busyStatus())
	}
	wantText(t, "its type", response.Header().Get("Content-Type"), "application/json")
}

func TestMetricsCoverTheRuntimeAndTheProcess(t *testing.T) {
	metrics := scrape(t, must(Handler(idleApp("shop"))))
	metrics.want(t, 1, "weir_healthy", "app_id=shop")
	metrics.want(t, 1, "go_info")
	if runtime.GOOS == "linux" && metrics.sum("process_resident_memory_bytes") == 0 {
		t.Error("the process has no memory")
	}
}

func TestAFaultyCollectorIsCountedAndHidesNothingElse(t *testing.T) {
	desc := prometheus.NewDesc("faulty", "", nil, nil)
	handler := handlerOf(busyStatus(), prometheus.CollectorFunc(func(to chan<- prometheus.Metric) {
		to <- prometheus.NewInvalidMetric(desc, io.EOF)
	}))
	scrape(t, handler).want(t, 1, "weir_ready")
	scrape(t, handler).want(t, 1, "promhttp_metric_handler_errors_total")
}

func TestHandlerRefusesWhatItCannotServe(t *testing.T) {
	if _, err := Handler(nil); !errors.Is(err, errNoApp) {
		t.Errorf("for no app, got %v", err)
	}
	app := idleApp("shop")
	for _, c := range []struct {
		extra prometheus.Collector
		want  string
	}{
		{nil, "is nil"},
		{Collector(app), "built in"},
		{collectors.NewGoCollector(), "built in"},
	} {
		if _, err := Handler(app, c.extra); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("for %T, got %v, want %q", c.extra, err, c.want)
		}
	}
}

// No promised body is ever sent, so an answer shows that the server did not wait for it.
func TestBadRequestsAreRefusedAtOnce(t *testing.T) {
	server := httptest.NewUnstartedServer(handlerOf(busyStatus()))
	server.Config.MaxHeaderBytes = 16 << 10
	server.Start()
	defer server.Close()
	request := func(line string, headers ...string) string {
		return strings.Join(append([]string{line + " HTTP/1.1", "Host: localhost"}, headers...), "\r\n") + "\r\n\r\n"
	}
	for name, c := range map[string]struct {
		request string
		want    int
	}{
		"unknown route":   {request("GET /nothing"), http.StatusNotFound},
		"path upwards":    {request("GET /page/../../handler.go"), http.StatusNotFound},
		"directory":       {request("GET /page/"), http.StatusNotFound},
		"post":            {request("POST /status", "Content-Length: 100"), http.StatusMethodNotAllowed},
		"small body":      {request("GET /status", "Content-Length: 100"), http.StatusRequestEntityTooLarge},
		"huge body":       {request("GET /metrics", "Content-Length: 10000000000"), http.StatusRequestEntityTooLarge},
		"endless body":    {request("GET /", "Transfer-Encoding: chunked"), http.StatusRequestEntityTooLarge},
		"long URL":        {request("GET /status?" + strings.Repeat("x", 4000)), http.StatusRequestURITooLong},
		"huge header":     {request("GET /status", "Cookie: "+strings.Repeat("x", 32<<10)), http.StatusRequestHeaderFieldsTooLarge},
		"bad escape":      {request("GET /%zz"), http.StatusBadRequest},
		"negative length": {request("GET /status", "Content-Length: -1"), http.StatusBadRequest},
		"not HTTP":        {"\x00\x01\x02\r\n\r\n", http.StatusBadRequest},
	} {
		t.Run(name, func(t *testing.T) {
			conn := must(net.Dial("tcp", server.Listener.Addr().String()))
			defer conn.Close()
			if err := conn.SetDeadline(time.Now().Add(30 * time.Second)); err != nil {
				t.Fatal(err)
			}
			must(io.WriteString(conn, c.request))
			response, err := http.ReadResponse(bufio.NewReader(conn), nil)
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			if response.StatusCode != c.want {
				t.Errorf("got %s, want %d", response.Status, c.want)
			}
		})
	}
}
