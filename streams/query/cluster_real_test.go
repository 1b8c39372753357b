//go:build integration

package query_test

import "github.com/weirstreams/weir/internal/testing/kafkatest"

var newCluster = kafkatest.Real
