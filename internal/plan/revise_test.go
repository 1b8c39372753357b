package plan_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/avro"
	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func groups(rows table) ktable.Grouped[string, string] {
	return ktable.GroupBy(rows, "groups", serde.String(), operatortest.ByValue)
}

func countGroups(b *topology.Builder) {
	ktable.To(ktable.Count(groups(ktable.From(b, in)), "count"), operatortest.Numbers("counts"))
}

func countStream(s topology.Stream[string, string]) {
	ktable.To(kstream.Count(kstream.GroupByKey(s, "by-key"), "count"), operatortest.Numbers("counts"))
}

func all(_, _ string) bool { return true }

func same(_, v string) (string, error) { return v, nil }

func byValue(s topology.Stream[string, string]) topology.Stream[string, string] {
	return kstream.Rekey(s, serde.String(), operatortest.ByValue)
}

func countKeys(b *topology.Builder) { countStream(kstream.From(b, in)) }

func countValues(b *topology.Builder) { countStream(byValue(kstream.From(b, in))) }

// countBy counts under keys of some serde.
func countBy[G any](keys serde.Serde[G]) func(*topology.Builder) {
	return func(b *topology.Builder) {
		kstream.Count(kstream.GroupBy(kstream.From(b, in), "groups", keys, func(_, _ string) (group G, ok bool) { return group, true }), "count")
	}
}

// countTopic counts by value an input that is read with some serdes.
func countTopic[K, V any](keys serde.Serde[K], values serde.Serde[V]) func(*topology.Builder) {
	return func(b *topology.Builder) {
		rows := ktable.From(b, topology.NewTopic("in", keys, values))
		ktable.Count(ktable.GroupBy(rows, "groups", serde.String(), func(K, V) (string, bool) { return "", true }), "count")
	}
}

// chain joins four tables in pairs, and the pairs with each other if linked.
func chain(linked bool) func(*topology.Builder) {
	return func(b *topology.Builder) {
		var tables []table
		for _, name := range []string{"a", "b", "c", "d"} {
			tables = append(tables, ktable.From(b, topology.NewTopic(name, serde.String(), serde.String())))
		}
		ktable.To(join(tables[0], tables[1]), out)
		ktable.To(join(tables[2], tables[3]), other)
		if linked {
			ktable.To(join(tables[1], tables[2]), in)
		}
	}
}

func withBranch(b *topology.Builder) {
	ktable.To(ktable.Repartition(ktable.From(b, other), "moved"), out)
	countGroups(b)
}

func newRegistry(t *testing.T) *schemaregistry.Client {
	server := srfake.New()
	t.Cleanup(server.Close)
	registry, err := schemaregistry.Connect(server.URL())
	operatortest.Must(t, err)
	return registry
}

type customSerde struct{ serde.Serde[string] }

type (
	narrowID struct{ ID int32 }
	wideID   struct {
		Number int64  `json:"ID"`
		Note   string `json:",omitempty" avro:"-"`
	}
	regionalID struct {
		ID     int32
		Region string
	}
)

type upgrade struct{ before, after func(*topology.Builder) }

func (u upgrade) revise(t *testing.T, facts plan.Facts) (*plan.Revision, error) {
	t.Helper()
	return release(t, facts, u.before, u.after)
}

// release runs topologies one after another, each until its change is complete, and returns the last revision.
func release(t *testing.T, facts plan.Facts, releases ...func(*topology.Builder)) (r *plan.Revision, err error) {
	t.Helper()
	var manifest plan.Manifest
	for i, define := range releases {
		operatortest.Must(t, err)
		if i > 0 {
			manifest = r.Completed("app")
		}
		r, err = planOf(t, define).Graph.Revise("app", &manifest, facts)
	}
	return r, err
}

func actionsOf(r *plan.Revision) string {
	var all []string
	for _, a := range r.Actions {
		all = append(all, a.Subject+": "+a.Verb)
	}
	return strings.Join(all, "; ")
}

func collectToo(opts ...topology.Option) func(*topology.Builder) {
	return func(b *topology.Builder) {
		g := groups(ktable.From(b, in))
		ktable.To(ktable.Count(g, "count"), operatortest.Numbers("counts"))
		ktable.Collect(g, "lists", opts...)
	}
}

func countWindows(opts ...topology.Option) func(*topology.Builder) {
	return func(b *topology.Builder) {
		kstream.Count(kstream.WindowBy(kstream.GroupByKey(kstream.From(b, in), "by-key"), topology.Tumbling(time.Hour), topology.Grace(0)), "hourly", opts...)
	}
}

