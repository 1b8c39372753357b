package admin_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/admin"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestChanges(t *testing.T) { changes.run(t, kafkatest.Fake) }

func generation(n int) func(*streams.Config) { return func(c *streams.Config) { c.Generation = n } }

func (s *site) editManifest(id string, edit func(*meta.Manifest)) {
	s.t.Helper()
	reader := meta.Reader{Topic: meta.Topic(s.Prefix + id), Client: s.Client, Options: []kgo.Opt{kgo.SeedBrokers(s.Brokers...)}}
	contents, err := reader.Read(s.t.Context())
	must(s.t, err)
	m := contents.Manifest
	m.Revision, m.ID = m.Revision+1, rand.Text()
	edit(m)
	s.write(m.Record(reader.Topic))
}

func asFirstFormat(m *meta.Manifest) { m.Tasks, m.Outputs = nil, nil }

func (s *site) awaitDescription(id, what string, is func(*admin.Description) bool) (d *admin.Description) {
	s.t.Helper()
	kafkatest.Eventually(s.t, what, func() bool {
		if s.t.Failed() {
			s.t.FailNow()
		}
		var err error
		d, err = s.client.Describe(s.t.Context(), s.Prefix+id)
		return err == nil && is(d)
	})
	return d
}

func (s *site) serves(generation int) *admin.Description {
	s.t.Helper()
	const id = "shop"
	return s.awaitDescription(id, "the generation serves, and has cleaned up", func(d *admin.Description) bool {
		return d.Generation == generation && d.Change == nil && len(d.Members) > 0 && !s.exists(id+"-totals-changelog") &&
			!slices.ContainsFunc(d.Topics, func(t admin.Topic) bool { return t.Role == admin.RoleLeftover })
	})
}

func (s *site) topicsOf(start string) []string {
	listed, err := s.Admin.ListTopics(kadm.WithAuthorizedOps(s.t.Context()))
	must(s.t, err)
	return slices.DeleteFunc(listed.Names(), func(name string) bool { return !strings.HasPrefix(name, s.Prefix+start) })
}

type unavailable struct{ serde.Serde[string] }

func (unavailable) Decode([]byte) (string, error) { return "", serde.ErrUnavailable }

// stalled runs a counter that takes no record, and so never catches up.
func (s *site) stalled(id string, adjust ...func(*streams.Config)) (stop func()) {
	return s.start(id, func(b *topology.Builder) {
		lines := ktable.From(b, topology.NewTopic[string, string](s.Prefix+"lines", serde.String(), unavailable{serde.String()}), topology.Revision(1))
		grouped := ktable.GroupBy(lines, "by-value", serde.String(), func(_, value string) (string, bool) { return value, true })
		ktable.To(ktable.MapValues(ktable.Count(grouped, "totals"), func(string, int64) (string, error) { return "wrong", nil }), s.text(id+".counts"))
	}, adjust...)
}

func (s *site) building(id string, number int) (stop func()) {
	stop = s.stalled(id, generation(number))
	s.awaitDescription(id, "a generation is building", func(d *admin.Description) bool { return len(d.Building) == 1 && len(d.Building[0].Members) == 1 })
	return stop
}

func (s *site) abandon(id string, generation int) (p *admin.ResetPlan) {
	s.t.Helper()
	var err error
	kafkatest.Eventually(s.t, "the generation has stopped", func() bool {
		p, err = s.client.PlanAbandon(s.t.Context(), s.Prefix+id, generation)
		return !errors.Is(err, admin.ErrRunning)
	})
	must(s.t, err)
	must(s.t, s.client.Reset(s.t.Context(), p))
	return p
}

func abandonedInAHandover(done bool) func(*site) {
	return func(s *site) {
		s.counter("shop", "40")()
		s.building("shop", 2)()
		s.editManifest("shop", func(m *meta.Manifest) { m.Version, m.Handover = m.Version+1, &plan.Handover{Successor: 2, Done: done} })
		if p := s.abandon("shop", 2); p.Resumes != 1 {
			s.t.Errorf("the plan is %+v", p)
		}
		s.fill("lines", task.Murmur2, "more-")
		s.counter("shop", "80")
		s.wantAudit("shop", defaults)
	}
}

