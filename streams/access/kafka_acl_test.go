//go:build integration

package access_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/testing/checkout"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/access"
	"github.com/weirstreams/weir/streams/admin"
	"github.com/weirstreams/weir/streams/query"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

const (
	group        = "(group)"
	transactions = "(transactions)"
	repartition  = "app-by-name-repartition"
	changelog    = "app-counts-changelog"
	metaTopic    = "app-meta"
)

// resources gives each row of the table in the docs its counterparts in [site.counting].
var resources = map[string][]string{
	"group `<app>`": {group}, "transactional ids that start with `<app>/`": {transactions},
	"input topics": {"in"}, "global tables' topics": {"names"}, "output and dead-letter topics": {"out", "app-dead-letters"},
	"topics that `Route` picks": {"routed"}, "`<app>-*-repartition`": {repartition}, "`<app>-*-changelog`": {changelog}, "`<app>-meta`": {metaTopic},
}

// modes are the table's columns, by their streams.Manage.
var modes = []string{streams.AllTopics: "AllTopics", streams.InternalTopics: "InternalTopics", streams.NoTopics: "NoTopics"}

type right struct{ operation, resource string }

func documented(t *testing.T, manage streams.Manage) (rights []right) {
	t.Helper()
	page, err := os.ReadFile("../../docs/security.md")
	check(t, err)
	_, table, _ := strings.Cut(string(page), "| resource | `"+strings.Join(modes, "` | `")+"` |\n|---|---|---|---|\n")
	table, _, _ = strings.Cut(table, "\n\n")
	for row := range strings.SplitSeq(table, "\n") {
		cells := strings.Split(strings.Trim(row, "| "), " | ")
		if resources[cells[0]] == nil {
			t.Fatalf("docs/security.md has the row %q in its table of ACLs, which this test does not know", row)
		}
		for operation := range strings.SplitSeq(cells[1+manage], ", ") {
			for _, resource := range resources[cells[0]] {
				rights = append(rights, right{operation, resource})
			}
		}
	}
	return rights
}

func (s *site) rule(r right) *kadm.ACLBuilder {
	operation, err := kmsg.ParseACLOperation(r.operation)
	check(s.t, err)
	rule := kadm.NewACLs().Operations(operation).ResourcePatternType(kadm.ACLPatternLiteral)
	switch r.resource {
	case group:
		return rule.Groups(s.app)
	case transactions:
		return rule.TransactionalIDs(s.app + "/").ResourcePatternType(kadm.ACLPatternPrefixed)
	}
	return rule.Topics(s.Prefix + r.resource)
}

// naming returns what an error about a right must say, in words and as a command.
func (s *site) naming(r right) []string {
	words, arguments := fmt.Sprintf("topic %q", s.Prefix+r.resource), "--topic "+s.Prefix+r.resource
	switch r.resource {
	case group:
		words, arguments = fmt.Sprintf("group %q", s.app), "--group "+s.app
	case transactions:
		words, arguments = fmt.Sprintf("the transactional ids that start with %q", s.app+"/"), "--transactional-id "+s.app+"/ --resource-pattern-type prefixed"
	}
	return []string{"lacks " + r.operation + " on " + words, "kafka-acls.sh", "User:NAME --operation " + r.operation + " " + arguments}
}

// counting has one topic of every kind. It counts the inputs by the name that a global table has for their value.
func (s *site) counting(b *topology.Builder) {
	named := kstream.JoinGlobal(kstream.From(b, textTopic(s.Prefix+"in")), ktable.Global(b, textTopic(s.Prefix+"names")),
		func(_, id string) (string, bool) { return id, true },
		func(key, _, name string) (string, error) {
			if key == "bad" {
				return "", errors.New("a dead letter")
			}
			return name, nil
		})
	kstream.Route(named, func(topology.Record[string, string]) (topology.Topic[string, string], error) {
		return textTopic(s.Prefix + "routed"), nil
	})
	byName := kstream.GroupBy(kstream.WithValueSerde(named, serde.String()), "by-name", serde.String(), func(_, name string) (string, bool) { return name, true })
	counts := ktable.ToStream(kstream.Count(byName, "counts"))
	kstream.To(kstream.MapValues(counts, func(_ string, n int64) (string, error) { return strconv.FormatInt(n, 10), nil }), textTopic(s.Prefix+"out"))
}

