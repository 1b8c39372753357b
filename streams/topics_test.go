package streams_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestKafkaForcedSettingsWinAndOthersPassThrough(t *testing.T) {
	f := setup(t, 3)
	f.config.ReplicationFactor = 1
	f.config.TopicConfig = map[string]string{"cleanup.policy": "compact", "retention.ms": "1000", "delete.retention.ms": "100", "segment.ms": "777000"}
	app := f.start(func(b *topology.Builder) {
		records := kstream.From(b, f.topic("in"))
		f.countByValue(records)
		kstream.To(records, f.topic("copy"))
		ktable.To(kstream.ToTable(records, "latest"), f.topic("loop"))
		ktable.From(b, f.topic("loop"))
	})
	app.logs("overruled topic defaults")
	app.reaches("out", nil)
	for _, want := range [][3]string{
		{"app-by-value-repartition", "cleanup.policy", "delete"},
		{"app-by-value-repartition", "retention.ms", "-1"},
		{"app-by-value-repartition", "retention.bytes", "-1"},
		{"app-by-value-repartition", "segment.ms", "777000"},
		{"app-counts-changelog", "cleanup.policy", "compact"},
		{"app-counts-changelog", "delete.retention.ms", "604800000"},
		{"app-meta", "cleanup.policy", "compact"},
		{"out", "cleanup.policy", "compact"},
		{"out", "max.message.bytes", "8388608"},
		{"loop", "delete.retention.ms", "604800000"},
		{"copy", "cleanup.policy", "delete"},
		{"copy", "retention.ms", "-1"},
	} {
		if got := f.setting(want[0], want[1]); got != want[2] {
			t.Errorf("%s has %s=%s, want %s", want[0], want[1], got, want[2])
		}
	}
	details, err := f.Admin.ListTopics(t.Context(), f.Prefix+"out")
	f.check(err)
	if got := len(details[f.Prefix+"out"].Partitions); got != 3 {
		t.Errorf("the output has %d partitions, want its upstream's 3", got)
	}
	app.stop()
}

func TestKafkaWrongSettingsAreRepairedAtStartAndWhileRunning(t *testing.T) {
	const topic = "app-by-value-repartition"
	f := setup(t, 2)
	f.CreateTopic(t, topic, 2, "cleanup.policy=compact")
	f.CreateTopic(t, "out", 1, "cleanup.policy=delete")
	app := f.start(f.counting)
	app.logs("repaired topic settings")
	app.logs("a table's output is not just compacted")
	app.ready()
	app.until("the first repair shows and is counted", func() bool {
		return f.setting(topic, "cleanup.policy") == "delete" && app.topic(topic).Repairs > 0
	})
	repairs := app.topic(topic).Repairs // it is made again if the broker is slow to show it

	f.set(topic, "cleanup.policy", "compact")
	f.send("in", "a=x", "b=y", "c=x")
	app.reaches("out", map[string]string{"x": "2", "y": "1"})
	app.until("the drained topic is repaired and empty", func() bool {
		return f.empty(topic) && f.setting(topic, "cleanup.policy") == "delete"
	})
	app.until("the second repair is counted", func() bool { return app.topic(topic).Repairs > repairs })
	if got := f.setting("out", "cleanup.policy"); got != "delete" {
		t.Errorf("the existing output was altered to %s", got)
	}
	app.stop()
	if counted, logged := app.topic(topic).Repairs, strings.Count(f.log.String(), "repaired topic settings"); counted != int64(logged) {
		t.Errorf("%d repairs are counted, and %d logged", counted, logged)
	}
}

func TestARepairThatIsNotPermittedPrintsItsCommand(t *testing.T) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "in", "app-by-value-repartition"))
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	broker.ControlKey(int16(kmsg.IncrementalAlterConfigs), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := kmsg.NewPtrIncrementalAlterConfigsResponse()
		response.Version = request.GetVersion()
		response.Resources = []kmsg.IncrementalAlterConfigsResponseResource{{ErrorCode: kerr.TopicAuthorizationFailed.Code}}
		return response, nil, true
	})
	f := &fixture{Cluster: &kafkatest.Cluster{}, t: t, config: streams.Config{
		AppID: "app", Brokers: broker.ListenAddrs(), StateDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler),
	}}
	_ = f.start(f.counting).fails("kafka-configs.sh", "--alter --topic app-by-value-repartition --add-config", "retention.ms=-1")
}