var changes = scenarios{
	"AGenerationThatIsBuildingShowsAndCanBeAbandoned": func(s *site) {
		s.counter("shop", "40")
		stop := s.building("shop", 2)
		d := s.awaitDescription("shop", "it is described", func(*admin.Description) bool { return true })
		if next := d.Building[0]; d.Generation != 1 || d.Change != nil || next.Generation != 2 || next.Group != s.Prefix+"shop.g2" || next.Topics[0].Lag != 120 ||
			next.Change.Predecessor != 1 || next.Change.Stage != 1 || !slices.Equal(next.Change.Staged, s.names("shop.counts")) {
			s.t.Errorf("the change is %+v, and the next generation %+v", next.Change, next)
		}
		wantWords(s.t, d.Building[0].Topics, "-repartition Role:repartition", ".staged.v1-changelog Role:changelog")
		wantWords(s.t, s.wantAudit("shop", defaults).Assumed, "Generation 2, which is building")
		s.wantAudit("shop.g2", defaults)

		_, err := s.client.PlanAbandon(s.t.Context(), s.Prefix+"shop", 2)
		s.wantRunning(err, "shop.g2")
		for number, want := range map[int]string{0: "has no generation 0", 1: "serves", 3: "has no generation 3"} {
			_, err := s.client.PlanAbandon(s.t.Context(), s.Prefix+"shop", number)
			wantWords(s.t, err, want)
		}
		_, err = s.client.PlanReset(s.t.Context(), s.Prefix+"shop.g2")
		wantWords(s.t, err, "--generation 2")

		stop()
		s.abandon("shop", 2)
		if left := s.topicsOf("shop.g2"); len(left) > 0 {
			s.t.Errorf("it has left %q", left)
		}
		s.fill("lines", task.Murmur2, "more-")
		s.reaches("shop.counts", map[string]string{"g0": "80", "g1": "80", "g2": "80"})
		s.counter("shop", "80", generation(2))
		s.serves(2)
	},

	"AbandoningWithdrawsAHandoverThatIsPending": abandonedInAHandover(false),
	"AbandoningWithdrawsAHandoverThatIsDone":    abandonedInAHandover(true),

	"TheAppIDLeadsToTheGenerationThatServesAndAResetTakesThemAll": func(s *site) {
		s.counter("shop", "40")
		stop := s.counter("shop", "40", generation(3))
		if d := s.serves(3); d.AppID != s.Prefix+"shop" || d.Group != s.Prefix+"shop.g3" {
			s.t.Errorf("it is %+v", d)
		}
		wantWords(s.t, s.wantAudit("shop", defaults).Topics, "shop.g3-totals-changelog")
		_, err := s.client.Audit(s.t.Context(), admin.AuditOptions{AppID: s.Prefix + "nobody"})
		if unknown, _ := errors.AsType[*admin.UnknownAppError](err); unknown == nil || slices.Contains(unknown.Known, s.Prefix+"shop.g3") || !slices.Contains(unknown.Known, s.Prefix+"shop") {
			s.t.Errorf("the apps are %+v", unknown)
		}
		for number, want := range map[int]string{1: "has handed over", 3: "serves"} {
			_, err := s.client.PlanAbandon(s.t.Context(), s.Prefix+"shop", number)
			wantWords(s.t, err, want)
		}
		_, err = s.client.PlanReset(s.t.Context(), s.Prefix+"shop")
		s.wantRunning(err, "shop.g3")

		s.building("shop", 4)()
		stop()
		p := s.reset("shop")
		if !slices.Equal(p.Groups, s.names("shop", "shop.g3", "shop.g4")) || p.Delete[len(p.Delete)-1] != s.Prefix+"shop-meta" {
			s.t.Errorf("the plan is %+v", p)
		}
		if left := s.topicsOf("shop"); !slices.Equal(left, s.names("shop-dead-letters", "shop.counts")) {
			s.t.Errorf("it has left %q", left)
		}
		s.fill("lines", task.Murmur2, "more-")
		s.counter("shop", "80", takeOver)
	},

	"AResetThatStoppedBeforeTheFirstMetaTopicCanBeRunAgain": func(s *site) {
		s.counter("shop", "40")()
		stop := s.counter("shop", "40", generation(2))
		s.serves(2)
		stop()
		p, err := s.plan("shop")
		must(s.t, err)
		s.DeleteGroup(s.t, s.Prefix+"shop.g2")
		for _, topic := range p.Delete[:len(p.Delete)-1] {
			s.DeleteTopic(s.t, strings.TrimPrefix(topic, s.Prefix))
		}
		if p := s.reset("shop"); !slices.Equal(p.Delete, s.names("shop-meta")) {
			s.t.Errorf("the plan is %+v", p)
		}
	},

	"AReplayGoesToTheGenerationThatServes": func(s *site) {
		s.counter("shop", "40")()
		s.write(s.line("odd", "odd"))
		var fixed atomic.Bool
		s.start("shop", func(b *topology.Builder) {
			ktable.To(ktable.MapValues(ktable.From(b, s.text("lines")), func(key, value string) (string, error) {
				if key == "odd" && !fixed.Load() {
					return "", errors.New("it is odd")
				}
				return value, nil
			}), s.text("copy"))
		}, generation(2), func(c *streams.Config) { c.OnFailure.UserError = streams.DeadLetter })
		s.serves(2)
		fixed.Store(true)
		report, err := s.client.Replay(s.t.Context(), admin.ReplayOptions{AppID: s.Prefix + "shop"})
		if must(s.t, err); report.Replayed != 1 || report.Waiting {
			s.t.Errorf("the report is %+v", report)
		}
	},

	"AChangeShowsUntilItIsOverAndADroppedStoreHasNoTopic": func(s *site) {
		s.counter("shop", "40")()
		stop := s.stalled("shop")
		d := s.awaitDescription("shop", "a change shows", func(d *admin.Description) bool { return d.Change != nil })
		wantWords(s.t, d.Change, "Stage:1", "store totals", "output "+s.Prefix+"shop.counts")
		s.wantAudit("shop", defaults)
		stop()

		s.fill("lines", task.Murmur2, "more-")
		stop = s.start("shop", func(b *topology.Builder) { ktable.To(s.counting(b, "sums"), s.text("shop.counts")) })
		s.reaches("shop.counts", map[string]string{"g0": "80", "g1": "80", "g2": "80"})
		if d := s.serves(1); strings.Contains(fmt.Sprint(d.Steps, d.Topics), "totals") {
			s.t.Errorf("it is %+v", d)
		}
		s.wantAudit("shop", defaults)
		stop()
		s.reset("shop")
		if left := s.topicsOf("shop-"); !slices.Equal(left, s.names("shop-dead-letters")) {
			s.t.Errorf("it has left %q", left)
		}
	},

	"AGrownInputAndOutputAreFineAndAnInternalTopicIsNot": func(s *site) {
		grow := func(name string) {
			_, err := s.Admin.UpdatePartitions(s.t.Context(), 7, s.Prefix+name)
			must(s.t, err)
			s.awaitDescription("shop", name+" has grown", func(d *admin.Description) bool {
				return slices.ContainsFunc(d.Topics, func(t admin.Topic) bool { return t.Name == s.Prefix+name && t.Partitions == 7 })
			})
		}
		s.counter("shop", "40")()
		s.counter("old", "40")()
		s.editManifest("old", asFirstFormat)
		grow("lines")
		grow("shop.counts")
		s.wantAudit("shop", defaults)
		wantWords(s.t, s.wantAudit("old", defaults, "at-risk partition-count lines"), "Upgrade weir")

		s.fill("lines", task.Murmur2, "")
		s.fill("lines", task.Murmur2, "more-")
		stop := s.counter("shop", "80")
		s.awaitDescription("shop", "the input is rerouted", func(d *admin.Description) bool {
			return d.Change == nil && slices.Equal(d.Rerouted, s.names("lines"))
		})
		s.wantAudit("shop", defaults)
		stop()

		grow("shop-totals-changelog")
		s.DeleteTopic(s.t, "shop-"+s.Prefix+"lines.latest.v1-changelog")
		s.wantAudit("shop", defaults, "at-risk partition-count shop-totals-changelog", "lost topic-gone shop-lines.latest.v1-changelog")
	},
}
