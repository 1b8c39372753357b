package admin_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams/admin"
)

// faults returns the checks that a connector fails, from an audit of the whole cluster.
func (s *site) faults(id string, engine admin.Engine) (checks string, findings []admin.Finding) {
	s.t.Helper()
	report, err := s.client.Audit(s.t.Context(), admin.AuditOptions{})
	must(s.t, err)
	i := slices.IndexFunc(report.Apps, func(app admin.AppReport) bool { return app.AppID == s.Prefix+id })
	if i < 0 || report.Apps[i].Engine != engine || len(report.Apps[i].Unchecked)+len(report.Unchecked) > 0 {
		s.t.Fatalf("the report is %+v", report)
	}
	var names []string
	for _, f := range report.Apps[i].Findings {
		if f.Check != admin.CheckWeakReplication {
			names, findings = append(names, fmt.Sprint(f.Check, " ", f.Severity)), append(findings, f)
		}
	}
	return strings.Join(names, ", "), findings
}

func (s *site) wantFaults(id string, engine admin.Engine, want string) []admin.Finding {
	s.t.Helper()
	got, findings := s.faults(id, engine)
	if got != want {
		s.t.Fatalf("it finds %q, want %q: %+v", got, want, findings)
	}
	return findings
}

func TestAuditOfASource(t *testing.T) {
	s := newSite(t, kafkatest.Fake(t))
	s.topic("source-checkpoint", 1, "cleanup.policy=compact")
	s.topic("orders", 1, "cleanup.policy=compact")
	s.topic("other-checkpoint", 1)
	for topic, key := range map[string]string{"source-checkpoint": "checkpoint", "other-checkpoint": "7"} {
		must(t, s.Client.ProduceSync(t.Context(), &kgo.Record{Topic: s.Prefix + topic, Key: []byte(key), Value: []byte("{}")}).FirstErr())
	}
	want := func(checks string) []admin.Finding {
		t.Helper()
		return s.wantFaults("source", admin.EnginePostgresSource, checks)
	}
	want("") // with no way to read the checkpoint

	source := admin.Source{Mode: "stream", Slot: "weir_source", Checkpoint: time.Now(), Tables: []admin.SourceTable{{Table: "orders", Topic: s.Prefix + "orders"}}}
	client, err := admin.Connect(t.Context(), admin.Config{Brokers: s.Brokers, DescribeSource: func(_ context.Context, id string) (*admin.Source, error) {
		if id != s.Prefix+"source" {
			t.Errorf("%q is taken for a source", id)
		}
		return new(source), nil
	}})
	must(t, err)
	defer client.Close()
	s.client = client
	want("")

	s.alter("source-checkpoint", "cleanup.policy", "compact,delete")
	s.alter("orders", "cleanup.policy", "compact,delete")
	for _, f := range want("expiring-output at-risk, deleting-changelog at-risk") {
		must(t, client.Fix(t.Context(), f))
	}
	want("")

	source.Stopped = true
	want("stopped-source note")
	source.Checkpoint = time.Now().Add(-time.Hour)
	if f := want("stopped-source at-risk")[0]; !strings.Contains(f.Loss, "weir_source") || !strings.Contains(f.Command, "postgres drop") {
		t.Errorf("the finding is %+v", f)
	}
	source.SlotGone = new(true)
	if f := want("stopped-source note")[0]; !strings.Contains(f.Problem, "is gone") || f.Command != "" {
		t.Errorf("the finding is %+v", f)
	}
	source.Mode, source.Slot, source.SlotGone = "poll", "", nil
	want("stopped-source note")

	source.Checkpoint, source.Stopped = time.Now(), false
	source.Tables = append(source.Tables, admin.SourceTable{Table: "lines", Error: "it has no key"}, admin.SourceTable{Table: "gone", Topic: s.Prefix + "gone"})
	s.alter("orders", "cleanup.policy", "delete")
	if f := want("topic-gone lost, expiring-output at-risk, parked-table at-risk")[1]; f.Fixable {
		t.Error("a fix would compact a topic that has kept each change")
	}
	if _, err := client.PlanReset(t.Context(), s.Prefix+"source"); err == nil || !strings.Contains(err.Error(), "is a connector") {
		t.Errorf("PlanReset gives %v", err)
	}
}

func TestAuditOfASinkThatIsBehind(t *testing.T) {
	s := newSite(t, kafkatest.Fake(t))
	s.topic("rows", 1, "cleanup.policy=compact", "delete.retention.ms=86400000")
	s.topic("sink-x-changelog", 1) // which is no sink's
	for range 3 {
		must(t, s.Client.ProduceSync(t.Context(), &kgo.Record{Topic: s.Prefix + "rows", Key: []byte("k"), Timestamp: time.Now().Add(-20 * time.Hour)}).FirstErr())
	}
	want := func(offset int64, caughtUp time.Duration, checks string) []admin.Finding {
		t.Helper()
		var offsets kadm.Offsets
		offsets.Add(kadm.Offset{
			Topic: s.Prefix + "rows", At: offset, LeaderEpoch: -1,
			Metadata: fmt.Sprintf(`{"weirPostgres":1,"table":"rows","caughtUp":%d}`, time.Now().Add(-caughtUp).UnixMilli()),
		})
		kafkatest.Eventually(t, "the group has an offset", func() bool { return s.Admin.CommitAllOffsets(t.Context(), s.Prefix+"sink", offsets) == nil })
		return s.wantFaults("sink", admin.EnginePostgresSink, checks)
	}
	want(3, 20*time.Hour, "")
	want(1, time.Hour, "")
	f := want(1, 13*time.Hour, "lagging-sink at-risk")[0]
	_, value, _ := strings.Cut(f.Command, "--add-config delete.retention.ms=")
	s.alter("rows", "delete.retention.ms", value)
	want(1, 13*time.Hour, "")

	s.alter("rows", "cleanup.policy", "delete")
	s.alter("rows", "retention.ms", "172800000")
	want(1, 0, "")
	s.alter("rows", "retention.ms", "86400000")
	want(1, 0, "lagging-sink at-risk")
	s.alter("rows", "retention.ms", "-1")
	s.alter("rows", "retention.bytes", "1000000000")
	want(1, 0, "lagging-sink at-risk")

	s.truncate("rows", 3)
	if f := want(1, 0, "offset-out-of-range lost")[0]; !strings.HasPrefix(f.Command, "weir reset") {
		t.Errorf("the finding is %+v", f)
	}
}
