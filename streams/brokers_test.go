package streams_test

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams"
)

// setupOdd is setup on a fake broker that the test can make behave as other clusters do.
func setupOdd(t *testing.T) (*fixture, *kfake.Cluster) {
	t.Parallel()
	odd := kafkatest.NewFaulty(t)
	odd.Prefix = "" // the cluster is the test's own
	return setupOn(t, odd.Cluster, 1), odd.Broker
}

// counts sends one more record, and waits until an instance has counted n.
func (r *run) counts(n int) {
	r.f.t.Helper()
	r.f.send("in", "k=x")
	r.reaches("out", map[string]string{"x": strconv.Itoa(n)})
}

func TestItCommitsOnANewBrokerWithTheFeaturesOfAnOldOne(t *testing.T) {
	f, broker := setupOdd(t)
	downgrade := kmsg.NewPtrUpdateFeaturesRequest()
	downgrade.FeatureUpdates = []kmsg.UpdateFeaturesRequestFeatureUpdate{{Feature: "transaction.version", UpgradeType: 2}}
	_, err := downgrade.RequestWith(t.Context(), f.Client)
	f.check(err)
	broker.Fault(kfake.Fault{
		Keys: []kmsg.Key{kmsg.TxnOffsetCommit}, Err: kerr.UnsupportedVersion, Count: -1,
		When: func(request kmsg.Request) bool { return request.GetVersion() > 4 },
	})
	app := f.start(f.counting)
	app.counts(1)
	app.counts(2)
	app.stop()
}

// refuseSettings has a broker refuse to create a topic with some settings, and to alter any.
func refuseSettings(broker *kfake.Cluster, refused func(name, value string) bool) {
	broker.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.IncrementalAlterConfigs}, Err: kerr.PolicyViolation, Count: -1}, kfake.Fault{
		Keys: []kmsg.Key{kmsg.CreateTopics}, Err: kerr.PolicyViolation, Count: -1,
		When: func(request kmsg.Request) bool {
			create, _ := request.(*kmsg.CreateTopicsRequest)
			return slices.ContainsFunc(create.Topics, func(topic kmsg.CreateTopicsRequestTopic) bool {
				return slices.ContainsFunc(topic.Configs, func(c kmsg.CreateTopicsRequestTopicConfig) bool { return refused(c.Name, *c.Value) })
			})
		},
	})
}

// ignoreSetting has a broker accept a setting and drop it.
func ignoreSetting(broker *kfake.Cluster, name string) {
	broker.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		switch request := request.(type) {
		case *kmsg.CreateTopicsRequest:
			for i, topic := range request.Topics {
				request.Topics[i].Configs = slices.DeleteFunc(topic.Configs, func(c kmsg.CreateTopicsRequestTopicConfig) bool { return c.Name == name })
			}
		case *kmsg.IncrementalAlterConfigsRequest:
			for i, topic := range request.Resources {
				request.Resources[i].Configs = slices.DeleteFunc(topic.Configs, func(c kmsg.IncrementalAlterConfigsRequestResourceConfig) bool { return c.Name == name })
			}
		}
		return nil, nil, false
	})
}

func TestItRunsAndKeepsItsStoresWhateverSettingsTheClusterTakes(t *testing.T) {
	for name, limit := range map[string]func(*kfake.Cluster){
		"no small segments": func(broker *kfake.Cluster) {
			refuseSettings(broker, func(name, value string) bool {
				size, _ := strconv.Atoi(value)
				return name == "segment.bytes" && size < 50<<20
			})
		},
		"only retention and the cleanup policy": func(broker *kfake.Cluster) {
			refuseSettings(broker, func(name, _ string) bool { return name != "cleanup.policy" && !strings.HasPrefix(name, "retention.") })
		},
		"the life of tombstones is ignored": func(broker *kfake.Cluster) { ignoreSetting(broker, "delete.retention.ms") },
	} {
		t.Run(name, func(t *testing.T) {
			f, broker := setupOdd(t)
			limit(broker)
			first, second := t.TempDir(), t.TempDir()
			f.lists(first, "a=1", "[1]").stop()
			f.lists(second, "b=2", "[1 2]").stop()
			f.lists(first, "c=3", "[1 2 3]").stop()
			if n := f.rebuilds(); n > 0 {
				t.Errorf("%d stores were rebuilt", n)
			}
			if got := f.setting(listsChangelog, "cleanup.policy"); got != "compact" {
				t.Errorf("the changelog has cleanup.policy=%s", got)
			}
		})
	}
}

