//go:build integration

package kafkatest_test

import (
	"net"
	"testing"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

func TestKafkaRealDeletesOnlyWhatIsUnderItsPrefix(t *testing.T) {
	testCleanup(t, kafkatest.Real(t))
}

func TestKafkaPrivateBrokerTakesSettingsAndEndsWithItsTest(t *testing.T) {
	var address string
	if !t.Run("owner", func(t *testing.T) {
		c := kafkatest.Private(t, "log.cleanup.policy=compact")
		address = c.Brokers[0]
		if got := cleanupPolicy(t, c, c.CreateTopic(t, "plain", 1)); got != "compact" {
			t.Errorf("a plain topic has cleanup.policy=%s, want the broker's default, compact", got)
		}
	}) {
		return
	}
	kafkatest.Eventually(t, "the broker's port is free", func() bool {
		listener, err := net.Listen("tcp", address)
		return err == nil && listener.Close() == nil
	})
}
