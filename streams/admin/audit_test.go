package admin_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams/admin"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

var defaults admin.AuditOptions

func TestAudit(t *testing.T) { audits.run(t, kafkatest.Fake) }

var audits = scenarios{
	"AHealthyWeirAppPassesRunningAndStopped": func(s *site) {
		stop := s.counter("shop", "40")
		report := s.wantAudit("shop", defaults)
		if report.Engine != admin.EngineWeir || len(report.Findings) != 1 {
			s.t.Errorf("want weir, and the note on one broker: %+v", report)
		}
		stop()
		s.wantAudit("shop", defaults)
	},

	"AWeirAppsSettingsAreFoundAndFixed": func(s *site) {
		s.counter("shop", "40")()
		s.alter("shop-by-value-repartition", "cleanup.policy", "compact")
		s.alter("shop-totals-changelog", "cleanup.policy", "delete")
		s.alter("shop-totals-changelog", "delete.retention.ms", "100")
		s.alter("shop-meta", "cleanup.policy", "compact,delete")
		s.alter("shop.counts", "unclean.leader.election.enable", "true")
		s.fixAll(s.wantAudit("shop", defaults,
			"at-risk compacted-repartition shop-by-value-repartition", "at-risk deleting-changelog shop-totals-changelog",
			"at-risk brief-tombstones shop-totals-changelog", "at-risk deleting-changelog shop-meta", "at-risk unclean-election shop.counts"))
		s.wantAudit("shop", defaults)

		reader := meta.Reader{Topic: s.Prefix + "shop-meta", Client: s.Client, Options: []kgo.Opt{kgo.SeedBrokers(s.Brokers...)}}
		contents, err := reader.Read(s.t.Context())
		must(s.t, err)
		if contents.SafeOffset(s.Prefix+"shop-totals-changelog", 0) == 0 {
			s.t.Error("the fix hid from the app that its disks may have missed deletions")
		}
		s.fill("lines", task.Murmur2, "more-")
		s.counter("shop", "80")
	},

	"AWeirAppsLostTopicsAreFound": func(s *site) {
		s.counter("shop", "40")()
		s.DeleteTopic(s.t, "shop-totals-changelog")
		s.DeleteTopic(s.t, "shop-by-value-repartition")
		s.topic("shop-by-value-repartition", 2, "retention.ms=-1")
		report := s.wantAudit("shop", defaults, "lost topic-gone shop-totals-changelog", "lost topic-gone shop-by-value-repartition",
			"lost offset-out-of-range shop-by-value-repartition")
		wantWords(s.t, report, "(--generation) at 2")
		s.fill("lines", task.Murmur2, "more-")
		stop := s.counter("shop", "80", generation(2))
		s.serves(2)
		s.wantAudit("shop", defaults)
		stop()
		s.DeleteTopic(s.t, "shop.g2-meta")
		wantWords(s.t, s.wantAudit("shop", defaults, "lost topic-gone shop.g2-meta"), "--existing-rows take-over")
	},

	"AGapIsFoundAfterTheGroupHasExpired": func(s *site) {
		s.counter("shop", "40")()
		s.fill("lines", task.Murmur2, "more-")
		s.DeleteGroup(s.t, s.Prefix+"shop")
		s.truncate("lines", 5) // which it has read
		s.wantAudit("shop", defaults)
		s.truncate("lines", -1)
		wantWords(s.t, s.wantAudit("shop", defaults, "lost offset-out-of-range lines"), "--reset-offsets --topic "+s.Prefix+"lines:0 --to-earliest")
	},

	"WeirMindsPlacementOnlyWhereItJoinsInPlace": func(s *site) {
		s.topic("lines", 2)
		s.topic("groups", 2)
		pair := func(_, left, right string) (string, error) { return left + right, nil }
		apps := map[string]func(*topology.Builder){
			"moved": func(b *topology.Builder) {
				ktable.To(ktable.Join(ktable.From(b, s.text("groups")), s.counting(b, "totals"), pair), s.text("a"))
			},
			"inplace": func(b *topology.Builder) {
				ktable.To(ktable.Join(ktable.From(b, s.text("groups")), ktable.From(b, s.text("lines")), pair), s.text("b"))
			},
			"merged": func(b *topology.Builder) {
				both := kstream.MergeInPlace(kstream.From(b, s.text("groups")), kstream.From(b, s.text("lines")))
				kstream.To(both, s.text("c"))
			},
		}
		for id, build := range apps {
			stop := s.start(id, build)
			kafkatest.Eventually(s.t, id+" has joined its group", func() bool {
				d, err := s.client.Describe(s.t.Context(), s.Prefix+id)
				return err == nil && len(d.Members) == 1 && len(d.Members[0].Partitions) > 0
			})
			stop()
		}
		s.fill("lines", task.Murmur2, "")
		s.fill("groups", task.CRC32, "")
		s.wantAudit("moved", defaults)
		s.wantAudit("inplace", defaults)
		wantWords(s.t, s.wantAudit("inplace", admin.AuditOptions{Joins: [][]string{s.names("groups", "lines")}}, "note partitioner groups lines"), "reroutes")

		for id := range apps {
			s.editManifest(id, func(m *meta.Manifest) {
				asFirstFormat(m)
				if id == "merged" {
					m.Definitions = append(m.Definitions, plan.Definition{Kind: plan.MergeResource, Name: "of " + strings.Join(m.Inputs, ", ")})
				}
			})
		}
		s.wantAudit("moved", defaults)
		s.wantAudit("merged", defaults)
		wantWords(s.t, s.wantAudit("inplace", defaults, "at-risk partitioner groups lines"), "CRC32", "Murmur2", "upgrade weir")
	},

	"KafkaStreamsTopicsAreJudgedByTheirKind": func(s *site) {
		s.topic("in", 1)
		s.commit("ks", "in", 0)
		s.topic("ks-good-repartition", 1, "retention.ms=-1")
		s.topic("ks-old-repartition", 1, "retention.ms=9223372036854775807")
		s.topic("ks-good-changelog", 1, "cleanup.policy=compact")
		s.topic("ks-windows-changelog", 1, "cleanup.policy=compact,delete", "retention.ms=90000000")
		s.fill("ks-windows-changelog", task.Murmur2, "")
		s.truncate("ks-windows-changelog", 10)
		wantWords(s.t, s.wantAudit("ks", defaults).Assumed, "windowed")

		s.topic("ks-a-repartition", 1, "cleanup.policy=compact")
		s.topic("ks-b-repartition", 1, "retention.ms=-1", "retention.bytes=1000000")
		s.topic("ks-fk-subscription-response-topic", 1, "retention.ms=3600000")
		s.topic("ks-c-changelog", 1, "cleanup.policy=compact,delete")
		s.topic("ks-d-changelog", 1, "cleanup.policy=delete")
		s.fill("ks-d-changelog", task.Murmur2, "")
		s.truncate("ks-d-changelog", 10)
		s.fixAll(s.wantAudit("ks", defaults, "at-risk compacted-repartition ks-a-repartition", "at-risk expiring-repartition ks-b-repartition",
			"at-risk expiring-repartition ks-fk-subscription-response-topic", "at-risk deleting-changelog ks-c-changelog",
			"at-risk deleting-changelog ks-d-changelog", "lost records-gone ks-d-changelog"))
		s.wantAudit("ks", defaults, "lost records-gone ks-d-changelog")
		if got := s.setting("ks-a-repartition", "retention.ms"); got != "-1" {
			s.t.Errorf("the fix left retention.ms=%s to delete what compaction did", got)
		}
	},

	"APurgedOutputIsFoundAndItsAdviceWorks": func(s *site) {
		s.topic("shop.counts", 1, "cleanup.policy=compact,delete")
		s.counter("shop", "40")()
		s.wantAudit("shop", defaults, "at-risk expiring-output shop.counts")
		s.truncate("shop.counts", 1)
		wantWords(s.t, s.wantAudit("shop", defaults, "at-risk expiring-output shop.counts", "lost records-gone shop.counts"), "(--generation) at 2")

		s.alter("shop.counts", "cleanup.policy", "compact")
		s.counter("shop", "40", generation(2))
		s.serves(2)
		s.wantAudit("shop", defaults)
	},

	"AnAppIsNotTakenForOneWithALongerID": func(s *site) {
		s.topic("in", 1)
		s.commit("orders", "in", 0)
		s.commit("orders-eu", "in", 0)
		s.commit("reader", "in", 0)
		s.topic("orders-sums-changelog", 1, "cleanup.policy=compact")
		s.topic("orders-eu-sums-repartition", 1, "cleanup.policy=compact")
		s.topic("orders-us-KSTREAM-MAP-0000000001-repartition", 1, "cleanup.policy=compact") // whose group has expired
		s.topic("nobody-x-changelog", 1)
		s.topic("orders-meta", 1)
		s.fill("orders-meta", task.Murmur2, "")
		wantWords(s.t, s.wantAudit("orders", defaults).Assumed, "orders-eu-sums-repartition")
		s.wantAudit("orders-eu", defaults, "at-risk compacted-repartition orders-eu-sums-repartition")

		_, err := s.client.Audit(s.t.Context(), admin.AuditOptions{AppID: s.Prefix + "odrers"})
		unknown, ok := errors.AsType[*admin.UnknownAppError](err)
		if !ok {
			s.t.Fatalf("got %v, want an unknown app", err)
		}
		own := slices.DeleteFunc(unknown.Known, func(id string) bool { return len(id) < len(s.Prefix) || id[:len(s.Prefix)] != s.Prefix })
		if want := s.names("orders", "orders-eu", "orders-us"); !slices.Equal(own, want) {
			s.t.Errorf("the apps are %q, want %q", own, want)
		}
	},

	"AGokaGroupIsJudgedByItsTableAndLoop": func(s *site) {
		s.topic("clicks", 4)
		s.commit("counter", "clicks", 0)
		s.topic("counter-table", 4, "cleanup.policy=compact")
		s.topic("counter-loop", 4, "retention.ms=-1")
		for _, topic := range []string{"clicks", "counter-table", "counter-loop"} {
			s.fill(topic, task.FNV1a, "")
		}
		if report := s.wantAudit("counter", defaults); report.Engine != admin.EngineGoka {
			s.t.Errorf("the engine is %s", report.Engine)
		}
		s.alter("counter-loop", "retention.ms", "3600000")
		s.alter("counter-table", "cleanup.policy", "delete")
		s.fill("clicks", task.Murmur2, "java-")
		s.fixAll(s.wantAudit("counter", defaults, "at-risk expiring-repartition counter-loop", "at-risk deleting-changelog counter-table",
			"at-risk partitioner clicks counter-loop counter-table"))
		s.wantAudit("counter", defaults, "at-risk expiring-repartition counter-loop", "at-risk partitioner clicks counter-loop counter-table")
	},

	"NamedJoinsAreCompared": func(s *site) {
		const seven, eight = "\x00\x00\x00\x00\x07", "\x00\x00\x00\x00\x08"
		for _, topic := range []string{"a", "same", "crc", "other-id"} {
			s.topic(topic, 12)
		}
		s.topic("narrow", 6)
		s.fill("a", task.Murmur2, seven)
		s.fill("same", task.Murmur2, seven)
		s.fill("crc", task.CRC32, seven)
		s.fill("other-id", task.Murmur2, eight)
		s.commit("app", "a", 0)
		joins := admin.AuditOptions{Joins: [][]string{s.names("a", "same"), s.names("a", "crc"), s.names("a", "other-id"), s.names("a", "narrow")}}
		report := s.wantAudit("app", joins, "at-risk partitioner a crc", "at-risk key-schema a other-id", "at-risk partition-count a narrow")
		wantWords(s.t, report, "schema id 7", "schema id 8", "has 12", "has 6", "CRC32")

		for _, tight := range []admin.AuditOptions{{SampleBytes: 1}, {SampleTime: time.Nanosecond}} {
			tight.AppID, tight.Joins = s.Prefix+"app", joins.Joins[:1]
			cut, err := s.client.Audit(s.t.Context(), tight)
			must(s.t, err)
			wantWords(s.t, cut.Apps[0].Unchecked, "sampling has reached its limit")
			if cut.Passed() {
				s.t.Error("an audit that was cut short has passed")
			}
		}
	},

	"APurgedRepartitionTopicIsJudgedByItsChangelog": func(s *site) {
		s.topic("parents", 4)
		s.topic("ks-kids-repartition", 4, "retention.ms=-1")
		s.topic("ks-kids-changelog", 4, "cleanup.policy=compact")
		s.fill("parents", task.CRC32, "")
		s.fill("ks-kids-changelog", task.Murmur2, "")
		joins := admin.AuditOptions{Joins: [][]string{s.names("parents", "ks-kids-repartition")}}
		s.wantAudit("ks", joins, "at-risk partitioner ks-kids-repartition parents")
	},

	"OffsetsOutsideTheLogAreFound": func(s *site) {
		s.topic("in", 1)
		s.fill("in", task.Murmur2, "")
		s.truncate("in", 50)
		s.commit("app", "in", 50)
		s.wantAudit("app", defaults)
		s.commit("app", "in", 20)
		wantWords(s.t, s.wantAudit("app", defaults, "lost offset-out-of-range in"), "30 offsets")
		s.commit("app", "in", 121)
		wantWords(s.t, s.wantAudit("app", defaults, "lost offset-out-of-range in"), "past the end")
	},

	"ATransactionHangsOnceItIsOld": func(s *site) {
		s.topic("in", 1)
		s.commit("app", "in", 0)
		abort := s.begin("upstream", "in")
		s.wantAudit("app", defaults)
		impatient := admin.AuditOptions{HangingAfter: time.Nanosecond}
		wantWords(s.t, s.wantAudit("app", impatient, "at-risk hanging-transaction in"), "--transactionalId "+s.Prefix+"upstream")
		abort()
		s.wantAudit("app", impatient)
	},
}

func TestAuditWithoutAnIDFindsEveryApp(t *testing.T) {
	s := newSite(t, kafkatest.Fake(t))
	s.counter("shop", "40")()
	for group, topic := range map[string]string{"ks": "ks-x-repartition", "goka": "goka-table", "reader": "nobody-x-changelog"} {
		s.commit(group, "lines", 0)
		s.topic(topic, 2)
	}
	report, err := s.client.Audit(t.Context(), defaults)
	must(t, err)
	var got []string
	for _, app := range report.Apps {
		got = append(got, app.AppID+" "+string(app.Engine))
	}
	if want := s.names("goka goka", "ks kafka-streams", "shop weir"); !slices.Equal(got, want) || !slices.Equal(report.Strays, s.names("nobody-x-changelog")) {
		t.Errorf("the apps are %q, want %q; the strays are %q", got, want, report.Strays)
	}
}
