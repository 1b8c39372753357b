//go:build !integration

package streams_test

import (
	"time"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

// The tests named TestKafka... run here on the embedded broker, and with the tag
// "integration" on a real one.
var newCluster = kafkatest.Fake

const registryOutage = time.Second