func TestAReleaseBuildsWhatItChangesAndNoMore(t *testing.T) {
	registry := newRegistry(t)
	const regrouped = "store groups: build; store count: build"
	for name, c := range map[string]struct {
		upgrade
		want       string
		needsInput bool
	}{
		"a collection of groups that kept no values": {upgrade{countGroups, collectToo()}, regrouped + "; store lists: build; output counts: write what differs", true},
		"the same from now":                          {upgrade{countGroups, collectToo(topology.FromNow())}, "store lists: start from now", false},
		"a count of stored groups": {
			upgrade{func(b *topology.Builder) { ktable.Collect(groups(ktable.From(b, in)), "lists") }, collectToo()},
			"store count: build; output counts: write again", false,
		},
		"a filter before the groups": {upgrade{countGroups, func(b *topology.Builder) {
			ktable.To(ktable.Count(groups(ktable.Filter(ktable.From(b, in), all)), "count"), operatortest.Numbers("counts"))
		}}, regrouped + "; output counts: write what differs", true},
		"a filter after a store": {upgrade{countGroups, func(b *topology.Builder) {
			ktable.To(ktable.Filter(ktable.Count(groups(ktable.From(b, in)), "count"), func(string, int64) bool { return true }), operatortest.Numbers("counts"))
		}}, "output counts: write again", false},
		"another output": {upgrade{countGroups, func(b *topology.Builder) {
			ktable.To(ktable.Count(groups(ktable.From(b, in)), "count"), operatortest.Numbers("elsewhere"))
		}}, "output elsewhere: write again; output counts: stop writing", false},
		"a revised joiner": {upgrade{joinInPlace, func(b *topology.Builder) {
			ktable.To(ktable.Join(ktable.From(b, in), ktable.From(b, other), operatortest.Concat, topology.Revision(1)), out)
		}}, "output out: write again", false},
		"a join side": {
			upgrade{func(b *topology.Builder) { ktable.To(ktable.From(b, in), out) }, joinInPlace},
			"store in: build; store other: build; output out: write what differs", true,
		},
		"tasks that come apart": {upgrade{chain(true), chain(false)}, "output in: stop writing", false},
		"a stream's new keys":   {upgrade{countKeys, countValues}, "repartition by-key: build; store count: build; output counts: write what differs", true},
		"another key encoding":  {upgrade{countBy(serde.String()), countBy(avro.Of[string](registry))}, "repartition groups: build; store count: build", true},
		"another Avro key":      {upgrade{countBy(avro.Of[narrowID](registry)), countBy(avro.Of[regionalID](registry))}, "repartition groups: build; store count: build", true},
		"another JSON key":      {upgrade{countBy(serde.JSON[narrowID]()), countBy(serde.JSON[regionalID]())}, "repartition groups: build; store count: build", true},
		"an input's key serde":  {upgrade{countTopic(avro.Of[string](registry), serde.String()), countTopic(serde.String(), serde.String())}, regrouped, true},
		"other values in a repartition": {upgrade{countValues, func(b *topology.Builder) {
			sizes := kstream.MapValues(byValue(kstream.From(b, in)), func(_, v string) (int64, error) { return int64(len(v)), nil })
			kstream.Count(kstream.GroupByKey(kstream.WithValueSerde(sizes, serde.Int64()), "by-key"), "count")
		}}, "repartition by-key: build; store count: build; output counts: stop writing", true},
		"windows from now": {upgrade{copyStream, countWindows(topology.FromNow())}, "store hourly: start from now", false},
	} {
		t.Run(name, func(t *testing.T) {
			r, err := c.revise(t, plan.Facts{})
			operatortest.Must(t, err)
			operatortest.WantEqual(t, r.Exclusive, true)
			_, err = c.revise(t, plan.Facts{Expired: []string{"in"}})
			if c.needsInput {
				c.want += "; input in: read again"
				operatortest.WantError(t, err, `topic "in" no longer has all the records`, "topology.FromNow", "Config.Generation")
			} else {
				operatortest.Must(t, err)
			}
			operatortest.WantEqual(t, actionsOf(r), c.want)
		})
	}
}

func TestAReleaseThatCouldNotEndRightIsRefused(t *testing.T) {
	relay := func(define func(topology.Stream[string, string]) topology.Stream[string, string]) func(*topology.Builder) {
		return func(b *topology.Builder) { kstream.To(define(kstream.From(b, in)), out) }
	}
	moved := func(s topology.Stream[string, string]) topology.Stream[string, string] {
		return kstream.Repartition(s, "moved")
	}
	for want, u := range map[string]upgrade{
		`Count "hourly" is new, and it goes by event time|topology.FromNow`:  {copyStream, countWindows()},
		`Count "hourly" must be built again|revision 1|a new name`:           {countWindows(), countWindows(topology.Revision(1))},
		`repartition moved is gone|lost to a stream's output|RetiredOutputs`: {relay(moved), copyStream},
		`To "out" would lose records or repeat them|Repartition "moved"`: {relay(moved), relay(func(s topology.Stream[string, string]) topology.Stream[string, string] {
			return kstream.Repartition(s, "moved", topology.Revision(1))
		})},
		`Count "changes" is new, and it takes each change to Count "count"`: {countGroups, func(b *topology.Builder) {
			counts := ktable.Count(groups(ktable.From(b, in)), "count")
			kstream.Count(kstream.GroupByKey(ktable.ToStream(counts), "by-key"), "changes")
		}},
		`reads none of those|another program`: {countGroups, func(b *topology.Builder) { kstream.To(kstream.From(b, other), out) }},
	} {
		t.Run(want, func(t *testing.T) {
			_, err := u.revise(t, plan.Facts{})
			operatortest.WantError(t, err, append(strings.Split(want, "|"), "Config.Generation")...)
			operatortest.WantEqual(t, errors.Is(err, plan.ErrIncompatible), true)
		})
	}
}

