package streams_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

const waitsForRelease = "as their release cannot run beside this one"

// changed waits until the instance runs with no work due.
func (r *run) changed() {
	r.f.t.Helper()
	r.until("the change is complete", func() bool {
		s := r.Status()
		return s.NotReady == "" && s.Change == nil && r.f.drained()
	})
}

// settles is reaches for an app whose topics come and go meanwhile.
func (r *run) settles(topic string, want map[string]string) {
	r.f.t.Helper()
	r.until(topic+" exists", func() bool { return r.f.exists(topic) })
	r.holds(topic, want)
	r.changed()
	r.reaches(topic, want)
}

// internalTopics names them without the fixture's prefix.
func (f *fixture) internalTopics() (names []string) {
	details, err := f.Admin.ListTopics(f.t.Context())
	f.check(err)
	for _, topic := range details.Names() {
		if strings.HasPrefix(topic, f.config.AppID) {
			names = append(names, strings.TrimPrefix(topic, f.Prefix))
		}
	}
	return names
}

func (r *run) keepsOnly(topics ...string) {
	r.f.t.Helper()
	r.until(fmt.Sprint("the app's topics are ", topics), func() bool { return slices.Equal(r.f.internalTopics(), topics) })
}

func (f *fixture) wantPlan(define func(*topology.Builder), lines ...string) {
	f.t.Helper()
	before := f.snapshot()
	plan, err := f.app(define).Plan(f.t.Context())
	f.check(err)
	wantError(f.t, errors.New(strings.ReplaceAll(plan.String(), f.Prefix, "")), lines...)
	f.wantSnapshot(before)
}

func TestKafkaAReleaseBuildsWhatItAddsOnceTheLastHasStopped(t *testing.T) {
	f := setup(t, 3)
	first := f.countingRows
	second := func(b *topology.Builder) {
		rows := ktable.From(b, f.topic("in"))
		writeText(f, ktable.Count(ktable.GroupBy(rows, "by-value", serde.String(), valueOf), "counts"), "out")
		byLength := ktable.GroupBy(rows, "by-length", serde.String(), func(k, _ string) (string, bool) { return fmt.Sprint(len(k)), true })
		writeText(f, ktable.Count(byLength, "lengths"), "lengths")
	}
	f.send("in", numbered(120, "x")...)
	old := []*node{f.node("a", t.TempDir(), first), f.node("b", t.TempDir(), first)}
	old[0].reaches("out", map[string]string{"x": "120"})
	f.wantPlan(first, "nothing changes")
	f.wantPlan(second, "wait until the instances of the last release have stopped", "store lengths: build, as it is new", "create topic app-lengths-changelog")

	// A rolling deployment stops the next old instance only once a new one is ready.
	old[0].stop()
	a := f.node("a", t.TempDir(), second)
	a.logs(waitsForRelease)
	a.ready()
	f.send("in", numbered(5, "")...)
	old[1].holds("out", map[string]string{"x": "115"})
	old[1].stop()
	b := f.node("b", t.TempDir(), second)
	f.send("in", "1000=y")
	a.settles("lengths", map[string]string{"1": "5", "2": "90", "3": "20", "4": "1"})
	b.settles("out", map[string]string{"x": "115", "y": "1"})
	f.wantPlan(second, "nothing changes")
	a.stop()
	b.stop()

	back := f.node("a", t.TempDir(), first)
	f.send("in", "1001=y")
	back.settles("out", map[string]string{"x": "115", "y": "2"})
	back.until("the dropped store's topic is gone", func() bool { return !f.exists("app-lengths-changelog") })
	back.stop()
}

func TestKafkaARevisionRepairsTheOutputOfAFunction(t *testing.T) {
	f := setup(t, 2)
	release := func(revision int, hidden, suffix string) func(*topology.Builder) {
		return func(b *topology.Builder) {
			kept := ktable.Filter(ktable.From(b, f.topic("in")), func(_, v string) bool { return v != hidden }, topology.Revision(revision))
			marked := ktable.GroupBy(kept, "by-value", serde.String(), func(_, v string) (string, bool) { return v + suffix, true })
			writeText(f, ktable.Count(marked, "counts"), "out")
		}
	}
	f.send("in", slices.Concat(numbered(30, "x"), numbered(20, "y"), numbered(5, "z"))...)
	for revision, test := range []struct {
		hidden, suffix string
		want           map[string]string
	}{
		{"z", "", map[string]string{"x": "10", "y": "15"}},
		{"x", "", map[string]string{"y": "15", "z": "5"}},
		{"", "!", map[string]string{"x!": "10", "y!": "15", "z!": "5"}},
	} {
		app := f.start(release(revision+1, test.hidden, test.suffix))
		app.settles("out", test.want)
		app.until("one store of counts is left", func() bool { return strings.Count(fmt.Sprint(f.internalTopics()), "counts") == 1 })
		app.stop()
		f.config.StateDir = t.TempDir()
	}
}

func TestKafkaANewAggregateOfAStreamReadsItAgain(t *testing.T) {
	f := setup(t, 3)
	input := f.countInput()
	input.feed()
	app := f.start(f.counting)
	app.reaches("out", input.want())
	app.stop()

	app = f.start(func(b *topology.Builder) {
		records := kstream.From(b, f.topic("in"))
		f.countByValue(records)
		f.countByKey(records)
	})
	input.feed()
	input.feed()
	app.settles("keys", asTable(numbered(200, "3")))
	app.settles("out", input.want())
	app.stop()
}

func TestKafkaRowsThatTheAppDidNotWriteAreTakenOverOrShared(t *testing.T) {
	occupied := func(t *testing.T) *fixture {
		f := setup(t, 2)
		f.CreateTopic(t, "out", 2, "cleanup.policy=compact")
		f.send("out", "a=stale", "stray=1")
		f.send("in", "a=1", "b=2")
		before := f.snapshot()
		wantIs(t, f.start(f.copyingTable).fails("has rows that this app did not write", "take-over", "share"), streams.ErrIncompatible)
		f.wantSnapshot(before)
		return f
	}
	t.Run("taken over", func(t *testing.T) {
		f := occupied(t)
		f.config.ExistingRows = streams.TakeOver
		app := f.start(f.copyingTable)
		app.settles("out", map[string]string{"a": "1", "b": "2"})
		f.send("in", "a", "c=3")
		app.settles("out", map[string]string{"b": "2", "c": "3"})
		app.keepsOnly("app-meta")
	})
	t.Run("shared", func(t *testing.T) {
		f := occupied(t)
		f.config.ExistingRows = streams.Share
		app := f.start(f.copyingTable)
		app.settles("out", map[string]string{"a": "1", "b": "2", "stray": "1"})
		app.stop()

		f.config.Generation, f.config.ExistingRows = 2, streams.Refuse
		f.start(func(b *topology.Builder) {
			ktable.To(ktable.Filter(ktable.From(b, f.topic("in")), func(k, _ string) bool { return k != "b" }), f.topic("out"))
		}).settles("out", map[string]string{"a": "1", "stray": "1"})
	})
}
