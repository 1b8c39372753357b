package admin_test

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/internal/testing/leakcheck"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/admin"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

// A site is one test's cluster. Its methods take names without the prefix.
type site struct {
	*kafkatest.Cluster
	t      *testing.T
	client *admin.Client
	state  string
}

type scenarios map[string]func(*site)

func (all scenarios) run(t *testing.T, cluster func(testing.TB) *kafkatest.Cluster) {
	for name, scenario := range all {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(newSite(t, cluster(t)))
		})
	}
}

func newSite(t *testing.T, c *kafkatest.Cluster) *site {
	client, err := admin.Connect(t.Context(), admin.Config{Brokers: c.Brokers})
	must(t, err)
	t.Cleanup(client.Close)
	return &site{Cluster: c, t: t, client: client, state: t.TempDir()}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *site) names(names ...string) (full []string) {
	for _, name := range names {
		full = append(full, s.Prefix+name)
	}
	return full
}

func (s *site) topic(name string, partitions int, settings ...string) {
	s.t.Helper()
	s.CreateTopic(s.t, name, partitions, settings...)
}

func (s *site) exists(name string) bool {
	listed, err := s.Admin.ListTopics(kadm.WithAuthorizedOps(s.t.Context()))
	must(s.t, err)
	return listed.Has(s.Prefix + name)
}

func (s *site) setting(topic, name string) string {
	described, err := s.Admin.DescribeTopicConfigs(s.t.Context(), s.Prefix+topic)
	must(s.t, err)
	for _, config := range described[0].Configs {
		if config.Key == name {
			return config.MaybeValue()
		}
	}
	return ""
}

func (s *site) alter(topic, name, value string) {
	s.t.Helper()
	_, err := s.Admin.AlterTopicConfigs(s.t.Context(), []kadm.AlterConfig{{Op: kadm.SetConfig, Name: name, Value: &value}}, s.Prefix+topic)
	must(s.t, err)
	kafkatest.Eventually(s.t, "the setting shows", func() bool { return s.setting(topic, name) == value })
}

func (s *site) newClient(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(s.Brokers...), kgo.MetadataMinAge(10*time.Millisecond),
		kgo.FetchMaxWait(100*time.Millisecond), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	must(s.t, err)
	s.t.Cleanup(client.Close)
	return client
}

// fill writes 120 keys, each after a header, whose values are "g0" to "g2" in turn.
func (s *site) fill(topic string, by task.Partitioner, header string) {
	s.t.Helper()
	ends, err := s.Admin.ListEndOffsets(s.t.Context(), s.Prefix+topic)
	must(s.t, err)
	var records []*kgo.Record
	for i := range 120 {
		key := fmt.Appendf(nil, "%skey-%d", header, i)
		records = append(records, &kgo.Record{
			Topic: s.Prefix + topic, Partition: by.Place(key, int32(len(ends[s.Prefix+topic]))), Key: key, Value: fmt.Appendf(nil, "g%d", i%3),
		})
	}
	must(s.t, s.newClient().ProduceSync(s.t.Context(), records...).FirstErr())
}

func (s *site) commit(group, topic string, offset int64) {
	s.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(s.Prefix+topic, 0, offset, -1)
	kafkatest.Eventually(s.t, "the group has an offset", func() bool { return s.Admin.CommitAllOffsets(s.t.Context(), s.Prefix+group, offsets) == nil })
}

func (s *site) truncate(topic string, below int64) {
	s.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(s.Prefix+topic, 0, below, -1)
	deleted, err := s.Admin.DeleteRecords(s.t.Context(), offsets)
	must(s.t, err)
	must(s.t, deleted.Error())
}

// begin leaves a transaction open on partition 0 of a topic, and returns what aborts it.
func (s *site) begin(id, topic string) (abort func()) {
	s.t.Helper()
	producer := s.newClient(kgo.TransactionalID(s.Prefix+id), kgo.TransactionTimeout(2*time.Minute))
	must(s.t, producer.BeginTransaction())
	must(s.t, producer.ProduceSync(s.t.Context(), &kgo.Record{Topic: s.Prefix + topic, Key: []byte("k"), Value: []byte("v")}).FirstErr())
	abort = sync.OnceFunc(func() { must(s.t, producer.EndTransaction(context.WithoutCancel(s.t.Context()), kgo.TryAbort)) })
	s.t.Cleanup(abort)
	return abort
}

func (s *site) text(name string) topology.Topic[string, string] {
	return topology.NewTopic(s.Prefix+name, serde.String(), serde.String())
}

// counting counts the rows of "lines" by their value, into a topic.
func (s *site) counting(b *topology.Builder, store string) topology.Table[string, string] {
	grouped := ktable.GroupBy(ktable.From(b, s.text("lines")), "by-value", serde.String(), func(_, value string) (string, bool) { return value, true })
	return ktable.MapValues(ktable.Count(grouped, store), func(_ string, n int64) (string, error) { return strconv.FormatInt(n, 10), nil })
}

