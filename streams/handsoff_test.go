package streams_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams"
)

// administer does what the commands in an error say, and returns their number.
func (f *fixture) administer(err error) (commands int) {
	f.t.Helper()
	for line := range strings.Lines(err.Error()) {
		words := strings.Fields(line)
		flag := func(name string) (values []string) {
			for i, word := range words {
				if word == name {
					values = append(values, strings.Trim(words[i+1], "'"))
				}
			}
			return values
		}
		switch {
		case slices.Contains(words, "kafka-topics.sh") && slices.Contains(words, "--create"):
			partitions, err := strconv.Atoi(flag("--partitions")[0])
			f.check(err)
			f.CreateTopic(f.t, flag("--topic")[0], partitions, flag("--config")...)
		case slices.Contains(words, "kafka-configs.sh") && slices.Contains(words, "--alter"):
			for pair := range strings.SplitSeq(flag("--add-config")[0], ",") {
				name, value, _ := strings.Cut(pair, "=")
				f.setAndSee(strings.TrimPrefix(flag("--topic")[0], f.Prefix), name, value)
			}
		default:
			continue
		}
		commands++
	}
	return commands
}

// setAndSee returns once the broker has taken up the setting.
func (f *fixture) setAndSee(topic, name, value string) {
	f.t.Helper()
	f.set(topic, name, value)
	kafkatest.Eventually(f.t, "the setting is in force", func() bool { return f.setting(topic, name) == value })
}

func TestKafkaAnAppThatManagesNoTopicsStartsOnceItsListIsDone(t *testing.T) {
	f := setup(t, 3)
	f.config.Manage, f.config.ReplicationFactor = streams.NoTopics, 1
	f.config.TopicConfig = map[string]string{"cleanup.policy": "compact", "leader.replication.throttled.replicas": "*"}
	f.CreateTopic(t, "app-by-value-repartition", 2, "cleanup.policy=compact")
	f.send("in", "a=x", "b=y", "c=x")

	before := f.snapshot()
	err := f.start(f.counting).fails(
		"--create --topic "+f.Prefix+"app-meta --partitions 1 --replication-factor 1 --config cleanup.policy=compact",
		"--create --topic "+f.Prefix+"app-counts-changelog --partitions 2 --replication-factor 1",
		"--create --topic "+f.Prefix+"out --partitions 2",
		"--alter --topic "+f.Prefix+"app-by-value-repartition --add-config cleanup.policy=delete,",
		"--config 'leader.replication.throttled.replicas=*'",
	)
	f.wantSnapshot(before)
	if got := f.administer(err); got != 4 {
		t.Errorf("got %d commands, want 4: %v", got, err)
	}

	app := f.start(f.counting)
	app.reaches("out", map[string]string{"x": "2", "y": "1"})
	app.stop()
	if log := f.log.String(); strings.Contains(log, "created a topic") || strings.Contains(log, "repaired") {
		t.Error("the app created or altered a topic")
	}
}

func TestKafkaAnAppThatManagesNoTopicsStopsAtAWrongSetting(t *testing.T) {
	const topic = "app-by-value-repartition"
	f := countedTwo(t)
	f.config.Manage = streams.NoTopics
	app := f.start(f.counting)
	f.send("in", "c=x")
	app.reaches("out", map[string]string{"x": "3"})

	f.setAndSee(topic, "retention.ms", "3600000")
	err := app.fails("has retention.ms=3600000", "--alter --topic "+f.Prefix+topic+" --add-config retention.ms=-1")
	if got := f.setting(topic, "retention.ms"); got != "3600000" {
		t.Errorf("the app altered the setting to %s", got)
	}
	_ = f.start(f.counting).fails("--add-config retention.ms=-1")

	f.administer(err)
	f.send("in", "d=x")
	app = f.start(f.counting)
	app.reaches("out", map[string]string{"x": "4"})
	app.stop()
}
