package monitor

import (
	"io"
	"reflect"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

func hookOf(t *testing.T, option kgo.Opt) kgo.Hook {
	t.Helper()
	client := must(kgo.NewClient(option, kgo.SeedBrokers("127.0.0.1:1")))
	defer client.Close()
	hooks := reflect.ValueOf(client.OptValue(kgo.WithHooks)) // of an unexported slice type
	if hooks.Len() != 1 {
		t.Fatalf("the option adds %d hooks", hooks.Len())
	}
	return hooks.Index(0).Interface()
}

// busyClients has a sample of each of the clients' metrics.
func busyClients(t *testing.T) prometheus.Collector {
	t.Helper()
	option, collector := ClientMetrics("shop")
	hook, broker := hookOf(t, option).(*trafficHook), kgo.BrokerMetadata{NodeID: 1}
	for _, err := range []error{nil, io.EOF} {
		hook.OnBrokerConnect(broker, 0, nil, err)
		hook.OnBrokerE2E(broker, 0, kgo.BrokerE2E{WriteErr: err})
		hook.OnBrokerE2E(broker, 0, kgo.BrokerE2E{ReadErr: err})
	}
	hook.OnBrokerDisconnect(broker, nil)
	hook.OnBrokerThrottle(broker, time.Second, false)
	hook.OnProduceBatchWritten(broker, "totals", 0, kgo.ProduceBatchMetrics{})
	hook.OnFetchBatchRead(broker, "orders", 0, kgo.FetchBatchMetrics{})
	return collector
}

func TestClientsThatComeAndGoAddToTheSameCounters(t *testing.T) {
	cluster := kafkatest.Fake(t)
	topic := cluster.CreateTopic(t, "orders", 1)
	option, collector := ClientMetrics("shop")
	handler := handlerOf(busyStatus(), collector)
	produceOnce := func() error {
		client, err := kgo.NewClient(option, kgo.SeedBrokers(cluster.Brokers...), kgo.ClientID("same"))
		if err != nil {
			return err
		}
		defer client.Close()
		return client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: make([]byte, 1000)}).FirstErr()
	}
	produced := func() float64 {
		return scrape(t, handler).sum("weir_kafka_produce_uncompressed_bytes_total", "topic="+topic, "app_id=shop")
	}

	if err := produceOnce(); err != nil {
		t.Fatal(err)
	}
	kafkatest.Eventually(t, "the closed client's batch is counted", func() bool { return produced() > 1000 })
	one := produced()

	var clients errgroup.Group
	for range 7 {
		clients.Go(produceOnce)
	}
	if err := clients.Wait(); err != nil {
		t.Fatal(err)
	}
	kafkatest.Eventually(t, "all eight batches are counted", func() bool { return produced() == 8*one })
	metrics := scrape(t, handler)
	if connects := metrics.sum("weir_kafka_connects_total"); connects < 8 {
		t.Errorf("eight clients made %v connections", connects)
	}
	metrics.want(t, 0, "promhttp_metric_handler_errors_total")
}

func TestTheHookIsNotCalledForEachRecord(t *testing.T) {
	option, _ := ClientMetrics("shop")
	switch hook := hookOf(t, option); hook.(type) {
	case kgo.HookProduceRecordBuffered, kgo.HookProduceRecordPartitioned, kgo.HookProduceRecordUnbuffered,
		kgo.HookFetchRecordBuffered, kgo.HookFetchRecordUnbuffered:
		t.Errorf("%T has a method that clients call for each record", hook)
	}
}
