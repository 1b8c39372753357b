package streams_test

import (
	"slices"
	"testing"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
)

// A neighbour counts its own input by value, in topics that are named after a step.
type neighbour struct {
	*fixture
	name string
}

func (f *fixture) neighbour(name string) neighbour {
	n := neighbour{new(*f), name}
	n.config.AppID = f.Prefix + name
	f.CreateTopic(f.t, name+".in", 1)
	return n
}

func (n neighbour) countingIn(step string) func(*topology.Builder) {
	return func(b *topology.Builder) {
		grouped := kstream.GroupBy(kstream.From(b, n.topic(n.name+".in")), step+"-by-value", serde.String(), valueOf)
		writeText(n.fixture, kstream.Count(grouped, step), n.name+".out")
	}
}

func (n neighbour) countsTo(app *run, want string, records ...string) {
	n.t.Helper()
	n.send(n.name+".in", records...)
	app.holds(n.name+".out", map[string]string{"x": want})
	app.stop()
}

func TestKafkaTwoAppsNeverShareATopicOfOneName(t *testing.T) {
	t.Run("one starts after the other", func(t *testing.T) {
		f := setup(t, 1)
		shop, eu := f.neighbour("shop"), f.neighbour("shop-eu")
		first := shop.start(shop.countingIn("eu-totals"))
		first.ready()
		err := eu.start(eu.countingIn("totals")).fails(`shop-eu-totals-changelog" belongs to app "`+f.Prefix+`shop"`, "give the step another name")
		wantIs(t, err, streams.ErrIncompatible)
		shop.countsTo(first, "2", "a=x", "b=x")
		eu.countsTo(eu.start(eu.countingIn("sums")), "1", "c=x")
	})
	t.Run("they start together", func(t *testing.T) {
		f := setup(t, 1)
		shop, eu := f.neighbour("shop"), f.neighbour("shop-eu")
		apps := []*run{shop.start(shop.countingIn("eu-totals")), eu.start(eu.countingIn("totals"))}
		kafkatest.Eventually(t, "one of them stops", func() bool { return slices.ContainsFunc(apps, (*run).ended) })
		_ = apps[slices.IndexFunc(apps, (*run).ended)].fails("belongs to app")
	})
	t.Run("an upgrade adds the step", func(t *testing.T) {
		f := countedTwo(t)
		eu := f.neighbour("app-eu")
		eu.countsTo(eu.start(eu.countingIn("totals")), "1", "c=x")
		upgraded := f.neighbour("app")
		_ = f.start(together(f.counting, upgraded.countingIn("eu-totals"))).fails(`belongs to app "` + f.Prefix + `app-eu"`)
		upgraded.countsTo(f.start(together(f.counting, upgraded.countingIn("eu-sums"))), "2", "a=x", "b=x")
	})
	t.Run("another program has written to it", func(t *testing.T) {
		f := countedTwo(t)
		f.CreateTopic(t, "app-key-counts-changelog", 1)
		f.CreateTopic(t, "other", 1)
		f.send("app-key-counts-changelog", "k=1")
		before := f.snapshot()
		_ = f.start(together(f.counting, f.countingKeys)).fails("has been written to by another app")
		f.wantSnapshot(before)
	})
}
