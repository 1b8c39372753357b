package released

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/streams"
)

// writeFixture runs the first half of the input, and stops with work of every kind undone.
func writeFixture(t *testing.T, dir string) {
	if _, err := os.Stat(dir); err == nil {
		t.Fatalf("%s is there already, and a fixture never changes; give WEIR_FIXTURE a new name", dir)
	}
	c, stateDir := newCluster(t, "released"), t.TempDir()
	c.createInputs()
	c.feed(initial)
	calls := map[string]*atomic.Int64{"flushing": {}, "reading": {}}
	r := c.start(builder{delay: func(step string) {
		calls[step].Add(1)
		time.Sleep(1200 * ms) // longer than a commit lets tables flush, and shorter than it waits for a task
	}}, streams.Config{StateDir: stateDir, OnFailure: streams.FailurePolicy{UserError: streams.Skip}})
	r.drain()

	// The app records a horizon when it fixes this.
	c.alter(changelogOf("children-of"), map[string]string{"delete.retention.ms": "1000"})
	r.await("a horizon is closed", func() bool { return hasForm(c.peek(), "a horizon") })

	var withheld []string
	for _, next := range []struct {
		stage  stage
		suffix string
	}{{answersUnread, "-answers-repartition"}, {subscriptionsUnread, "-subscriptions-repartition"}, {repartitionsUnread, "-repartition"}} {
		for _, topic := range r.topicsRead() {
			if strings.HasSuffix(topic, next.suffix) && topic != appID+"-post-repartition" && !slices.Contains(withheld, topic) {
				c.withhold(topic)
				withheld = append(withheld, topic)
			}
		}
		c.feed(next.stage)
		r.drain(withheld...)
	}
	c.feed(interrupted)
	r.await("both slow steps have done some work", func() bool { return calls["flushing"].Load() > 1 && calls["reading"].Load() > 1 })
	r.stop()

	d := c.save()
	if aborts := r.app.Status().Aborts; aborts > 0 {
		t.Fatalf("%d commits failed, and a dump has no form for that; try again", aborts)
	}
	wantEveryForm(t, d)
	if t.Failed() {
		return
	}
	check(t, os.CopyFS(filepath.Join(dir, "state"), os.DirFS(stateDir)))
	check(t, os.WriteFile(filepath.Join(dir, "topics.txt"), d.text(), 0o644))
}

func (c *cluster) createInputs() {
	for _, scenario := range scenarios {
		for _, lines := range scenario.input {
			for _, r := range inputOf(c.t, lines) {
				if c.broker.TopicInfo(r.Topic) == nil {
					check(c.t, c.broker.CreateTopic(r.Topic, cmp.Or(scenario.partitions, 1), map[string]string{"retention.ms": "-1"}))
				}
			}
		}
	}
}

// withhold keeps the app from reading a topic. It returns once no fetch can be under way
// that would still get an answer. The test's own fetches, which never wait, pass.
func (c *cluster) withhold(topic string) {
	fault := c.broker.Fault(kfake.Fault{
		Keys: []kmsg.Key{kmsg.Fetch}, Topic: topic, Err: kerr.ReplicaNotAvailable, Count: -1,
		When: func(r kmsg.Request) bool { return r.(*kmsg.FetchRequest).MaxWaitMillis > 0 },
	})
	check(c.t, fault.Wait(c.t.Context(), 1))
}
