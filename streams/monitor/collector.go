package monitor

import (
	"errors"
	"strconv"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weirstreams/weir/streams"
)

// appLabel is not "app", which scrapers in Kubernetes often set from the pod's labels.
const appLabel = "app_id"

var errNoApp = errors.New("the app is nil; check the error from streams.New")

// Collector returns the app's metrics, for a registry of your own. Their names
// start with weir_, and all have the label app_id, so apps can share a registry.
// docs/monitoring.md lists them.
func Collector(app *streams.App) prometheus.Collector {
	if app == nil {
		return invalidCollector{errNoApp}
	}
	return newCollector(app.Status)
}

// An invalidCollector makes Register fail with its error.
type invalidCollector struct{ err error }

func (c invalidCollector) Describe(to chan<- *prometheus.Desc) {
	to <- prometheus.NewInvalidDesc(c.err)
}
func (invalidCollector) Collect(chan<- prometheus.Metric) {}

// A collector keeps no figures: each scrape is of one Status, so its samples agree.
type collector[S any] struct {
	status func() S
	descs  map[*metric[S]]*prometheus.Desc
}

func newCollector(status func() streams.Status) prometheus.Collector {
	return collectorOf(status().AppID, status, appMetrics)
}

func collectorOf[S any](appID string, status func() S, metrics []*metric[S]) *collector[S] {
	c := &collector[S]{status: status, descs: map[*metric[S]]*prometheus.Desc{}}
	app := prometheus.Labels{appLabel: labelValue(appID)}
	for _, m := range metrics {
		c.descs[m] = prometheus.NewDesc(m.name, m.help, m.labels, app)
	}
	return c
}

func (c *collector[S]) Describe(to chan<- *prometheus.Desc) {
	for _, desc := range c.descs {
		to <- desc
	}
}

func (c *collector[S]) Collect(to chan<- prometheus.Metric) {
	status := c.status()
	for m, desc := range c.descs {
		m.read(&status, series{desc, to})
	}
}

// A series takes the samples of one metric.
type series struct {
	desc *prometheus.Desc
	to   chan<- prometheus.Metric
}

func (s series) counter(value int64, labels ...string) {
	s.send(prometheus.NewConstMetric(s.desc, prometheus.CounterValue, float64(value), labelValues(labels)...))
}

func (s series) gauge(value float64, labels ...string) {
	s.send(prometheus.NewConstMetric(s.desc, prometheus.GaugeValue, value, labelValues(labels)...))
}

func (s series) histogram(h streams.Histogram, labels ...string) {
	buckets := make(map[float64]uint64, len(h.Buckets))
	for _, b := range h.Buckets {
		buckets[b.Seconds] = uint64(b.Count)
	}
	s.send(prometheus.NewConstHistogram(s.desc, uint64(h.Count), h.Seconds, buckets, labelValues(labels)...))
}

func (s series) send(m prometheus.Metric, err error) {
	if err != nil {
		m = prometheus.NewInvalidMetric(s.desc, err)
	}
	s.to <- m
}

func labelValues(names []string) []string {
	values := make([]string, len(names))
	for i, name := range names {
		values[i] = labelValue(name)
	}
	return values
}

// labelValue quotes a name that is not UTF-8, which Prometheus would refuse.
// Replacing the bad bytes could make two names one, which it refuses too.
func labelValue(name string) string {
	if utf8.ValidString(name) {
		return name
	}
	return strconv.Quote(name)
}
