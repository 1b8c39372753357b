//go:build integration

package query_test

import "github.com/weirstreams/weir/internal/kafkatest"

var newCluster = kafkatest.Real
