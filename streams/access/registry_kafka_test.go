//go:build integration

package access_test

import (
	"testing"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

func TestKafkaRegistry(t *testing.T) {
	for name, test := range map[string]func(*testing.T, *kafkatest.Cluster){
		"AStoredValueKeepsItsContext":                  aStoredValueKeepsItsContext,
		"SkipDropsNothingWhileAReplicaIsLate":          skipDropsNothingWhileAReplicaIsLate,
		"AStoreBorrowsItsSchemaFromAnInput":            aStoreBorrowsItsSchemaFromAnInput,
		"AStoreWhoseSchemaIsNowhereSaysWhatToRegister": aStoreWhoseSchemaIsNowhereSaysWhatToRegister,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, kafkatest.Real(t))
		})
	}
}