// prepare does what is an administrator's to do in a mode, and grants some rights.
func (s *site) prepare(manage streams.Manage, partitions int, rights []right) {
	s.t.Helper()
	s.CreateTopic(s.t, "in", partitions)
	s.CreateTopic(s.t, "routed", 1)
	s.CreateTopic(s.t, "names", 1, "cleanup.policy=compact")
	if manage != streams.AllTopics {
		s.CreateTopic(s.t, "out", 1)
		s.CreateTopic(s.t, "app-dead-letters", 1)
	}
	if manage == streams.NoTopics {
		s.CreateTopic(s.t, repartition, partitions, "retention.ms=-1")
		s.CreateTopic(s.t, changelog, partitions, "cleanup.policy=compact", "delete.retention.ms=604800000")
		s.CreateTopic(s.t, metaTopic, 1, "cleanup.policy=compact")
	}
	var rules []*kadm.ACLBuilder
	for _, r := range rights {
		rules = append(rules, s.rule(r))
	}
	s.Grant(s.t, rules...)
	s.send("names", "1=one")
	s.send("in", "a=1")
}

func (s *site) login() access.Settings {
	return access.Settings{Brokers: []string{s.SASL}, SASL: access.SASL{Mechanism: "PLAIN", User: kafkatest.User, Password: access.Text(password)}}
}

func (s *site) startCounting(manage streams.Manage, instance string) *run {
	s.t.Helper()
	config := streams.Config{AppID: s.app, Manage: manage, InstanceID: instance, OnFailure: streams.FailurePolicy{UserError: streams.DeadLetter}}
	return start(s.t, s.login(), config, s.counting)
}

func (s *site) alter(topic, name, value string) {
	s.t.Helper()
	responses, err := s.Admin.AlterTopicConfigs(s.t.Context(), []kadm.AlterConfig{{Name: name, Value: &value}}, s.Prefix+topic)
	check(s.t, err)
	check(s.t, responses[0].Err)
}

// departMidTransaction leaves the survivor with a peer that has dropped out of the group with a transaction open.
func (s *site) departMidTransaction(manage streams.Manage, survivor *run) {
	s.t.Helper()
	victim := s.startCounting(manage, "victim")
	victim.logs("instances=2")
	survivor.logs("instances=2")
	victim.stop() // being named, it stays a member

	ghost, err := kgo.NewClient(kgo.SeedBrokers(s.Brokers...), kgo.TransactionalID(s.app+"/victim"), kgo.TransactionTimeout(10*time.Minute))
	check(s.t, err)
	defer ghost.Close()
	check(s.t, ghost.BeginTransaction())
	check(s.t, ghost.ProduceSync(s.t.Context(), &kgo.Record{Topic: s.Prefix + "out", Key: []byte("ghost")}).FirstErr())
	_, err = s.Admin.LeaveGroup(s.t.Context(), kadm.LeaveGroup(s.app).InstanceIDs("victim"))
	check(s.t, err)
}

func eachMode(t *testing.T, test func(*testing.T, streams.Manage)) {
	for manage, name := range modes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, streams.Manage(manage))
		})
	}
}

func theDocumentedACLsAreEnough(t *testing.T, k *kafkatest.Secured) {
	eachMode(t, func(t *testing.T, manage streams.Manage) {
		s := newSite(t, k)
		s.prepare(manage, 2, documented(t, manage))
		first := s.startCounting(manage, "")
		s.send("in", "b=1", "bad=1")
		s.reaches(first, "routed", map[string]string{"a": "one", "b": "one"})
		s.reaches(first, "out", map[string]string{"one": "2"})
		s.reaches(first, "app-dead-letters", map[string]string{"bad": "1"})
		first.until("the repartition topic is purged", func() bool {
			starts, err := s.Admin.ListStartOffsets(t.Context(), s.Prefix+repartition)
			return err == nil && starts[s.Prefix+repartition][0].Offset+starts[s.Prefix+repartition][1].Offset > 0
		})
		counts, err := query.Open[string, int64](first.app, "counts", query.Config{})
		check(t, err)
		first.until("a query is answered and the group is listed", func() bool {
			count, _, err := counts.Get(t.Context(), "one")
			return err == nil && count == 2 && len(first.app.Status().Instances) == 1
		})
		first.stop()

		if manage != streams.NoTopics {
			s.alter(repartition, "retention.ms", "86400000")
			s.alter(changelog, "delete.retention.ms", "1000")
			s.alter(metaTopic, "cleanup.policy", "compact,delete")
		}
		second := s.startCounting(manage, "")
		second.logs("restored a store")
		if manage != streams.NoTopics {
			second.until("three topics are repaired", func() bool { return strings.Count(second.logged(), "repaired topic settings") >= 3 })
		}
		s.departMidTransaction(manage, second)
		s.send("in", "c=1")
		s.reaches(second, "out", map[string]string{"one": "3"}) // behind the open transaction
		second.stop()

		if log := first.logged() + second.logged(); strings.Contains(log, "principal lacks") || strings.Contains(log, "AUTHORIZATION") {
			t.Error("the broker refused something")
		}
	})
}

