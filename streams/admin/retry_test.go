package admin_test

import (
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/streams/admin"
)

func TestEachRequestIsSentAgainAfterARetriableAnswer(t *testing.T) {
	for key, answer := range map[kmsg.Key]*kerr.Error{
		kmsg.FindCoordinator:         kerr.CoordinatorNotAvailable,
		kmsg.ListGroups:              kerr.CoordinatorLoadInProgress,
		kmsg.DescribeGroups:          kerr.CoordinatorNotAvailable,
		kmsg.OffsetFetch:             kerr.CoordinatorLoadInProgress,
		kmsg.DeleteGroups:            kerr.CoordinatorNotAvailable,
		kmsg.ListOffsets:             kerr.OffsetNotAvailable,
		kmsg.Fetch:                   kerr.NotLeaderForPartition,
		kmsg.DescribeConfigs:         kerr.RequestTimedOut,
		kmsg.IncrementalAlterConfigs: kerr.RequestTimedOut,
		kmsg.DescribeProducers:       kerr.NotLeaderForPartition,
		kmsg.ListTransactions:        kerr.CoordinatorLoadInProgress,
		kmsg.DescribeTransactions:    kerr.CoordinatorLoadInProgress,
		kmsg.DeleteTopics:            kerr.RequestTimedOut,
	} {
		t.Run(key.Name(), func(t *testing.T) {
			t.Parallel()
			s, fake := fakeBrokers(t, 1)
			s.counter("shop", "40")()
			_, err := s.plan("shop")
			must(t, err)
			s.alter("shop-by-value-repartition", "retention.ms", "3600000")
			s.begin("upstream", "lines")

			// Its Kafka client tries nothing again by itself.
			s.client, err = admin.Connect(t.Context(), admin.Config{Brokers: s.Brokers, ClientOptions: []kgo.Opt{kgo.RequestRetries(0)}})
			must(t, err)
			defer s.client.Close()
			var requests atomic.Int64
			fault := fake.Fault(kfake.Fault{
				Keys: []kmsg.Key{key}, Err: answer, Count: -1, TopLevel: key == kmsg.ListGroups || key == kmsg.ListTransactions,
				When: func(kmsg.Request) bool { return requests.Add(1)%5 == 1 },
			})

			s.fixAll(s.wantAudit("shop", defaults, "at-risk expiring-repartition shop-by-value-repartition"))
			_, err = s.client.Describe(t.Context(), s.Prefix+"shop")
			must(t, err)
			s.reset("shop")
			if fault.Hits() == 0 {
				t.Error("no request failed")
			}
		})
	}
}

func TestABrokerThatHasJustStartedIsNotTakenForAnEmptyCluster(t *testing.T) {
	s, fake := fakeBrokers(t, 1)
	s.counter("shop", "40")()
	var requests atomic.Int64
	fake.ControlKey(kmsg.Metadata.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		all := request.(*kmsg.MetadataRequest).Topics == nil
		return request.ResponseKind(), nil, all && requests.Add(1) == 1
	})
	s.wantAudit("shop", defaults)
	if requests.Load() < 2 {
		t.Error("the topics were not asked for again")
	}
}
