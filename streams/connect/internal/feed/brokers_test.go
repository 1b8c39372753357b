package feed_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams/connect/internal/feed"
)

func TestASinkGoesOnWhereOtherClustersDiffer(t *testing.T) {
	for name, oddity := range map[string]func(o *kafkatest.Faulty, topic string){
		"a remote read is slow":        func(o *kafkatest.Faulty, topic string) { o.ReadRemotely(topic, time.Second) },
		"a remote read fails":          func(o *kafkatest.Faulty, topic string) { o.FailFetches(topic, kerr.UnknownServerError, 1) },
		"a broker lacks the topic id":  func(o *kafkatest.Faulty, topic string) { o.FailFetches(topic, kerr.UnknownTopicID, 2) },
		"a policy keeps its own limit": func(o *kafkatest.Faulty, _ string) { o.RefuseSettings("max.message.bytes") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := kafkatest.NewFaulty(t)
			topic := o.CreateTopic(t, "in", 1)
			produce(t, o.Client, topic, "first", "bad", "second")
			oddity(o, topic)
			start(t, o.Cluster, feed.Options{Topic: topic}, "dead").wantValues(t, "first", "second")
		})
	}
}

func TestASinkWaitsForABrokerThatHasYetToHearOfAnyTopic(t *testing.T) {
	t.Parallel()
	o := kafkatest.NewFaulty(t)
	topic := o.CreateTopic(t, "in", 1)
	produce(t, o.Client, topic, "first")
	s := start(t, o.Cluster, feed.Options{Topic: topic}, "")
	s.wantValues(t, "first")
	left := o.ForgetTopics(topic, 3)
	s.until(t, "the broker has heard of the topic", func() bool { return left.Load() == 0 })
	produce(t, o.Client, topic, "second")
	s.wantValues(t, "first", "second")
}