// failsFor wants an error that names one right, and blames nothing else.
func (s *site) failsFor(app *run, r right) {
	s.t.Helper()
	app.fails(s.naming(r)...)
	if text := app.err.Error(); errors.Is(app.err, streams.ErrDataLoss) || errors.Is(app.err, streams.ErrIncompatible) ||
		strings.Contains(text, "not exist") || strings.Contains(text, "skip the record") || strings.Count(text, "--operation") != 1 {
		s.t.Errorf("the error misleads: %s", text)
	}
}

func eachDocumentedACLIsNeededAndNamed(t *testing.T, k *kafkatest.Secured) {
	warnings := []right{{"Delete", repartition}, {"DescribeConfigs", "names"}}
	eachMode(t, func(t *testing.T, manage streams.Manage) {
		all := documented(t, manage)
		for i, missing := range all {
			t.Run(missing.operation+" on "+missing.resource, func(t *testing.T) {
				t.Parallel()
				s := newSite(t, k)
				s.prepare(manage, 1, slices.Delete(slices.Clone(all), i, i+1))
				app := s.startCounting(manage, "")
				if !slices.Contains(warnings, missing) {
					s.failsFor(app, missing)
					return
				}
				app.logs(s.naming(missing)...)
				s.reaches(app, "out", map[string]string{"one": "1"})
				app.stop()
			})
		}
	})
}

func anACLThatIsTakenAwayIsNamed(t *testing.T, k *kafkatest.Secured) {
	for _, taken := range []right{
		{"Read", group},
		{"Write", transactions},
		{"Read", "in"},
		{"Read", "names"},
		{"Read", repartition},
		{"Write", "out"},
		{"Write", changelog},
		{"Write", metaTopic},
		{"AlterConfigs", changelog},
	} {
		t.Run(taken.operation+" on "+taken.resource, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, k)
			s.prepare(streams.AllTopics, 1, documented(t, streams.AllTopics))
			app := s.startCounting(streams.AllTopics, "")
			app.logs("msg=ready")
			s.reaches(app, "out", map[string]string{"one": "1"})
			s.Revoke(t, s.rule(taken))
			s.send("in", "b=1")
			s.send("names", "2=two")
			kafkatest.Eventually(t, "the app fails", app.ended)
			wantError(t, app.err, "principal lacks "+taken.operation, "--operation "+taken.operation)
			if errors.Is(app.err, streams.ErrDataLoss) || !strings.Contains(app.err.Error(), strings.SplitN(s.naming(taken)[0], " on ", 2)[1]) {
				t.Errorf("the error does not blame %s: %v", taken.resource, app.err)
			}
		})
	}
}

func aRepairNamesAlterConfigs(t *testing.T, k *kafkatest.Secured) {
	s := newSite(t, k)
	s.CreateTopic(t, repartition, 1, "cleanup.policy=compact")
	rights, missing := documented(t, streams.AllTopics), right{"AlterConfigs", repartition}
	rights[slices.Index(rights, missing)].operation = "DescribeConfigs"
	s.prepare(streams.AllTopics, 1, rights)
	app := s.startCounting(streams.AllTopics, "")
	s.failsFor(app, missing)
	wantError(t, app.err, "kafka-configs.sh")
}

