package main

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

// All commands that read a topic do it as consume does.
func TestATopicIsReadWhereOtherClustersDiffer(t *testing.T) {
	for name, oddity := range map[string]func(o *kafkatest.Faulty, topic string){
		"a remote read is slow":       func(o *kafkatest.Faulty, topic string) { o.ReadRemotely(topic, time.Second) },
		"a remote read fails":         func(o *kafkatest.Faulty, topic string) { o.FailFetches(topic, kerr.UnknownServerError, 1) },
		"a broker has only just come": func(o *kafkatest.Faulty, topic string) { o.ForgetTopics(topic, 3) },
	} {
		for _, follow := range []string{"--follow=false", "--follow"} {
			t.Run(name+" "+follow, func(t *testing.T) {
				t.Parallel()
				o := kafkatest.NewFaulty(t)
				topic := o.CreateTopic(t, "in", 1)
				if err := o.Client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: []byte(`{"drink":"tea"}`)}).FirstErr(); err != nil {
					t.Fatal(err)
				}
				oddity(o, topic)
				p := weir(t, on(o.Cluster, "consume", "--topic", topic, follow)...)
				p.until("it shows the record", func() bool { return strings.Contains(p.stdout.String(), "tea") })
				if follow != "--follow" {
					p.wantExit(0)
				}
			})
		}
	}
}
