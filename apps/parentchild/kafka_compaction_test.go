//go:build integration

package main

import (
	"context"
	"testing"
	"time"

	"github.com/weirstreams/weir/bench/workload"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

func newFullJob(t *testing.T, c *kafkatest.Cluster, style string) *workload.Job {
	t.Helper()
	spec := workload.Typical(fullSize(t))
	spec.InsertsAndEdits = style == "stream"
	return newJob(t, c, workload.Config{Spec: spec})
}

// checkRepartitionSettings waits, as a broker learns of a change after the
// controller has accepted it.
func checkRepartitionSettings(t *testing.T, c *kafkatest.Cluster) {
	t.Helper()
	for _, topic := range appTopics(t, c, "-repartition") {
		for name, want := range map[string]string{"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"} {
			kafkatest.Eventually(t, topic+" has "+name+"="+want, func() bool { return setting(t, c, topic, name) == want })
		}
	}
}

func TestKafkaNothingIsLostWhenTheAppsTopicDefaultIsCompaction(t *testing.T) {
	t.Parallel()
	for _, style := range allStyles {
		t.Run(style, func(t *testing.T) {
			c := kafkatest.Real(t)
			job := newFullJob(t, c, style)
			load(t, job, job.Len())
			o := optionsFor(t, c, style)
			o.config.TopicConfig = compactDefault

			a := startApp(t, o)
			a.finish(t, c, job)

			checkRepartitionSettings(t, c)
			if a.logged("overruled", byParentTopic(c), "cleanup.policy=delete") == 0 {
				t.Error("the log does not say that the policy was overruled")
			}
			if got := setting(t, c, byParentTopic(c), "segment.ms"); got != compactDefault["segment.ms"] {
				t.Errorf("segment.ms is %s; a default that loses nothing must pass through", got)
			}
		})
	}
}

func TestKafkaNothingIsLostWhenTheBrokersDefaultIsCompaction(t *testing.T) {
	broker := kafkatest.Private(t, "log.cleanup.policy=compact", "log.roll.ms=100", "log.cleaner.min.cleanable.ratio=0.01",
		"log.cleaner.dedupe.buffer.size=16777216") // the cleaner wipes all of it for each pass over a partition
	if got := setting(t, broker, broker.CreateTopic(t, "plain", 1), "cleanup.policy"); got != "compact" {
		t.Fatalf("a plain topic has cleanup.policy=%s, so the broker's default is not compaction", got)
	}
	// Real deletes each style's topics, which the cleaner would else keep working on.
	t.Setenv("WEIR_BROKERS", broker.Brokers[0])

	for _, style := range allStyles {
		t.Run(style, func(t *testing.T) {
			c := kafkatest.Real(t)
			job := newFullJob(t, c, style)
			load(t, job, job.Len())

			startApp(t, optionsFor(t, c, style)).finish(t, c, job)

			checkRepartitionSettings(t, c)
		})
	}
}

func TestKafkaRepartitionTopicThatExistsCompactedIsRepaired(t *testing.T) {
	t.Parallel()
	for _, style := range allStyles {
		t.Run(style, func(t *testing.T) {
			c := kafkatest.Real(t)
			var settings []string
			for name, value := range compactDefault {
				settings = append(settings, name+"="+value)
			}
			topic := c.CreateTopic(t, byParentTopic(c), 4, settings...)
			job := newFullJob(t, c, style)
			load(t, job, job.Len())

			a := startApp(t, optionsFor(t, c, style))
			a.finish(t, c, job)

			checkRepartitionSettings(t, c)
			if a.logged("repaired", topic, "cleanup.policy=compact") == 0 {
				t.Error("the log does not tell of the repair")
			}
			if sum(t, c.Admin.ListEndOffsets, topic) == 0 {
				t.Errorf("the app did not use topic %q", topic)
			}
		})
	}
}

func TestKafkaNothingIsLostWhileSomeoneKeepsSwitchingToCompaction(t *testing.T) {
	t.Parallel()
	for _, style := range allStyles {
		t.Run(style, func(t *testing.T) {
			c := kafkatest.Real(t)
			job := newFullJob(t, c, style)
			load(t, job, job.Len()*9/10)

			a := startApp(t, optionsFor(t, c, style))
			a.until(t, "the app has started", func() bool { return a.logged("msg=started") > 0 })
			stopSwitching := keepCompacting(t, c, appTopics(t, c, "-repartition"))
			// The rest is held back so that, however fast the app is, it has work
			// left after a repair has been undone.
			a.until(t, "the running app has made a repair", func() bool { return a.logged("repaired", byParentTopic(c)) > 0 })
			a.until(t, "the repair is undone", func() bool { return setting(t, c, byParentTopic(c), "cleanup.policy") == "compact" })
			load(t, job, job.Len())
			a.awaitCaughtUp(t, c, job)
			stopSwitching()

			checkRepartitionSettings(t, c)
			a.finish(t, c, job)
		})
	}
}

// keepCompacting undoes each repair of the topics, as a configuration tool would.
func keepCompacting(t *testing.T, c *kafkatest.Cluster, topics []string) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for tick := time.Tick(200 * time.Millisecond); ctx.Err() == nil; <-tick {
			// A cancelled request could still take effect after stop has returned.
			if err := compactEagerly(context.WithoutCancel(ctx), c, topics...); err != nil {
				t.Errorf("cannot switch %v to compaction: %v", topics, err)
				return
			}
		}
	}()
	stop = func() {
		cancel()
		<-done
	}
	t.Cleanup(stop)
	return stop
}
