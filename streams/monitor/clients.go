package monitor

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/plugin/kprom"
)

// ClientMetrics measures an app's connections and traffic with franz-go's kprom,
// under names that start with weir_kafka_. Add the option to Config.ClientOptions,
// and give the collector to [Handler] or to your registry.
//
// Use it in place of kprom's own hook, which serves one client and panics at the
// second. An app makes many, and these counters sum over all that it has had.
// They cost a little for each request and batch, and nothing for each record.
func ClientMetrics(appID string) (kgo.Opt, prometheus.Collector) {
	shared := sharedMetrics{prometheus.NewRegistry()}
	metrics := kprom.NewMetrics("weir",
		kprom.Subsystem("kafka"),
		kprom.WithStaticLabel(prometheus.Labels{appLabel: labelValue(appID)}),
		kprom.Registerer(shared),
		kprom.FetchAndProduceDetail(kprom.ByTopic, kprom.CompressedBytes, kprom.UncompressedBytes, kprom.ConsistentNaming),
		kprom.Histograms(kprom.RequestThrottled),
	)
	// This is where kprom makes its metrics. Only the buffer gauges use the
	// client, and sharedMetrics leaves those out.
	metrics.OnNewClient(nil)
	return kgo.WithHooks(&trafficHook{metrics, metrics, metrics, metrics, metrics, metrics}), shared
}

// A trafficHook keeps kprom from hearing that a client is made or closed, at
// which it would replace or unregister the metrics of all the others.
type trafficHook struct {
	kgo.HookBrokerConnect
	kgo.HookBrokerDisconnect
	kgo.HookBrokerE2E
	kgo.HookBrokerThrottle
	kgo.HookProduceBatchWritten
	kgo.HookFetchBatchRead
}

// sharedMetrics is a Registerer to kprom, and a Collector of the metrics that
// clients can share: the vectors, and not the gauges of one client's buffers.
type sharedMetrics struct{ *prometheus.Registry }

func (s sharedMetrics) MustRegister(all ...prometheus.Collector) {
	for _, c := range all {
		switch c.(type) {
		case *prometheus.CounterVec, *prometheus.HistogramVec:
			s.Registry.MustRegister(c)
		}
	}
}
