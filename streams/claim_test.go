package streams_test

import (
	"slices"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams"
)

// A claimGate holds an instance just before it writes its claims.
type claimGate struct {
	arrive func()
	open   <-chan struct{}
}

func (g claimGate) OnProduceRecordBuffered(r *kgo.Record) {
	if slices.ContainsFunc(r.Headers, func(h kgo.RecordHeader) bool { return h.Key == "weir.claim" }) {
		g.arrive()
		<-g.open
	}
}

func TestKafkaASlowInstanceDoesNotTakeItsOwnAppForAnother(t *testing.T) {
	f := setup(t, 1)
	arrived, open := make(chan struct{}), make(chan struct{})
	release := sync.OnceFunc(func() { close(open) })
	defer release()
	other := new(*f)
	other.config.StateDir = t.TempDir()
	other.config.ClientOptions = []kgo.Opt{kgo.WithHooks(claimGate{sync.OnceFunc(func() { close(arrived) }), open})}
	slow := other.start(f.counting)
	<-arrived

	quick := f.start(f.counting)
	f.send("in", "a=x")
	quick.reaches("out", map[string]string{"x": "1"})
	quick.until("its claim is purged", func() bool { return f.empty("app-by-value-repartition") })
	release()
	slow.ready()
	quick.stop()
	f.send("in", "b=x")
	slow.holds("out", map[string]string{"x": "2"})
	slow.stop()
}

func TestKafkaAnAppThatIsRefusedItsSettingsClaimsNothing(t *testing.T) {
	f := setup(t, 1)
	f.config.Manage = streams.NoTopics
	f.CreateTopic(t, "out", 1, "cleanup.policy=compact")
	f.CreateTopic(t, "app-meta", 1, "cleanup.policy=compact")
	f.CreateTopic(t, "app-counts-changelog", 1, "cleanup.policy=compact")
	f.CreateTopic(t, "app-by-value-repartition", 1, "retention.ms=3600000")
	_ = f.start(f.counting).fails("retention.ms=-1")
	if !f.empty("app-by-value-repartition") {
		t.Error("it left a claim that retention will delete, which would look like another app's records")
	}
}

// abortNothing leaves what an instance does that dies between announcing a claim and writing it.
func (f *fixture) abortNothing(topic string) {
	f.t.Helper()
	id := f.config.AppID + "/claim/lost"
	client, err := kgo.NewClient(kgo.SeedBrokers(f.Brokers...), kgo.TransactionalID(id), kgo.MaxVersions(kversion.V3_4_0()))
	f.check(err)
	defer client.Close()
	producer, epoch, err := client.ProducerID(f.t.Context())
	f.check(err)
	add := kmsg.NewPtrAddPartitionsToTxnRequest()
	add.TransactionalID, add.ProducerID, add.ProducerEpoch = id, producer, epoch
	add.Topics = []kmsg.AddPartitionsToTxnRequestTopic{{Topic: f.Prefix + topic, Partitions: []int32{0}}}
	_, err = add.RequestWith(f.t.Context(), client)
	f.check(err)
	abort := kmsg.NewPtrEndTxnRequest()
	abort.TransactionalID, abort.ProducerID, abort.ProducerEpoch = id, producer, epoch
	_, err = abort.RequestWith(f.t.Context(), client)
	f.check(err)
	kafkatest.Eventually(f.t, "the marker is written", func() bool { return !f.empty(topic) })
}

func TestKafkaAClaimThatWasNeverWrittenLeavesItsTopicFree(t *testing.T) {
	f := setup(t, 1)
	f.CreateTopic(t, "app-counts-changelog", 1, "cleanup.policy=compact")
	f.abortNothing("app-counts-changelog")
	app := f.start(f.counting)
	app.counts(1)
	app.stop()
}