// start runs a weir app, and returns what stops it.
func (s *site) start(id string, build func(*topology.Builder), adjust ...func(*streams.Config)) (stop func()) {
	s.t.Helper()
	b := topology.New()
	build(b)
	plan, err := b.Build()
	must(s.t, err)
	config := streams.Config{
		AppID: s.Prefix + id, Brokers: s.Brokers, StateDir: s.state, Memory: 32 << 20,
		OnFailure: streams.FailurePolicy{Undecodable: streams.DeadLetter},
		Logger:    slog.New(slog.NewTextHandler(s.t.Output(), &slog.HandlerOptions{Level: slog.LevelError})),
	}
	for _, f := range adjust {
		f(&config)
	}
	app, err := streams.New(plan, config)
	must(s.t, err)
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := app.Run(ctx); err != nil {
			s.t.Errorf("app %s: %v", id, err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	s.t.Cleanup(stop)
	return stop
}

func (s *site) counts(id string) func(*topology.Builder) {
	return func(b *topology.Builder) { ktable.To(s.counting(b, "totals"), s.text(id+".counts")) }
}

func (s *site) line(key, value string) *kgo.Record {
	return &kgo.Record{Topic: s.Prefix + "lines", Partition: task.Murmur2.Place([]byte(key), 2), Key: []byte(key), Value: []byte(value)}
}

// counter runs an app that counts "lines" into "<id>.counts", until each of the three counts is right.
func (s *site) counter(id, want string, adjust ...func(*streams.Config)) (stop func()) {
	s.t.Helper()
	if !s.exists("lines") {
		s.topic("lines", 2)
		s.fill("lines", task.Murmur2, "")
	}
	stop = s.start(id, s.counts(id), adjust...)
	s.reaches(id+".counts", map[string]string{"g0": want, "g1": want, "g2": want})
	return stop
}

func (s *site) reaches(topic string, want map[string]string) {
	s.t.Helper()
	reader := s.newClient(kgo.ConsumeTopics(s.Prefix+topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.MetadataMaxAge(200*time.Millisecond))
	defer reader.Close()
	got := map[string]string{}
	kafkatest.Eventually(s.t, fmt.Sprint(topic, " holds ", want), func() bool {
		if s.t.Failed() {
			s.t.FailNow()
		}
		ctx, cancel := context.WithTimeout(s.t.Context(), 100*time.Millisecond)
		defer cancel()
		reader.PollFetches(ctx).EachRecord(func(r *kgo.Record) {
			got[string(r.Key)] = string(r.Value)
			if r.Value == nil {
				delete(got, string(r.Key))
			}
		})
		return maps.Equal(got, want)
	})
}

// wantAudit audits an app, and compares all but the note on the cluster's size with
// findings written as "severity check topic...".
func (s *site) wantAudit(id string, options admin.AuditOptions, want ...string) admin.AppReport {
	s.t.Helper()
	options.AppID = s.Prefix + id
	report, err := s.client.Audit(s.t.Context(), options)
	must(s.t, err)
	if len(report.Unchecked) > 0 || len(report.Apps[0].Unchecked) > 0 {
		s.t.Fatalf("checks were not made: %+v", report)
	}
	var got []string
	for _, f := range report.Apps[0].Findings {
		if f.Loss == "" || f.Command+f.Advice == "" || len(f.Topics) == 0 {
			s.t.Errorf("a finding lacks its topic, its loss or its fix: %+v", f)
		}
		if f.Check != admin.CheckWeakReplication || f.Severity != admin.SeverityNote {
			got = append(got, strings.ReplaceAll(fmt.Sprint(f.Severity, " ", f.Check, " ", strings.Join(f.Topics, " ")), s.Prefix, ""))
		}
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		s.t.Fatalf("the findings are\n%q, want\n%q\n%+v", got, want, report)
	}
	if passes := !slices.ContainsFunc(want, func(f string) bool { return !strings.HasPrefix(f, "note") }); report.Passed() != passes {
		s.t.Fatalf("Passed is %v with %q", report.Passed(), got)
	}
	return report.Apps[0]
}

func (s *site) fixAll(report admin.AppReport) {
	s.t.Helper()
	for _, f := range report.Findings {
		if err := s.client.Fix(s.t.Context(), f); (err == nil) != f.Fixable {
			s.t.Fatalf("Fix gives %v for %+v", err, f)
		}
	}
}

func wantWords(t *testing.T, got any, words ...string) {
	t.Helper()
	for _, want := range words {
		if text := fmt.Sprintf("%+v", got); !strings.Contains(text, want) {
			t.Errorf("%q is not in %s", want, text)
		}
	}
}
