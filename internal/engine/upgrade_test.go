package engine_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/internal/flow/flowtest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func groups(rows table) ktable.Grouped[string, string] {
	return ktable.GroupBy(rows, "groups", serde.String(), flowtest.ByValue)
}

func countGroups(b *topology.Builder) {
	ktable.To(ktable.Count(groups(ktable.From(b, in)), "count"), flowtest.Numbers("counts"))
}

func countStream(s topology.Stream[string, string]) {
	ktable.To(kstream.Count(kstream.GroupByKey(s, "by-key"), "count"), flowtest.Numbers("counts"))
}

func all(_, _ string) bool { return true }

type upgrade struct{ before, after func(*topology.Builder) }

func (u upgrade) check(t *testing.T) error {
	t.Helper()
	before := planOf(t, u.before)
	return planOf(t, u.after).CheckUpgrade(before.Definitions, before.InputTopics())
}

func TestUpgradeThatWouldGiveWrongResultsIsRefused(t *testing.T) {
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
			ktable.To(ktable.Count(groups(ktable.From(b, in)), "count"), flowtest.Numbers("elsewhere"))
		}},
		`store in is new`: {func(b *topology.Builder) { ktable.To(ktable.From(b, in), out) }, joinInPlace},
		`store other was built by|repartition other`: {joinInPlace, joinMoved},
	} {
		t.Run(want, func(t *testing.T) {
			err := u.check(t)
			flowtest.WantError(t, err, append(strings.Split(want, "|"), "new AppID")...)
			flowtest.WantEqual(t, errors.Is(err, engine.ErrIncompatible), true)
		})
	}
}

func TestHarmlessUpgradeIsAllowed(t *testing.T) {
	for name, u := range map[string]upgrade{
		"no change": {joinMoved, joinMoved},
		"steps declared in another order": {joinInPlace, func(b *topology.Builder) {
			right := ktable.From(b, other)
			ktable.To(join(ktable.From(b, in), right), out)
		}},
		"stateful steps on a new input": {countGroups, func(b *topology.Builder) {
			ktable.To(ktable.Repartition(ktable.From(b, other), "moved"), out)
			countGroups(b)
		}},
		"an output removed": {countGroups, func(b *topology.Builder) { ktable.Count(groups(ktable.From(b, in)), "count") }},
		"every update and a serde": {joinInPlace, func(b *topology.Builder) {
			ktable.To(ktable.WithValueSerde(join(ktable.From(b, in), ktable.From(b, other)), serde.String()), out, ktable.EveryUpdate())
		}},
		"a filter and an output on a stream": {func(b *topology.Builder) { countStream(kstream.From(b, in)) }, func(b *topology.Builder) {
			s := kstream.Filter(kstream.From(b, in), all)
			countStream(s)
			kstream.To(s, out)
		}},
	} {
		t.Run(name, func(t *testing.T) { flowtest.Must(t, u.check(t)) })
	}
}

func TestNewStoreIsAllowedWhileItsInputIsUnread(t *testing.T) {
	flowtest.Must(t, planOf(t, countGroups).CheckUpgrade(planOf(t, copyStream).Definitions, nil))
}
