package streams_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// snapshot describes all that an app could write: its topics, their settings and
// ends, which show a new manifest, and its group's offsets.
func (f *fixture) snapshot() string {
	f.t.Helper()
	ctx := f.t.Context()
	details, err := f.Admin.ListTopics(ctx)
	f.check(err)
	names := slices.DeleteFunc(details.Names(), func(topic string) bool { return !strings.HasPrefix(topic, f.Prefix) })
	var lines []string
	settings, err := f.Admin.DescribeTopicConfigs(ctx, names...)
	f.check(err)
	for _, topic := range settings {
		for _, c := range topic.Configs {
			if c.Source == kmsg.ConfigSourceDynamicTopicConfig {
				lines = append(lines, fmt.Sprint(topic.Name, " has ", c.Key, "=", c.MaybeValue()))
			}
		}
	}
	ends, err := f.Admin.ListEndOffsets(ctx, names...)
	f.check(err)
	ends.Each(func(end kadm.ListedOffset) {
		lines = append(lines, fmt.Sprint(end.Topic, " ", details[end.Topic].ID, " ", end.Partition, " ends at ", end.Offset))
	})
	offsets, _ := f.Admin.FetchOffsets(ctx, f.config.AppID) // a group that does not exist has none
	offsets.Each(func(o kadm.OffsetResponse) {
		lines = append(lines, fmt.Sprint(o.Topic, " ", o.Partition, " is read to ", o.At))
	})
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func (f *fixture) wantSnapshot(want string) {
	f.t.Helper()
	if got := f.snapshot(); got != want {
		f.t.Fatalf("the cluster was\n%s\nand is now\n%s", want, got)
	}
}

func valueOf(_, v string) (string, bool) { return v, true }

func unchanged(_, v string) (string, error) { return v, nil }

// countingKeys counts the records of "other" by key, into "keys".
func (f *fixture) countingKeys(b *topology.Builder) { f.countByKey(kstream.From(b, f.topic("other"))) }

func (f *fixture) countByKey(s topology.Stream[string, string]) {
	writeText(f, kstream.Count(kstream.GroupByKey(s, "by-key"), "key-counts"), "keys")
}

func together(branches ...func(*topology.Builder)) func(*topology.Builder) {
	return func(b *topology.Builder) {
		for _, branch := range branches {
			branch(b)
		}
	}
}

func TestKafkaAReleaseThatNeedsLostHistoryIsRefusedBeforeAnythingIsWritten(t *testing.T) {
	f := setup(t, 1)
	for _, topic := range []string{"other", "fresh"} {
		f.CreateTopic(t, topic, 1)
	}
	first := together(f.counting, f.countingKeys)
	f.send("in", "a=x")
	f.send("other", "k=v")
	app := f.start(first)
	app.reaches("out", map[string]string{"x": "1"})
	app.reaches("keys", map[string]string{"k": "1"})
	app.stop()
	f.deleteRecords("in", 1)
	f.deleteRecords("other", 1)

	// A start that went on would have work, a topic to repair and others to create.
	f.send("in", "b=x")
	f.set("app-counts-changelog", "delete.retention.ms", "3600000")
	fresh := func(b *topology.Builder) {
		ktable.To(ktable.Repartition(ktable.From(b, f.topic("fresh")), "moved"), f.topic("fresh-out"))
	}
	in := func(b *topology.Builder) topology.Stream[string, string] { return kstream.From(b, f.topic("in")) }
	more := func(opts ...topology.Option) func(*topology.Builder) {
		return together(f.countingKeys, func(b *topology.Builder) {
			records := in(b)
			f.countByValue(records)
			writeText(f, kstream.Count(kstream.GroupByKey(records, "again"), "more", opts...), "more")
		})
	}
	before := f.snapshot()
	for words, release := range map[string]func(*topology.Builder){
		`GroupByKey "by-key" is new`: together(f.counting, func(b *topology.Builder) {
			f.countByKey(kstream.Rekey(kstream.From(b, f.topic("other")), serde.String(), valueOf))
		}),
		"give it the option topology.FromNow": more(),
		"store counts is gone":                together(f.countingKeys, func(b *topology.Builder) { kstream.To(in(b), f.topic("copy")) }),
		"holds keys encoded as plain bytes": together(f.countingKeys, func(b *topology.Builder) {
			kstream.Count(kstream.GroupBy(in(b), "by-value", serde.JSON[string](), valueOf), "counts")
		}),
		"may belong to another program": together(),
	} {
		_, err := f.app(together(release, fresh)).Plan(t.Context())
		wantError(t, err, words)
		wantIs(t, f.start(together(release, fresh)).fails(words), streams.ErrIncompatible)
		f.wantSnapshot(before)
	}

	app = f.start(more(topology.FromNow()))
	app.settles("out", map[string]string{"x": "2"})
	app.settles("more", map[string]string{"b": "1"})
	app.stop()
}

func TestKafkaARollingUpgradeSurvivesAnOldRestartAndARollback(t *testing.T) {
	f := setup(t, 4)
	f.CreateTopic(t, "other", 2)
	input, dirs := f.countInput(), []string{t.TempDir(), t.TempDir()}
	older := f.counting
	newer := together(f.countingKeys, func(b *topology.Builder) {
		kept := kstream.Filter(kstream.From(b, f.topic("in")), func(_, v string) bool { return v != "skip" })
		copied := kstream.WithValueSerde(kstream.MapValues(kept, unchanged), serde.String())
		f.countByValue(kstream.Rekey(copied, serde.String(), valueOf))
	})
	running := make([]*run, len(dirs))
	deploy := func(i int, release func(*topology.Builder)) {
		t.Helper()
		input.feed()
		if running[i] != nil {
			running[i].stop()
		}
		f.config.StateDir = dirs[i]
		running[i] = f.start(release)
		running[i].until("every instance has tasks", func() bool { return f.busyMembers() == len(slices.DeleteFunc(slices.Clone(running), isNil)) })
		input.feed()
		running[i].holds("out", input.want())
	}
	deploy(0, older)
	deploy(1, older)
	deploy(0, newer)
	manifests := f.manifests()
	deploy(1, older)
	deploy(1, newer)
	f.send("in", "a=skip")
	f.send("other", "k=1", "k=2")
	running[1].reaches("keys", map[string]string{"k": "2"})

	deploy(0, older)
	deploy(1, older)
	running[1].logs(f.Prefix + "app-key-counts-changelog]")
	f.send("other", "k=3")
	deploy(0, newer)
	deploy(1, newer)
	running[1].reaches("keys", map[string]string{"k": "3"})
	running[1].reaches("out", input.want())
	if got := f.manifests(); got != manifests {
		t.Errorf("there were %d manifests after the upgrade, and there are %d after going back and forth", manifests, got)
	}
	running[0].stop()
	running[1].stop()
}

func isNil(r *run) bool { return r == nil }

// holds is reaches for an app that may leave some input unread.
func (r *run) holds(topic string, want map[string]string) {
	r.f.t.Helper()
	r.until(fmt.Sprint(topic, " holds ", want), func() bool { return fmt.Sprint(r.f.table(topic)) == fmt.Sprint(want) })
}

func (f *fixture) busyMembers() (n int) {
	groups, err := f.Admin.DescribeGroups(f.t.Context(), f.config.AppID)
	f.check(err)
	for _, m := range groups[f.config.AppID].Members {
		if assigned, ok := m.Assigned.AsConsumer(); ok && len(assigned.Topics) > 0 {
			n++
		}
	}
	return n
}

func (f *fixture) manifests() int {
	return len(slices.DeleteFunc(f.read("app-meta"), func(r *kgo.Record) bool { return !strings.HasPrefix(string(r.Key), "manifest/") }))
}

func TestKafkaAnInputThatMovedOnWhileItsBranchWasOutIsNotSkipped(t *testing.T) {
	f := setup(t, 1)
	f.CreateTopic(t, "other", 1)
	both := together(f.counting, f.countingKeys)
	f.send("other", "k=1")
	app := f.start(both)
	app.reaches("keys", map[string]string{"k": "1"})
	app.stop()
	app = f.start(f.counting)
	app.logs("a branch that this release does not have")
	app.stop()

	f.send("other", "k=2", "k=3")

	f.deleteRecords("other", 2)
	wantIs(t, f.start(both).fails(`other" partition 0 no longer has offset 1`), streams.ErrDataLoss)
}

func TestKafkaOfTwoReleasesThatRaceForTheManifestTheSecondIsCheckedAgainstTheFirst(t *testing.T) {
	race := func(t *testing.T, slow func(f *fixture, b *topology.Builder)) (f *fixture, winner, loser *run) {
		f = countedTwo(t)
		f.CreateTopic(t, "other", 1)
		f.CreateTopic(t, "third", 1)
		f.send("other", "k=v")
		trap := &trap{request: kmsg.Produce}
		thaw := trap.freeze(t, func() {
			f.config.ClientOptions = []kgo.Opt{dialInto(trap)}
			loser = f.start(together(f.counting, func(b *topology.Builder) { slow(f, b) }))
		})
		f.config.ClientOptions, f.config.StateDir = nil, t.TempDir()
		winner = f.start(together(f.counting, f.countingKeys))
		winner.until("the output exists", func() bool { return f.exists("keys") })
		winner.holds("keys", map[string]string{"k": "1"})
		thaw()
		return f, winner, loser
	}
	t.Run("in conflict", func(t *testing.T) {
		f, winner, loser := race(t, func(f *fixture, b *topology.Builder) {
			kstream.ToTable(kstream.Repartition(kstream.From(b, f.topic("other")), "moved"), "latest")
		})
		loser.logs(waitsForRelease)
		loser.stop()
		winner.stop()
		f.send("other", "k=v")
		winner = f.start(together(f.counting, f.countingKeys))
		winner.holds("keys", map[string]string{"k": "2"})
		winner.stop()
	})
	t.Run("in agreement", func(t *testing.T) {
		f, winner, loser := race(t, func(f *fixture, b *topology.Builder) { ktable.Repartition(ktable.From(b, f.topic("third")), "moved") })
		loser.logs("a branch that this release does not have")
		winner.stop()
		loser.stop()
		plan, err := f.app(func(b *topology.Builder) {
			kstream.From(b, f.topic("other"))
			kstream.From(b, f.topic("third"))
		}).Plan(t.Context())
		f.check(err)
		wantError(t, errors.New(plan.String()), "store key-counts: drop", "repartition moved: drop")
	})
}
