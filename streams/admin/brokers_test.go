package admin_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams/admin"
)

// These tests need several brokers, or answers that a sound broker does not give.

func fakeBrokers(t *testing.T, n int) (*site, *kfake.Cluster) {
	fake, err := kfake.NewCluster(kfake.NumBrokers(n))
	must(t, err)
	t.Cleanup(fake.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(fake.ListenAddrs()...), kgo.MetadataMinAge(10*time.Millisecond))
	must(t, err)
	t.Cleanup(client.Close)
	return newSite(t, &kafkatest.Cluster{Brokers: fake.ListenAddrs(), Client: client, Admin: kadm.NewClient(client), Prefix: "own-"}), fake
}

func TestWeakReplicationFailsWhereTheClusterCouldDoBetter(t *testing.T) {
	s, _ := fakeBrokers(t, 3)
	for name, replicas := range map[string]int16{"lone": 1, "lax": 3} {
		settings := map[string]*string{"cleanup.policy": new("compact"), "min.insync.replicas": new("1")}
		_, err := s.Admin.CreateTopic(t.Context(), 1, replicas, settings, "own-ks-"+name+"-changelog")
		must(t, err)
	}
	s.fixAll(s.wantAudit("ks", defaults, "at-risk weak-replication ks-lone-changelog", "at-risk weak-replication ks-lax-changelog"))
	wantWords(t, s.wantAudit("ks", defaults, "at-risk weak-replication ks-lone-changelog"), "kafka-reassign-partitions.sh", `"replicas":[`)
}

func TestATransactionThatItsCoordinatorHasForgottenHangsAtAnyAge(t *testing.T) {
	s, fake := fakeBrokers(t, 1)
	s.topic("in", 1)
	s.commit("app", "in", 0)
	s.begin("upstream", "in")
	fake.ControlKey(kmsg.DescribeTransactions.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.DescribeTransactionsResponse)
		response.TransactionStates = []kmsg.DescribeTransactionsResponseTransactionState{{TransactionalID: "own-upstream", State: "CompleteCommit"}}
		return response, nil, true
	})
	wantWords(t, s.wantAudit("app", defaults, "at-risk hanging-transaction in"), "abort --topic own-in --partition 0 --start-offset 0")
}

func TestTheMetaTopicOutlivesAResetThatFails(t *testing.T) {
	s, fake := fakeBrokers(t, 1)
	s.counter("shop", "40")()
	plan, err := s.plan("shop")
	must(t, err)
	fake.ControlKey(kmsg.DeleteTopics.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		topic := request.(*kmsg.DeleteTopicsRequest).Topics[0].Topic
		response := request.ResponseKind().(*kmsg.DeleteTopicsResponse)
		response.Topics = []kmsg.DeleteTopicsResponseTopic{{Topic: topic, ErrorCode: kerr.PolicyViolation.Code}}
		return response, nil, *topic == "own-shop-totals-changelog"
	})
	wantWords(t, s.client.Reset(t.Context(), plan), "own-shop-totals-changelog", "run it again")
	if again := s.reset("shop"); len(again.Delete) != 2 {
		t.Errorf("the second plan is %+v", again)
	}
}

func TestSettingsThatCannotBeReadDoNotPass(t *testing.T) {
	s, fake := fakeBrokers(t, 1)
	s.topic("ks-x-repartition", 1, "retention.ms=-1")
	fake.ControlKey(kmsg.DescribeConfigs.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.DescribeConfigsResponse)
		response.Resources = []kmsg.DescribeConfigsResponseResource{{ResourceName: "own-ks-x-repartition", ErrorCode: kerr.TopicAuthorizationFailed.Code}}
		return response, nil, true
	})
	report, err := s.client.Audit(t.Context(), admin.AuditOptions{AppID: "own-ks"})
	must(t, err)
	wantWords(t, report.Apps[0].Unchecked, `lacks DescribeConfigs on topic "own-ks-x-repartition"`)
	if report.Passed() {
		t.Error("it has passed")
	}
}
