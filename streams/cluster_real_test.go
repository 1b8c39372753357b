//go:build integration

package streams_test

import (
	"time"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

var newCluster = kafkatest.Real

const registryOutage = 12 * time.Second // longer than a transaction may last
