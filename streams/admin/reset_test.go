package admin_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/admin"
)

func TestReset(t *testing.T) { resets.run(t, kafkatest.Fake) }

// plan waits for the markers of a stopped app's last transaction.
func (s *site) plan(id string) (plan *admin.ResetPlan, err error) {
	kafkatest.Eventually(s.t, id+" has stopped", func() bool {
		plan, err = s.client.PlanReset(s.t.Context(), s.Prefix+id)
		return !errors.Is(err, admin.ErrRunning)
	})
	return plan, err
}

func (s *site) reset(id string) *admin.ResetPlan {
	s.t.Helper()
	plan, err := s.plan(id)
	must(s.t, err)
	must(s.t, s.client.Reset(s.t.Context(), plan))
	return plan
}

func (s *site) wantRunning(err error, words ...string) {
	s.t.Helper()
	if !errors.Is(err, admin.ErrRunning) {
		s.t.Fatalf("got %v, want ErrRunning", err)
	}
	wantWords(s.t, err, words...)
}

func takeOver(c *streams.Config) { c.ExistingRows = streams.TakeOver }

var resets = scenarios{
	"TheAppStartsOverOnItsOldDiskAndItsNeighbourGoesOn": func(s *site) {
		s.counter("orders", "40")()
		s.counter("orders-eu", "40")
		s.topic("orders-mine-changelog", 1)
		plan := s.reset("orders")
		deleted := []string{"orders-by-value-changelog", "orders-by-value-repartition", "orders-totals-changelog", "orders-meta"}
		kept := []string{"lines", "orders-dead-letters", "orders.counts"}
		if !slices.Equal(plan.Delete, s.names(deleted...)) || !slices.Equal(plan.Keep, s.names(kept...)) {
			s.t.Errorf("the plan is %+v", plan)
		}
		for _, topic := range slices.Concat(deleted, kept, []string{"orders-mine-changelog", "orders-eu-totals-changelog", "orders-eu-meta"}) {
			if s.exists(topic) == slices.Contains(deleted, topic) {
				s.t.Errorf("topic %s exists: %v", topic, s.exists(topic))
			}
		}
		s.fill("lines", task.Murmur2, "more-")
		s.reaches("orders-eu.counts", map[string]string{"g0": "80", "g1": "80", "g2": "80"})
		s.counter("orders", "80", takeOver)
	},

	"NothingOfTheOldStateOutlivesIt": func(s *site) {
		s.counter("shop", "40")()
		s.DeleteTopic(s.t, "lines")
		s.topic("lines", 2)
		s.reset("shop")
		for _, header := range []string{"a", "b", "c"} {
			s.fill("lines", task.Murmur2, header)
		}
		s.counter("shop", "120", takeOver) // the old disk's rows would make it 160
	},

	"ItsAdviceLeavesNoStrayRow": func(s *site) {
		s.topic("lines", 2)
		s.write(s.line("lone", "rare"))
		s.fill("lines", task.Murmur2, "")
		stop := s.start("shop", s.counts("shop"))
		s.reaches("shop.counts", map[string]string{"g0": "40", "g1": "40", "g2": "40", "rare": "1"})
		stop()
		wantWords(s.t, s.reset("shop").Warnings, "--existing-rows take-over")
		s.DeleteTopic(s.t, "lines")
		s.counter("shop", "40", takeOver)
	},

	"ItIsRefusedWhileTheAppRuns": func(s *site) {
		s.counter("shop", "40")()
		plan, err := s.plan("shop")
		must(s.t, err)

		s.fill("lines", task.Murmur2, "more-")
		stop := s.counter("shop", "80", func(c *streams.Config) { c.InstanceID = "pod-0" })
		s.wantRunning(s.client.Reset(s.t.Context(), plan), "pod-0")
		stop()
		s.wantRunning(s.client.Reset(s.t.Context(), plan), "pod-0", "session")
		_, err = s.Admin.LeaveGroup(s.t.Context(), kadm.LeaveGroup(s.Prefix+"shop").InstanceIDs("pod-0"))
		must(s.t, err)

		abort := s.begin("shop/zombie", "shop.counts")
		s.wantRunning(s.client.Reset(s.t.Context(), plan), "transaction")
		abort()
		s.begin("shop-eu/alive", "lines")
		s.reset("shop")
	},

	"OneThatWasCutShortCanBeRunAgain": func(s *site) {
		s.counter("shop", "40")()
		s.truncate("lines", 3)
		stale, err := s.plan("shop")
		must(s.t, err)
		wantWords(s.t, stale.Warnings, "no longer has its first 3 offsets")
		s.DeleteGroup(s.t, s.Prefix+"shop")
		s.DeleteTopic(s.t, "shop-by-value-changelog")
		wantWords(s.t, s.client.Reset(s.t.Context(), stale), "has changed")
		if plan := s.reset("shop"); len(plan.Delete) != 3 || s.exists("shop-meta") {
			s.t.Errorf("the plan is %+v", plan)
		}
	},

	"ATopicThatMayBeAnothersStopsIt": func(s *site) {
		s.counter("shop", "40")()
		s.DeleteTopic(s.t, "shop-totals-changelog")
		s.topic("shop-totals-changelog", 2)
		s.fill("shop-totals-changelog", task.Murmur2, "")
		_, err := s.plan("shop")
		wantWords(s.t, err, "is not the one of that name", "--delete --topic")

		// Apps that have never claimed their topics may share one.
		s.stores("orders-eu", "rows")
		shared := s.Prefix + "orders-eu-rows-changelog"
		described, err := s.Admin.ListTopics(s.t.Context(), shared)
		must(s.t, err)
		manifest := meta.Manifest{
			Revision: 1, ID: "first", Manifest: plan.Manifest{Definitions: []plan.Definition{{Kind: plan.StoreResource, Name: "eu-rows"}}},
			Topics: map[string]meta.TopicRecord{shared: meta.TopicRecord{}.Seen(described[shared].ID, 1)},
		}
		s.topic("orders-meta", 1)
		must(s.t, s.Client.ProduceSync(s.t.Context(), manifest.Record(s.Prefix+"orders-meta")).FirstErr())
		_, err = s.plan("orders")
		wantWords(s.t, err, "also an internal topic of app")
	},

	"OnlyAManifestSaysWhatToDelete": func(s *site) {
		s.topic("ks-x-changelog", 1)
		_, err := s.plan("ks")
		wantWords(s.t, err, "no manifest")
		forged := &admin.ResetPlan{AppID: s.Prefix + "ks", Delete: s.names("ks-x-changelog")}
		if err := s.client.Reset(s.t.Context(), forged); err == nil || !s.exists("ks-x-changelog") {
			s.t.Errorf("a plan written by hand gives %v", err)
		}
	},
}