func TestAStoreThatCouldNotBeBuiltAgainIsDroppedOnlyByName(t *testing.T) {
	drop := upgrade{countKeys, copyStream}
	_, err := drop.revise(t, plan.Facts{Expired: []string{"in"}})
	operatortest.WantError(t, err, "store count is gone, and could not be built again", "Config.RetiredOutputs")

	for _, facts := range []plan.Facts{{}, {Expired: []string{"in"}, Retired: []string{"count"}}} {
		r, err := drop.revise(t, facts)
		operatortest.Must(t, err)
		operatortest.WantEqual(t, r.Leftovers, []string{"app-count-changelog"})
	}
}

func TestAHarmlessReleaseRunsBesideTheLast(t *testing.T) {
	registry := newRegistry(t)
	for name, u := range map[string]upgrade{
		"no change": {joinMoved, joinMoved},
		"steps declared in another order": {joinInPlace, func(b *topology.Builder) {
			right := ktable.From(b, other)
			ktable.To(join(ktable.From(b, in), right), out)
		}},
		"stateful steps on a new input":   {countGroups, withBranch},
		"a branch removed with its input": {withBranch, countGroups},
		"steps before a repartition that was there": {countValues, func(b *topology.Builder) {
			countStream(byValue(kstream.WithValueSerde(kstream.MapValues(byValue(kstream.From(b, in)), same), serde.String())))
		}},
		"GroupBy for Rekey and GroupByKey": {countValues, func(b *topology.Builder) {
			ktable.To(kstream.Count(kstream.GroupBy(kstream.From(b, in), "by-key", serde.String(), operatortest.ByValue), "count"), operatortest.Numbers("counts"))
		}},
		"a Rekey removed and its repartition kept": {countValues, func(b *topology.Builder) {
			ktable.To(kstream.Count(kstream.GroupByKey(kstream.Repartition(kstream.From(b, in), "by-key"), "grouped"), "count"), operatortest.Numbers("counts"))
		}},
		"another serde for the values of an input": {countValues, func(b *topology.Builder) {
			countStream(byValue(kstream.From(b, topology.NewTopic("in", serde.String(), serde.JSON[string]()))))
		}},
		"keys as bytes and not strings":     {countBy(serde.String()), countBy(serde.Bytes())},
		"a key serde of the user's":         {countBy(serde.String()), countBy(customSerde{serde.String()})},
		"an Avro key renamed and widened":   {countBy(avro.Of[narrowID](registry)), countBy(avro.Of[wideID](registry))},
		"a JSON key with an optional field": {countBy(serde.JSON[narrowID]()), countBy(serde.JSON[wideID]())},
		"every update and a serde": {joinInPlace, func(b *topology.Builder) {
			ktable.To(ktable.WithValueSerde(join(ktable.From(b, in), ktable.From(b, other)), serde.String()), out, ktable.EveryUpdate())
		}},
		"a filter and an output on a stream": {func(b *topology.Builder) { countStream(kstream.From(b, in)) }, func(b *topology.Builder) {
			s := kstream.Filter(kstream.From(b, in), all)
			countStream(s)
			kstream.To(s, out)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r, err := u.revise(t, plan.Facts{Expired: []string{"in", "other"}})
			operatortest.Must(t, err)
			operatortest.WantEqual(t, r.Exclusive || r.Version > 0 || r.Due(), false)
		})
	}
}

func TestABranchThatWasLeftOutGoesOnWhereItStood(t *testing.T) {
	r, err := release(t, plan.Facts{Expired: []string{"in", "other"}}, countGroups, withBranch, countGroups, withBranch)
	operatortest.Must(t, err)
	operatortest.WantEqual(t, r.Version, 0)
}

func TestANameThatWasDroppedComesBackOnOtherTopics(t *testing.T) {
	r, err := release(t, plan.Facts{}, countGroups, copyStream, countGroups)
	operatortest.Must(t, err)
	repartitions, changelogs := r.StepTopics("app")
	operatortest.WantEqual(t, repartitions, []string{"app-groups.v2-repartition", "app-counts.staged.v2-repartition"})
	operatortest.WantEqual(t, changelogs, []string{"app-groups.v2-changelog", "app-count.v2-changelog", "app-counts.staged.v2-changelog"})
	operatortest.WantEqual(t, actionsOf(r), "store groups: build; store count: build; output counts: write what differs; input in: read again")
}