func TestKafkaAMissingOutputIsNotCreatedIfThatIsTurnedOff(t *testing.T) {
	f := setup(t, 2)
	f.config.Manage = streams.InternalTopics
	_ = f.start(f.counting).fails("--create --topic " + f.Prefix + "out --partitions 2 --config cleanup.policy=compact")
	if f.exists("out") {
		t.Error("the output was created")
	}
}

func TestKafkaATopicThatCannotBeCreatedNamesTheSettingToChange(t *testing.T) {
	f := setup(t, 1)
	f.config.ReplicationFactor = 1000
	_ = f.start(f.counting).fails("cannot create topic", "lower Config.ReplicationFactor")
	f.config.AppID = f.Prefix + strings.Repeat("a", 240-len(f.Prefix))
	_ = f.start(f.counting).fails("is too long", "shorten the AppID")
}

func TestKafkaADeletedOrReplacedTopicStopsTheApp(t *testing.T) {
	for _, topic := range []string{"in", "out", "app-by-value-repartition", "app-counts-changelog"} {
		t.Run(topic, func(t *testing.T) {
			f := countedTwo(t)
			f.DeleteTopic(f.t, topic)
			wantIs(t, f.start(f.counting).fails(f.Prefix+topic+`" was deleted or replaced`), streams.ErrDataLoss)
			f.CreateTopic(t, topic, 1)
			wantIs(t, f.start(f.counting).fails(f.Prefix+topic+`" was deleted or replaced`), streams.ErrDataLoss)
		})
	}
	t.Run("the meta topic", func(t *testing.T) {
		f := countedTwo(t)
		f.DeleteTopic(f.t, "app-meta")
		f.DeleteGroup(t, f.config.AppID)
		_ = f.start(f.counting).fails("holds no manifest", "a new AppID")
	})
	t.Run("while it runs", func(t *testing.T) {
		f := countedTwo(t)
		app := f.start(f.counting)
		f.send("in", "c=x")
		app.reaches("out", map[string]string{"x": "3"})
		f.DeleteTopic(f.t, "app-by-value-repartition")
		wantIs(t, app.fails(`app-by-value-repartition" was deleted or replaced`), streams.ErrDataLoss)
	})
}

func TestKafkaANamedInstancePicksUpANewBranch(t *testing.T) {
	f := setup(t, 1)
	f.config.InstanceID = "pod-0" // so that the broker hands it its old assignment
	f.CreateTopic(t, "other", 1)
	f.send("in", "a=x")
	app := f.start(f.counting)
	app.reaches("out", map[string]string{"x": "1"})
	app.stop()

	f.send("in", "a=x", "a=skip")
	f.send("other", "k=v")
	app = f.start(func(b *topology.Builder) {
		f.countByValue(kstream.Filter(kstream.From(b, f.topic("in")), func(_, v string) bool { return !strings.HasPrefix(v, "skip") }))
		kstream.To(kstream.From(b, f.topic("other")), f.topic("copy"))
	})
	app.reaches("copy", map[string]string{"k": "v"})
	app.reaches("out", map[string]string{"x": "2"})
	app.stop()
}

func TestKafkaAnotherProgramsGroupIsRefused(t *testing.T) {
	f := setup(t, 1)
	f.send("in", "a=x")
	consumer, err := kgo.NewClient(kgo.SeedBrokers(f.Brokers...), kgo.ConsumerGroup(f.config.AppID), kgo.ConsumeTopics(f.Prefix+"in"))
	f.check(err)
	f.check(consumer.CommitRecords(t.Context(), consumer.PollFetches(t.Context()).Records()...))
	consumer.Close()
	wantIs(t, f.start(f.counting).fails("belongs to another program"), streams.ErrIncompatible)
}

func TestKafkaADeletedStreamOutputNeedsOnlyARestart(t *testing.T) {
	f := setup(t, 1)
	copying := func(b *topology.Builder) { kstream.To(kstream.From(b, f.topic("in")), f.topic("out")) }
	app := f.start(copying)
	app.reaches("out", nil)
	f.DeleteTopic(f.t, "out")
	wantIs(t, app.fails("start the app again"), streams.ErrDataLoss)

	f.send("in", "a=1")
	f.start(copying).reaches("out", map[string]string{"a": "1"})
}