func TestASettingThatTheUserAskedForIsNotLeftOut(t *testing.T) {
	f, broker := setupOdd(t)
	refuseSettings(broker, func(name, _ string) bool { return name == "segment.ms" })
	f.config.TopicConfig = map[string]string{"segment.ms": "1000"}
	_ = f.start(f.counting).fails("POLICY_VIOLATION", "Config.TopicConfig")
	f.config.TopicConfig = nil
	f.start(f.counting).counts(1)
}

func TestItWaitsForABrokerThatHasYetToHearOfAnyTopic(t *testing.T) {
	f, broker := setupOdd(t)
	app := f.start(f.counting)
	app.counts(1)

	var ignorant atomic.Bool
	ignorant.Store(true)
	broker.ControlKey(int16(kmsg.Metadata), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		asked, _ := request.(*kmsg.MetadataRequest)
		response := kmsg.NewPtrMetadataResponse()
		response.Version = asked.Version
		for _, topic := range asked.Topics {
			response.Topics = append(response.Topics, kmsg.MetadataResponseTopic{Topic: topic.Topic, ErrorCode: kerr.UnknownTopicOrPartition.Code})
		}
		return response, nil, ignorant.Load()
	})
	app.logs("knows of no brokers")
	ignorant.Store(false)
	app.counts(2)
	app.stop()
}

func TestAFetchThatFailsForAWhileIsTriedAgain(t *testing.T) {
	for _, failure := range []*kerr.Error{kerr.UnknownTopicID, kerr.UnknownServerError} {
		t.Run(failure.Message, func(t *testing.T) {
			f, broker := setupOdd(t)
			app := f.start(f.counting)
			app.counts(1)
			fault := broker.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: "in", Err: failure, Count: -1})
			f.send("in", "k=x")
			app.logs(failure.Message)
			fault.Remove()
			app.counts(3)
			app.stop()
		})
	}
}

func TestAnInputThatTakesLongToFetchIsRead(t *testing.T) {
	f, broker := setupOdd(t)
	f.send("in", "k=x")
	(&kafkatest.Faulty{Cluster: f.Cluster, Broker: broker}).ReadRemotely("in", 150*time.Millisecond)
	app := f.start(f.counting)
	app.reaches("out", map[string]string{"x": "1"})
	app.counts(2)
	app.stop()
}

func TestKafkaTopicsMayGetTheirIDsInABrokerUpgrade(t *testing.T) {
	f := setup(t, 1)
	withoutIDs := []kgo.Opt{kgo.MaxVersions(kversion.V2_7_0())}
	for i, options := range [][]kgo.Opt{withoutIDs, nil, withoutIDs, nil} {
		f.config.ClientOptions = options
		app := f.start(f.counting)
		app.counts(i + 1)
		app.stop()
	}
	f.DeleteTopic(t, "in")
	f.CreateTopic(t, "in", 1)
	wantIs(t, f.start(f.counting).fails("was deleted or replaced"), streams.ErrDataLoss)
}

// fetched counts the records that clients have fetched from a topic.
type fetched struct {
	topic   string
	records atomic.Int64
}

func (f *fetched) OnFetchBatchRead(_ kgo.BrokerMetadata, topic string, _ int32, batch kgo.FetchBatchMetrics) {
	if topic == f.topic {
		f.records.Add(int64(batch.NumRecords))
	}
}

func TestKafkaAStartDoesNotReadAllOfALongHistoryOfCommits(t *testing.T) {
	const history = 100_000
	f := countedTwo(t)
	entries := f.read("app-meta")
	var commits []*kgo.Record
	for range history {
		commits = append(commits, &kgo.Record{Topic: f.Prefix + "app-meta", Key: []byte("task/other/0"), Value: entries[len(entries)-1].Value})
	}
	app := f.start(f.counting)
	app.counts(3)
	f.produce(commits, kgo.ProducerBatchMaxBytes(64<<10))
	app.until("it has written a snapshot of nearly all", func() bool {
		return slices.ContainsFunc(f.read("app-meta")[history-5000:], func(r *kgo.Record) bool {
			var entry struct{ Snapshot struct{ Next int } }
			f.check(json.Unmarshal(r.Value, &entry))
			return entry.Snapshot.Next > history-5000
		})
	})
	app.stop()

	read := &fetched{topic: f.Prefix + "app-meta"}
	f.config.ClientOptions, f.config.StateDir = []kgo.Opt{kgo.WithHooks(read)}, t.TempDir()
	f.DeleteGroup(t, f.config.AppID)
	app = f.start(f.counting)
	app.counts(4)
	app.stop()
	if n := read.records.Load(); n > history/2 {
		t.Errorf("the start read %d records of the meta topic, which has about %d", n, history)
	}
}
