package plan_test

import (
	"errors"
	"strings"
	"testing"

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

func (u upgrade) check(t *testing.T) error {
	t.Helper()
	return release(t, u.before, u.after)
}

func TestUpgradeThatWouldGiveWrongResultsIsRefused(t *testing.T) {
	registry := newRegistry(t)
	for want, u := range map[string]upgrade{
		`store lists is new|topic "in"`: {countGroups, func(b *topology.Builder) {
			g := groups(ktable.From(b, in))
			ktable.Count(g, "count")
			ktable.Collect(g, "lists")
		}},
		`store renamed is new|store count is gone`: {countGroups, func(b *topology.Builder) { ktable.Count(groups(ktable.From(b, in)), "renamed") }},
		`store count was built by Count(repartition groups) and would now be built by Collect(`: {
			countGroups, func(b *topology.Builder) { ktable.Collect(groups(ktable.From(b, in)), "count") },
		},
		`repartition groups was built by|GroupBy(Filter(`: {
			countGroups, func(b *topology.Builder) { ktable.Count(groups(ktable.Filter(ktable.From(b, in), all)), "count") },
		},
		`repartition groups was built by|topic other`: {countGroups, func(b *topology.Builder) { ktable.Count(groups(ktable.From(b, other)), "count") }},
		`output elsewhere|is new`: {countGroups, func(b *topology.Builder) {
			ktable.To(ktable.Count(groups(ktable.From(b, in)), "count"), operatortest.Numbers("elsewhere"))
		}},
		`store in is new`: {func(b *topology.Builder) { ktable.To(ktable.From(b, in), out) }, joinInPlace},
		`store other was built by|repartition other`: {joinInPlace, joinMoved},
		`output out was built by MapValues(Table(topic in)) and would now be built by Table(topic in)`: {
			func(b *topology.Builder) { ktable.To(ktable.MapValues(ktable.From(b, in), same), out) },
			func(b *topology.Builder) { ktable.To(ktable.From(b, in), out) },
		},
		`repartition by-key is new|changes keys|store count was built by`: {countKeys, countValues},
		`repartition by-key is gone|wait in it`:                           {countValues, countKeys},
		`store count is gone while topic "in" is still read`:              {countKeys, copyStream},
		`store c was kept by tasks that read ["a" "b" "c" "d"]|["c" "d"]`: {chain(true), chain(false)},
		`reads none of those|another program`: {countGroups, func(b *topology.Builder) {
			kstream.To(kstream.From(b, other), out)
		}},
		`repartition groups holds keys encoded as plain bytes|as Int64`: {countBy(serde.String()), countBy(serde.Int64())},
		`store count holds keys encoded as plain bytes|Avro (string)`:   {countBy(serde.String()), countBy(avro.Of[string](registry))},
		`Avro (integer) and|Avro (integer, string)`:                     {countBy(avro.Of[narrowID](registry)), countBy(avro.Of[regionalID](registry))},
		`JSON (ID) and|JSON (ID, Region)`:                               {countBy(serde.JSON[narrowID]()), countBy(serde.JSON[regionalID]())},
		`store groups holds keys encoded as Avro`: {
			countTopic(avro.Of[string](registry), serde.String()), countTopic(serde.String(), serde.String()),
		},
		`repartition by-key may hold unread values encoded as plain bytes|Int64`: {countValues, func(b *topology.Builder) {
			sizes := kstream.MapValues(byValue(kstream.From(b, in)), func(_, v string) (int64, error) { return int64(len(v)), nil })
			kstream.Count(kstream.GroupByKey(kstream.WithValueSerde(sizes, serde.Int64()), "by-key"), "count")
		}},
	} {
		t.Run(want, func(t *testing.T) {
			err := u.check(t)
			operatortest.WantError(t, err, append(strings.Split(want, "|"), "new AppID")...)
			operatortest.WantEqual(t, errors.Is(err, plan.ErrIncompatible), true)
		})
	}
}

func TestHarmlessUpgradeIsAllowed(t *testing.T) {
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
			kstream.Count(kstream.GroupBy(kstream.From(b, in), "by-key", serde.String(), operatortest.ByValue), "count")
		}},
		"a Rekey removed and its repartition kept": {countValues, func(b *topology.Builder) {
			kstream.Count(kstream.GroupByKey(kstream.Repartition(kstream.From(b, in), "by-key"), "grouped"), "count")
		}},
		"another serde for the values of an input": {countValues, func(b *topology.Builder) {
			countStream(byValue(kstream.From(b, topology.NewTopic("in", serde.String(), serde.JSON[string]()))))
		}},
		"keys as bytes and not strings":     {countBy(serde.String()), countBy(serde.Bytes())},
		"a key serde of the user's":         {countBy(serde.String()), countBy(customSerde{serde.String()})},
		"an Avro key renamed and widened":   {countBy(avro.Of[narrowID](registry)), countBy(avro.Of[wideID](registry))},
		"a JSON key with an optional field": {countBy(serde.JSON[narrowID]()), countBy(serde.JSON[wideID]())},
		"an output retired":                 {countGroups, func(b *topology.Builder) { ktable.Count(groups(ktable.From(b, in)), "count") }},
		"every update and a serde": {joinInPlace, func(b *topology.Builder) {
			ktable.To(ktable.WithValueSerde(join(ktable.From(b, in), ktable.From(b, other)), serde.String()), out, ktable.EveryUpdate())
		}},
		"a filter and an output on a stream": {func(b *topology.Builder) { countStream(kstream.From(b, in)) }, func(b *topology.Builder) {
			s := kstream.Filter(kstream.From(b, in), all)
			countStream(s)
			kstream.To(s, out)
		}},
	} {
		t.Run(name, func(t *testing.T) { operatortest.Must(t, u.check(t)) })
	}
}

