//go:build integration

package admin_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams/admin"
)

func TestKafkaAudit(t *testing.T) { audits.run(t, kafkatest.Real) }

func TestKafkaSplitKeys(t *testing.T) { splitKeys.run(t, kafkatest.Real) }

func TestKafkaDescribe(t *testing.T) { descriptions.run(t, kafkatest.Real) }

func TestKafkaReset(t *testing.T) { resets.run(t, kafkatest.Real) }

func TestKafkaChanges(t *testing.T) { changes.run(t, kafkatest.Real) }

func TestKafkaNeighbours(t *testing.T) { neighbours.run(t, kafkatest.Real) }

func TestKafkaEachMissingACLIsNamed(t *testing.T) {
	broker := kafkatest.Secure(t)
	s := newSite(t, broker.Cluster)
	s.counter("shop", "40")()
	s.alter("shop-by-value-repartition", "retention.ms", "3600000")
	_, err := s.plan("shop")
	must(t, err)

	login := plain.Auth{User: kafkatest.User, Pass: kafkatest.Password}.AsMechanism()
	s.client, err = admin.Connect(t.Context(), admin.Config{Brokers: []string{broker.SASL}, ClientOptions: []kgo.Opt{kgo.SASL(login)}})
	must(t, err)
	defer s.client.Close()
	onTopics := func(operation kadm.ACLOperation, names ...string) {
		broker.Grant(t, kadm.NewACLs().Topics(s.names(names...)...).ResourcePatternType(kadm.ACLPatternPrefixed).Operations(operation))
	}
	onGroup := func(operation kadm.ACLOperation) {
		broker.Grant(t, kadm.NewACLs().Groups(s.Prefix+"shop").ResourcePatternType(kadm.ACLPatternLiteral).Operations(operation))
	}
	lacks := func(rule, name string) {
		t.Helper()
		report, err := s.client.Audit(t.Context(), admin.AuditOptions{AppID: s.Prefix + "shop"})
		must(t, err)
		wantWords(t, report, "lacks "+rule+` "`+s.Prefix+name)
		if report.Passed() {
			t.Errorf("it passes without %s", rule)
		}
	}

	lacks("Describe on group", "shop")
	onGroup(kadm.OpDescribe)
	lacks("Describe on the topics that start with", "shop-")
	onTopics(kadm.OpDescribe, "shop")
	lacks("Read on topic", "shop-meta")
	onTopics(kadm.OpRead, "shop-meta")
	lacks("Describe on topic", "lines")
	onTopics(kadm.OpDescribe, "lines")
	lacks("DescribeConfigs on topic", "shop-totals-changelog")
	onTopics(kadm.OpDescribeConfigs, "shop")
	lacks("Read on topic", "lines")
	onTopics(kadm.OpRead, "lines", "shop.counts")
	finding := s.wantAudit("shop", admin.AuditOptions{}, "at-risk expiring-repartition shop-by-value-repartition").Findings[0]

	wantWords(t, s.client.Fix(t.Context(), finding), "lacks AlterConfigs on topic")
	onTopics(kadm.OpAlterConfigs, "shop")
	must(t, s.client.Fix(t.Context(), finding))

	plan, err := s.plan("shop")
	must(t, err)
	onTopics(kadm.OpDelete, "shop-by")
	wantWords(t, s.client.Reset(t.Context(), plan), "nothing was deleted", "lacks Delete on topic")
	onTopics(kadm.OpDelete, "shop-")
	wantWords(t, s.client.Reset(t.Context(), plan), "lacks Delete on group")
	onGroup(kadm.OpDelete)
	must(t, s.client.Reset(t.Context(), plan))
}
