//go:build integration

package workload_test

import (
	"testing"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

func TestKafkaOnlyCommittedOutputCounts(t *testing.T) {
	testOnlyCommittedOutputCounts(t, kafkatest.Real(t))
}
