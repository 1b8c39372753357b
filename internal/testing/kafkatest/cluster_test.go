package kafkatest_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/internal/testing/leakcheck"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func cleanupPolicy(t *testing.T, c *kafkatest.Cluster, topic string) string {
	t.Helper()
	described, err := c.Admin.DescribeTopicConfigs(t.Context(), topic)
	if err != nil {
		t.Fatal(err)
	}
	for _, config := range described[0].Configs {
		if config.Key == "cleanup.policy" {
			return config.MaybeValue()
		}
	}
	return ""
}

func TestCreatedTopicHasThePrefixAndTheSettings(t *testing.T) {
	c := kafkatest.Fake(t)
	topic := c.CreateTopic(t, "table", 3, "cleanup.policy=compact")
	if topic != c.Prefix+"table" {
		t.Errorf("topic is %q, want it under %q", topic, c.Prefix)
	}
	if got := cleanupPolicy(t, c, topic); got != "compact" {
		t.Errorf("cleanup.policy is %q", got)
	}
}

func TestRealDeletesOnlyWhatIsUnderItsPrefix(t *testing.T) {
	outer := kafkatest.Fake(t)
	t.Setenv("WEIR_BROKERS", strings.Join(outer.Brokers, ","))
	t.Setenv("WEIR_REGISTRY", "")
	testCleanup(t, outer)
}

// testCleanup needs WEIR_BROKERS to name the cluster of outer.
func testCleanup(t *testing.T, outer *kafkatest.Cluster) {
	kept := outer.CreateTopic(t, "kept", 1)
	var topic, group string
	t.Run("borrower", func(t *testing.T) {
		c := kafkatest.Real(t)
		topic, group = c.CreateTopic(t, "gone", 1), c.Prefix+"group"
		member, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers...),
			kgo.ConsumerGroup(group), kgo.InstanceID("static"), kgo.ConsumeTopics(topic))
		if err != nil {
			t.Fatal(err)
		}
		defer member.Close()
		kafkatest.Eventually(t, "the member has joined", func() bool {
			_, generation := member.GroupMetadata()
			return generation > 0
		})
	})
	var topics kadm.TopicDetails
	kafkatest.Eventually(t, "the borrower's topic and group are gone", func() bool {
		groups, err := outer.Admin.ListGroups(t.Context())
		if _, listed := groups[group]; err != nil || listed {
			return false
		}
		topics, err = outer.Admin.ListTopics(t.Context())
		return err == nil && !topics.Has(topic)
	})
	if !topics.Has(kept) {
		t.Errorf("topic %q of another test was deleted", kept)
	}
}
