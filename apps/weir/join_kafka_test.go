//go:build integration

package main

import (
	"testing"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

func TestKafkaThreeLevelShopIsRightUnderChangesAndKills(t *testing.T) {
	newShop(t, kafkatest.Real(t), 1000, 2).survive(3, 2000).stop()
}

func TestSoakThreeLevelShopIsRightUnderChangesAndKills(t *testing.T) {
	newShop(t, kafkatest.Real(t), 1000, 2).survive(8, 5000).stop()
}

func TestKafkaJoinMatchesAKeysFieldsByName(t *testing.T) {
	matchKeysByName(t, kafkatest.Real(t))
	keepTheOrderOfKeys(t, kafkatest.Real(t))
}

func TestKafkaChangedJoinEndsAsFromScratch(t *testing.T) {
	eachEnvelope(t, kafkatest.Real, editTheJoin)
}

func TestKafkaJoinAndVerifyFollowTopicsThatGrow(t *testing.T) {
	eachEnvelope(t, kafkatest.Real, growTheTopics)
}

func TestKafkaJoinLeavesNoStrayRowAfterAResetOrAGeneration(t *testing.T) {
	rebuildTheJoin(t, kafkatest.Real(t))
}
