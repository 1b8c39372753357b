package monitor

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weirstreams/weir/streams/connect"
)

type fixedConnector connect.Status

func (fixedConnector) Run(context.Context) error { return nil }
func (c fixedConnector) Status() connect.Status  { return connect.Status(c) }

func parkedSource() fixedConnector {
	return fixedConnector{AppID: "source", Kind: "postgres source", NotReady: `table "<b>lines" is parked`, WALBytes: 4096, Tables: []connect.TableStatus{
		{Table: "orders", Topic: "shop.orders", State: connect.Following, Rows: 12, DeadLetters: 2, Lag: 3 << 20, LagSeconds: 9},
		{Table: "<b>lines", Topic: "shop._b_lines", State: connect.Parked, Error: `it has no key; run ALTER TABLE "<b>lines" ADD PRIMARY KEY (...)`},
	}}
}

func TestAParkedTableShowsOnEveryRouteAndItsNameStaysText(t *testing.T) {
	h := must(ConnectorHandler(parkedSource()))
	page := get(h, "/").Body.String()
	wantText(t, "the page", page, "&lt;b&gt;lines", "it has no key", ">parked<", ">following<")
	if strings.Contains(page, "<b>") {
		t.Errorf("a name is markup in %s", page)
	}
	wantText(t, "the status", get(h, "/status").Body.String(), `"state":"parked","error":"it has no key`)
	wantText(t, "the metrics", get(h, "/metrics").Body.String(),
		`weir_connector_table_state{app_id="source",state="parked",table="<b>lines",topic="shop._b_lines"} 1`,
		`weir_connector_table_state{app_id="source",state="parked",table="orders",topic="shop.orders"} 0`,
		`weir_connector_rows_total{app_id="source",table="orders",topic="shop.orders"} 12`,
		`weir_connector_dead_letters_total{app_id="source",table="orders",topic="shop.orders"} 2`,
		`weir_connector_lag_bytes{app_id="source",table="orders",topic="shop.orders"} 3.145728e+06`,
		`weir_connector_lag_seconds{app_id="source",table="orders",topic="shop.orders"} 9`,
		`weir_connector_wal_bytes{app_id="source"} 4096`, `weir_ready{app_id="source"} 0`, `weir_healthy{app_id="source"} 1`)
	for route, want := range map[string]int{"/readyz": http.StatusServiceUnavailable, "/healthz": http.StatusOK, "/page/style.css": http.StatusOK} {
		if got := get(h, route).Code; got != want {
			t.Errorf("%s gives %d, want %d", route, got, want)
		}
	}
}

func TestASourcesLagIsInSecondsAndBytesAndASinksInOffsets(t *testing.T) {
	c := parkedSource()
	c.WALBytes = 3 << 19
	h := must(ConnectorHandler(c))
	wantText(t, "a source's page", get(h, "/").Body.String(), ">9 s, 3.0 MiB<", "keeps 1.5 MiB of log")
	source := get(h, "/metrics").Body.String()
	c.Kind, c.Tables[0].Lag = "postgres sink", 3
	h = must(ConnectorHandler(c))
	wantText(t, "a sink's page", get(h, "/").Body.String(), ">3<")
	sink := get(h, "/metrics").Body.String()
	wantText(t, "a sink's metrics", sink, `weir_connector_lag_offsets{app_id="source",table="orders",topic="shop.orders"} 3`)
	if strings.Contains(source, "lag_offsets") || strings.Contains(sink, "lag_seconds") {
		t.Errorf("one has the other's lag:\n%s\n%s", source, sink)
	}
}

func TestAConnectorSharesARegistryWithAnApp(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(newCollector(busyStatus), ConnectorCollector(parkedSource()))
	if _, err := registry.Gather(); err != nil {
		t.Error(err)
	}
	if _, err := ConnectorHandler(nil); err == nil {
		t.Error("a nil connector has a handler")
	}
}