func anUnfencedInstanceIsWarnedOf(t *testing.T, k *kafkatest.Secured) {
	s, all := newSite(t, k), right{"Write", transactions}
	s.prepare(streams.AllTopics, 2, slices.DeleteFunc(documented(t, streams.AllTopics), func(r right) bool { return r == all }))
	own := func(instance string) *kadm.ACLBuilder {
		return kadm.NewACLs().TransactionalIDs(s.app + "/" + instance).ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpWrite)
	}
	s.Grant(t, own("survivor"), own("victim"))
	survivor := s.startCounting(streams.AllTopics, "survivor")
	survivor.logs("msg=ready")
	victim := s.startCounting(streams.AllTopics, "victim")
	victim.logs("instances=2")
	survivor.logs("instances=2")
	s.Revoke(t, own("victim"))
	victim.cancel()
	<-victim.done
	_, err := s.Admin.LeaveGroup(t.Context(), kadm.LeaveGroup(s.app).InstanceIDs("victim"))
	check(t, err)
	survivor.logs(s.naming(all)...)
	survivor.stop()
}

func thePrintedCommandsGrantTheACLs(t *testing.T, k *kafkatest.Secured) {
	s := newSite(t, k)
	s.prepare(streams.NoTopics, 1, slices.DeleteFunc(documented(t, streams.NoTopics), func(r right) bool {
		return r.resource == changelog || r.resource == group || r.resource == transactions
	}))
	classpath, err := checkout.Classpath()
	check(t, err)
	asAdministrator := strings.NewReplacer("User:NAME", "User:"+kafkatest.User, "admin.properties", propertiesFile(t), s.SASL, s.Brokers[0])
	for _, round := range [][]right{{{"Write", changelog}, {"Read", group}}, {{"Write", transactions}}} {
		app := s.startCounting(streams.NoTopics, "")
		app.fails("principal lacks")
		commands := strings.Split(app.err.Error(), "kafka-acls.sh")[1:]
		if len(commands) != len(round) {
			t.Fatalf("want %d commands in: %v", len(round), app.err)
		}
		for _, command := range commands {
			jdk(t, "java", append([]string{"-XX:TieredStopAtLevel=1", "-cp", classpath, "org.apache.kafka.tools.AclCommand"}, strings.Fields(asAdministrator.Replace(command))...)...)
		}
		s.Grant(t, s.rule(right{"Describe", "after-" + round[0].resource})) // the broker applies ACLs in order
	}
	app := s.startCounting(streams.NoTopics, "")
	s.reaches(app, "out", map[string]string{"one": "1"})
	app.stop()
}

func aViewNeedsOnlyToReadItsTopic(t *testing.T, k *kafkatest.Secured) {
	s, read := newSite(t, k), right{"Read", "names"}
	s.CreateTopic(t, "names", 1, "cleanup.policy=compact")
	s.send("names", "1=one")
	_, err := openView(t, s.login(), s.Prefix+"names")
	wantError(t, err, s.naming(read)...)

	s.Grant(t, s.rule(right{"Describe", "names"}))
	_, err = openView(t, s.login(), s.Prefix+"names")
	wantError(t, err, s.naming(read)...)

	s.Grant(t, s.rule(read))
	view, err := openView(t, s.login(), s.Prefix+"names")
	check(t, err)
	defer view.Close()
	if name, _, err := view.Get(t.Context(), "1"); name != "one" || err != nil {
		t.Errorf("got %q, %v, want one", name, err)
	}
}

func aReplayNamesTheACLThatItLacks(t *testing.T, k *kafkatest.Secured) {
	s := newSite(t, k)
	s.prepare(streams.NoTopics, 1, documented(t, streams.NoTopics))
	app := s.startCounting(streams.NoTopics, "")
	s.send("in", "bad=1")
	s.reaches(app, "app-dead-letters", map[string]string{"bad": "1"})
	client, err := admin.Connect(t.Context(), admin.Config{Brokers: s.Brokers})
	check(t, err)
	defer client.Close()

	lacking := right{"Read", "app-dead-letters"}
	_, err = client.Replay(t.Context(), admin.ReplayOptions{AppID: s.app})
	wantError(t, err, s.naming(lacking)...)
	s.send("in", "b=1")
	s.reaches(app, "out", map[string]string{"one": "2"})

	s.Grant(t, s.rule(lacking))
	report, err := client.Replay(t.Context(), admin.ReplayOptions{AppID: s.app})
	if err != nil || report.Failed != 1 {
		t.Errorf("with the right, the replay gives %+v (%v)", report, err)
	}
	app.stop()
}
