package admin_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/streams/admin"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestNeighbours(t *testing.T) { neighbours.run(t, kafkatest.Fake) }

// stores runs an app with one store until it has committed.
func (s *site) stores(id, store string) {
	s.t.Helper()
	if !s.exists("rows") {
		s.topic("rows", 1)
		s.fill("rows", task.Murmur2, "")
	}
	defer s.start(id, func(b *topology.Builder) { ktable.Materialize(ktable.From(b, s.text("rows")), store) })()
	kafkatest.Eventually(s.t, id+" has committed", func() bool {
		offsets, _ := s.Admin.FetchOffsets(s.t.Context(), s.Prefix+id)
		return offsets[s.Prefix+"rows"][0].At > 0
	})
}

// withRegistry registers subjects, in which "~" stands for the prefix, and gives the site's
// client the registry. It returns what lists the subjects that are left.
func (s *site) withRegistry(subjects []string, opts ...schemaregistry.Option) (left func() []string) {
	s.t.Helper()
	registry, err := sr.NewClient(sr.URLs(s.RegistryURL))
	must(s.t, err)
	for _, subject := range subjects {
		_, err := registry.CreateSchema(s.t.Context(), strings.Replace(subject, "~", s.Prefix, 1), sr.Schema{Schema: `"string"`})
		must(s.t, err)
	}
	s.client, err = admin.Connect(s.t.Context(), admin.Config{Brokers: s.Brokers, Registry: schemaregistry.New(registry, opts...)})
	must(s.t, err)
	s.t.Cleanup(s.client.Close)
	return func() []string {
		return slices.DeleteFunc(slices.Clone(subjects), func(subject string) bool {
			_, err := registry.SubjectVersions(s.t.Context(), strings.Replace(subject, "~", s.Prefix, 1))
			return err != nil
		})
	}
}

var neighbours = scenarios{
	"AResetDeletesTheSubjectsOfItsOwnTopicsOnly": func(s *site) {
		s.stores("shop", "totals")
		s.stores("shop-totals-changelog", "sums")
		s.topic("shop-totals-changelog-right", 1)
		own := []string{"~shop-totals-changelog-com.shop.Total", "~shop-totals-changelog-left-value", "~shop-totals-changelog-value"}
		others := []string{
			"~rows-value", "~shop-eu-totals-changelog-value", "~shop-totals-changelog-sums-changelog-value",
			"~shop-totals-changelog-right-value", ":.east:~shop-totals-changelog-key",
		}
		left := s.withRegistry(slices.Concat(own, others))
		plan := s.reset("shop")
		if got := strings.ReplaceAll(strings.Join(plan.Subjects, " "), s.Prefix, "~"); got != strings.Join(own, " ") || !slices.Equal(left(), others) {
			s.t.Errorf("the plan has %s, and these are left: %q", got, left())
		}
	},

	"AResetKeepsTheSubjectsThatWeirCannotHaveMade": func(s *site) {
		s.stores("shop", "totals")
		left := s.withRegistry([]string{"~shop-totals-changelog-value"}, schemaregistry.NoAutoRegister())
		if plan := s.reset("shop"); len(plan.Subjects) > 0 || len(left()) != 1 {
			s.t.Errorf("the plan is %+v, and these are left: %q", plan, left())
		}
	},

	"ALongerIDDoesNotTakeATopicThatAManifestLists": func(s *site) {
		s.stores("shop", "eu-totals")
		_, describeErr := s.client.Describe(s.t.Context(), s.Prefix+"shop-eu")
		_, planErr := s.plan("shop-eu")
		for _, err := range []error{describeErr, planErr} {
			if !errors.As(err, new(*admin.UnknownAppError)) {
				s.t.Errorf("an app that has never run gives %v", err)
			}
		}
		s.commit("shop-eu", "rows", 0)
		report := s.wantAudit("shop-eu", defaults)
		if !slices.Equal(report.Topics, s.names("rows")) {
			s.t.Errorf("its topics are %q", report.Topics)
		}
	},

	"ANameThatAnotherAppHasTakenOverIsLeftToIt": func(s *site) {
		const topic = "shop-eu-totals-changelog"
		s.stores("shop", "eu-totals")
		s.DeleteTopic(s.t, topic)
		s.stores("shop-eu", "totals")
		left := s.withRegistry([]string{"~" + topic + "-value"})
		wantWords(s.t, s.reset("shop").Warnings, `now belongs to app "`+s.Prefix+`shop-eu"`)
		if !s.exists(topic) || len(left()) != 1 {
			s.t.Errorf("the topic exists: %v; its subjects: %q", s.exists(topic), left())
		}
	},

	"TheCommandForKafkaStreamsNamesTheTopicsToDelete": func(s *site) {
		s.topic("in", 1)
		s.topic("ks-sums-changelog", 1, "cleanup.policy=compact")
		s.topic("ks-moved-repartition", 1, "retention.ms=-1")
		s.stores("ks-eu", "totals")
		s.fill("ks-moved-repartition", task.Murmur2, "")
		s.commit("ks", "ks-moved-repartition", 1)
		s.truncate("ks-moved-repartition", 5)
		report, err := s.client.Audit(s.t.Context(), admin.AuditOptions{AppID: s.Prefix + "ks"})
		must(s.t, err)
		wantWords(s.t, report, "--internal-topics "+strings.Join(s.names("ks-moved-repartition", "ks-sums-changelog"), ",")+" ")
	},
}
