package monitor

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weirstreams/weir/streams"
)

// longestURL is far above what a route needs, even under a long prefix.
const longestURL = 2048

// Handler serves these routes, to GET and HEAD:
//
//	/         a status page
//	/healthz  200, or 503 and the reason if only a restart can help
//	/readyz   200, or 503 and the reason if the instance is not doing its whole share
//	/metrics  those of [Collector], of the Go runtime, of the process, and of extra
//	/status   the [streams.Status], as JSON
//
// To mount it under a prefix, wrap it in [http.StripPrefix]. It changes nothing
// and checks no credentials, so serve it only to those who may see the app's
// names and errors. It fails if extra clashes with the other metrics.
func Handler(app *streams.App, extra ...prometheus.Collector) (http.Handler, error) {
	if app == nil {
		return nil, errNoApp
	}
	return newHandler(app.Status, extra...)
}

// routes holds handlers by path, without the leading slash, which a stripped
// prefix may have taken. A ServeMux would redirect such a path out of the prefix.
type routes map[string]http.Handler

func newHandler(status func() streams.Status, extra ...prometheus.Collector) (http.Handler, error) {
	metrics, err := serveMetrics(newCollector(status), extra)
	if err != nil {
		return nil, err
	}
	all := pageRoutes()
	all["healthz"] = serveProbe(func() string { return status().Unhealthy })
	all["readyz"] = serveProbe(func() string { return whyNotReady(status()) })
	all["metrics"], all["status"] = metrics, serveStatus(status)
	return all, nil
}

func (all routes) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Security-Policy", contentPolicy)
	hasBody := r.ContentLength != 0
	if hasBody {
		// To keep the connection, the server would wait for the body before it answers.
		header.Set("Connection", "close")
	}

	route, found := all[strings.TrimPrefix(r.URL.Path, "/")]
	switch {
	case len(r.RequestURI) > longestURL:
		http.Error(w, fmt.Sprintf("the URL is longer than %d bytes; no route takes parameters", longestURL), http.StatusRequestURITooLong)
	case !found:
		http.Error(w, "no such route; there are /, /healthz, /readyz, /metrics and /status", http.StatusNotFound)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		header.Set("Allow", "GET, HEAD")
		http.Error(w, "this route only reads; use GET or HEAD", http.StatusMethodNotAllowed)
	case hasBody:
		http.Error(w, "this route takes no body; send none", http.StatusRequestEntityTooLarge)
	default:
		route.ServeHTTP(w, r)
	}
}

func whyNotReady(s streams.Status) string { return cmp.Or(s.Unhealthy, s.NotReady) }

func serveProbe(whyNot func() string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if reason := whyNot(); reason != "" {
			http.Error(w, reason, http.StatusServiceUnavailable)
			return
		}
		send(w, "text/plain; charset=utf-8", []byte("ok\n"))
	}
}

func serveStatus[S any](status func() S) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		body, err := json.Marshal(status())
		if err != nil {
			http.Error(w, "cannot encode the status: "+err.Error(), http.StatusInternalServerError)
			return
		}
		send(w, "application/json", append(body, '\n'))
	}
}

func serveMetrics(ours prometheus.Collector, extra []prometheus.Collector) (http.Handler, error) {
	if slices.Contains(extra, nil) {
		return nil, errors.New("an extra collector is nil; leave it out")
	}
	registry := prometheus.NewRegistry()
	own := []prometheus.Collector{
		ours, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	}
	// One faulty metric must not hide the rest. The handler counts such faults in Registry.
	handler := promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, Registry: registry})
	for _, c := range append(own, extra...) {
		if err := registry.Register(c); err != nil {
			return nil, fmt.Errorf("cannot serve the metrics of %T: %w; give each collector once, and not the app's, Go's or the process's, which are built in", c, err)
		}
	}
	return handler, nil
}

func send(w http.ResponseWriter, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	_, _ = w.Write(body) // it fails only if the client has left
}

// NewServer returns a server that no slow or oversized request can tie up, for [Handler]
// and the route of package query. It has yet to listen, and its fields may be changed.
func NewServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       10 * time.Second,
		WriteTimeout:      30 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    32 << 10,
	}
}
