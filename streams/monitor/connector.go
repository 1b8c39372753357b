package monitor

import (
	"bytes"
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weirstreams/weir/streams/connect"
)

var errNoConnector = errors.New("the connector is nil; check the error from its constructor")

// ConnectorHandler is [Handler] for a source or a sink. Its /status is the [connect.Status].
func ConnectorHandler(c connect.Connector, extra ...prometheus.Collector) (http.Handler, error) {
	if c == nil {
		return nil, errNoConnector
	}
	metrics, err := serveMetrics(ConnectorCollector(c), extra)
	if err != nil {
		return nil, err
	}
	page, err := template.New("").Funcs(template.FuncMap{"isSink": isSink, "size": inMebibytes}).Parse(connectorPage)
	if err != nil {
		return nil, err
	}
	all := pageRoutes()
	all[""] = asDirectory(serveTemplate(page, c.Status))
	all["healthz"] = serveProbe(func() string { return c.Status().Unhealthy })
	all["readyz"] = serveProbe(func() string { return whyWaiting(c.Status()) })
	all["metrics"], all["status"] = metrics, serveStatus(c.Status)
	return all, nil
}

// ConnectorCollector is [Collector] for a source or a sink.
func ConnectorCollector(c connect.Connector) prometheus.Collector {
	if c == nil {
		return invalidCollector{errNoConnector}
	}
	return collectorOf(c.Status().AppID, c.Status, connectorMetrics)
}

func whyWaiting(s connect.Status) string { return cmp.Or(s.Unhealthy, s.NotReady) }

func isSink(kind string) bool { return strings.HasSuffix(kind, " sink") }

func inMebibytes(n int64) string { return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20)) }

//go:embed connector.html
var connectorPage string

func serveTemplate(page *template.Template, status func() connect.Status) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		var body bytes.Buffer
		if err := page.Execute(&body, status()); err != nil {
			http.Error(w, "cannot draw the page: "+err.Error(), http.StatusInternalServerError)
			return
		}
		send(w, contentTypes[".html"], body.Bytes())
	}
}

// connectorMetrics is public in all but name, as appMetrics is. One that the two
// share must have the same help, or they could not share a registry.
var connectorMetrics = []*metric[connect.Status]{
	{"weir_healthy", healthyHelp, nil, func(s *connect.Status, out series) { out.gauge(oneIf(s.Unhealthy == "")) }},
	{"weir_ready", readyHelp, nil, func(s *connect.Status, out series) { out.gauge(oneIf(whyWaiting(*s) == "")) }},
	{
		"weir_connector_wal_bytes", "The log that PostgreSQL is keeping for a source.", nil,
		func(s *connect.Status, out series) { out.gauge(float64(s.WALBytes)) },
	},
	{
		"weir_connector_table_state", "1 for the state that a table is in, and 0 for the others.",
		[]string{"table", "topic", "state"},
		eachTable(func(t connect.TableStatus, out series) {
			for _, state := range []connect.State{connect.Starting, connect.Loading, connect.Reloading, connect.Following, connect.Parked} {
				out.gauge(oneIf(t.State == state), t.Table, t.Topic, string(state))
			}
		}),
	},
	{
		"weir_connector_rows_total", "Rows, changes and deletes delivered and committed.",
		[]string{"table", "topic"},
		eachTable(func(t connect.TableStatus, out series) { out.counter(t.Rows, t.Table, t.Topic) }),
	},
	{
		"weir_connector_dead_letters_total", "Rows that went to the dead letters instead.",
		[]string{"table", "topic"},
		eachTable(func(t connect.TableStatus, out series) { out.counter(t.DeadLetters, t.Table, t.Topic) }),
	},
	{
		"weir_connector_lag_offsets", "Offsets that this instance of a sink has yet to write.",
		[]string{"table", "topic"},
		eachLag(true, func(t connect.TableStatus) int64 { return t.Lag }),
	},
	{
		"weir_connector_lag_bytes", "The server's log that a source has yet to deliver to a table's topic.",
		[]string{"table", "topic"},
		eachLag(false, func(t connect.TableStatus) int64 { return t.Lag }),
	},
	{
		"weir_connector_lag_seconds", "How far a source's topic is behind its table.",
		[]string{"table", "topic"},
		eachLag(false, func(t connect.TableStatus) int64 { return t.LagSeconds }),
	},
}

// eachLag reads a gauge that only sinks have, or only sources.
func eachLag(ofSinks bool, read func(connect.TableStatus) int64) func(*connect.Status, series) {
	return func(s *connect.Status, out series) {
		for _, t := range s.Tables {
			if isSink(s.Kind) == ofSinks {
				out.gauge(float64(read(t)), t.Table, t.Topic)
			}
		}
	}
}

func eachTable(read func(connect.TableStatus, series)) func(*connect.Status, series) {
	return func(s *connect.Status, out series) {
		for _, table := range s.Tables {
			read(table, out)
		}
	}
}
