//go:build !integration

package query_test

import "github.com/weirstreams/weir/internal/testing/kafkatest"

// The tests named TestKafka... run here on the embedded broker, and with the tag
// "integration" on a real one.
var newCluster = kafkatest.Fake
