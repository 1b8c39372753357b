package plan_test

import (
	"slices"
	"testing"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

type table = topology.Table[string, string]

var out = operatortest.Strings("out")

func from(b *topology.Builder, topic string) table {
	return ktable.From(b, operatortest.Strings(topic))
}

func join(left, right table) table { return ktable.Join(left, right, operatortest.Concat) }

func filtered(rows table) table {
	return ktable.Filter(rows, func(_, v string) bool { return v != "" })
}

func grouped(rows table) ktable.Grouped[string, string] {
	return ktable.GroupBy(rows, "by-parent", serde.String(), operatortest.ByValue)
}

func firstOf(g ktable.Grouped[string, string]) table {
	return ktable.MapValues(ktable.Collect(g, "lists"), func(_ string, list []string) (string, error) { return list[0], nil })
}

func families(b *topology.Builder) {
	lists := firstOf(grouped(from(b, "children")))
	ktable.To(join(from(b, "parents"), lists), out)
}

func declared(declare func(*topology.Builder)) *topology.Builder {
	b := topology.New()
	declare(b)
	return b
}

func TestOnlySourceTablesThatAreLookedUpHaveAStore(t *testing.T) {
	b := declared(families)
	ktable.To(filtered(from(b, "copied")), out)
	ktable.To(join(filtered(from(b, "left")), from(b, "right")), out)

	var changelogs []string
	for _, sub := range operatortest.Plan(t, b).Subs {
		for _, store := range sub.Stores {
			changelogs = append(changelogs, store.Changelog)
		}
	}
	slices.Sort(changelogs)
	operatortest.WantEqual(t, changelogs, []string{
		"app-by-parent-changelog", "app-left-changelog", "app-lists-changelog", "app-parents-changelog", "app-right-changelog",
	})
}

func TestSourceJoinedToARegroupedTableIsRepartitionedToo(t *testing.T) {
	var inputs [][]task.Input
	for _, sub := range operatortest.Plan(t, declared(families)).Subs {
		inputs = append(inputs, sub.Inputs)
	}
	operatortest.WantEqual(t, inputs, [][]task.Input{
		{{Topic: "children", Stateful: true}},
		{{Topic: "app-by-parent-repartition", Repartition: true, Stateful: true}, {Topic: "app-parents-repartition", Repartition: true, Stateful: true}},
		{{Topic: "parents", Stateful: true}},
	})
}

func TestInputIsStatefulOnlyIfATableDependsOnIt(t *testing.T) {
	b := topology.New()
	kstream.To(kstream.From(b, operatortest.Strings("copied")), out)
	kstream.To(kstream.From(b, operatortest.Strings("far")), operatortest.Strings("near"))
	ktable.To(from(b, "near"), out)

	stateful := map[string]bool{}
	for _, sub := range operatortest.Plan(t, b).Subs {
		stateful[sub.Name()] = sub.Inputs[0].Stateful
	}
	operatortest.WantEqual(t, stateful, map[string]bool{"copied": false, "far": true, "near": true})
}

func TestTableFlushesAtOnceForAStreamAggregateBeyondATopic(t *testing.T) {
	b, in, between := topology.New(), operatortest.Strings("in"), operatortest.Strings("between")
	ktable.To(ktable.From(b, in), between)
	ktable.To(kstream.Reduce(kstream.GroupByKey(kstream.From(b, between), "by-key"), "history", operatortest.Concat), out)
	d := operatortest.Start(t, b, streamstest.Config{})
	streamstest.Send(d, in, "k", "a")
	streamstest.Send(d, in, "k", "b")
	operatortest.WantWrites(t, d, out, "k=a+b")
}
