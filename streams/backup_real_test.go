//go:build integration

package streams_test

import (
	"testing"

	"github.com/weirstreams/weir/internal/testing/checkout"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

func setupBackedUp(t *testing.T) backedUp {
	t.Parallel()
	broker, err := checkout.StartKafka(checkout.KafkaOptions{Settings: []string{
		"log.index.size.max.bytes=65536",                                     // indexes are sparse files, which a copy would fill in
		"broker.session.timeout.ms=3000", "broker.heartbeat.interval.ms=300", // a killed broker waits for its session to end
	}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := broker.Stop(); err != nil {
			t.Error(err)
		}
	})
	f := setupAt(t, broker.Brokers)
	return backedUp{f, broker.DataDir(0), func() { f.check(broker.Crash(0)) }, func() {
		f.check(broker.Restart(0))
		kafkatest.Eventually(t, "the broker serves", func() bool {
			ends, err := f.Admin.ListEndOffsets(t.Context(), "in")
			return err == nil && ends.Error() == nil && len(ends) > 0
		})
	}}
}