func TestNewStoreIsAllowedWhileItsInputIsUnread(t *testing.T) {
	operatortest.Must(t, planOf(t, countGroups).CheckUpgrade(planOf(t, copyStream).Definitions, nil))
}

// release runs topologies one after another, and returns the first refusal.
func release(t *testing.T, releases ...func(*topology.Builder)) error {
	t.Helper()
	var definitions []plan.Definition
	var read []string
	for i, define := range releases {
		plan := planOf(t, define)
		plan.Retired = []string{"counts", "in"}
		if err := plan.CheckUpgrade(definitions, read); err != nil {
			operatortest.WantEqual(t, i, len(releases)-1)
			return err
		}
		definitions, read = plan.Extend(definitions), append(read, plan.InputTopics()...)
	}
	return nil
}

func TestABranchThatWasLeftOutComesBackOnlyAsItWas(t *testing.T) {
	operatortest.Must(t, release(t, countGroups, withBranch, countGroups, withBranch))
	operatortest.WantError(t, release(t, withBranch, countGroups, func(b *topology.Builder) {
		countGroups(b)
		kstream.To(kstream.From(b, other), out)
	}), `repartition moved is gone while topic "other" is still read`)
	operatortest.WantError(t, release(t, withBranch, countGroups, func(b *topology.Builder) {
		countGroups(b)
		ktable.Repartition(ktable.From(b, topology.NewTopic("third", serde.String(), serde.String())), "moved")
	}), "repartition moved was built by Repartition(Table(topic other))")
}

func TestATableOutputThatMissedChangesCannotComeBack(t *testing.T) {
	without := func(b *topology.Builder) { ktable.Count(groups(ktable.From(b, in)), "count") }
	operatortest.WantError(t, release(t, countGroups, without, without, countGroups), "output counts was retired by another release")
	operatortest.WantError(t, planOf(t, without).CheckUpgrade(planOf(t, countGroups).Definitions, []string{"in"}), "output counts is gone", "Config.RetiredOutputs")
}
