package plan_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

type counts = map[string]int32

const moved = "app-moved-repartition"

var in, other = operatortest.Strings("in"), operatortest.Strings("other")

func planOf(t *testing.T, declare func(*topology.Builder)) *plan.Plan {
	t.Helper()
	b := topology.New()
	declare(b)
	return operatortest.Plan(t, b)
}

func joinInPlace(b *topology.Builder) {
	ktable.To(join(ktable.From(b, in), ktable.From(b, other)), out)
}

func joinMoved(b *topology.Builder) {
	ktable.To(join(ktable.Repartition(ktable.From(b, in), "moved"), ktable.From(b, other)), out)
}

func copyStream(b *topology.Builder) { kstream.To(kstream.From(b, in), out) }

func TestMissingTopicsGetTheirPartitionCounts(t *testing.T) {
	const otherMoved = "app-other-repartition"
	for name, c := range map[string]struct {
		declare         func(*topology.Builder)
		existing, added counts
	}{
		"an output from upstream":    {copyStream, counts{"in": 5}, counts{"out": 5}},
		"an existing output is kept": {copyStream, counts{"in": 5, "out": 2}, nil},
		"moved sides from the larger input": {
			joinMoved,
			counts{"in": 2, "other": 6},
			counts{moved: 6, otherMoved: 6, "app-moved-changelog": 6, "app-other-changelog": 6, "out": 6},
		},
		"a moved side from its partner, though an input has grown": {
			joinMoved,
			counts{"in": 9, "other": 9, moved: 4},
			counts{otherMoved: 4, "app-moved-changelog": 4, "app-other-changelog": 4, "out": 4},
		},
		"a topic that is written and read, from its partner": {func(b *topology.Builder) {
			kstream.To(kstream.From(b, operatortest.Strings("far")), other)
			joinInPlace(b)
		}, counts{"far": 8, "in": 3}, counts{"other": 3, "app-in-changelog": 3, "app-other-changelog": 3, "out": 3}},
		"a loop from its way in": {func(b *topology.Builder) {
			rows := ktable.From(b, in)
			join(rows, ktable.Repartition(rows, "moved"))
		}, counts{"in": 4}, counts{moved: 4, "app-in-repartition": 4, "app-in-changelog": 4, "app-moved-changelog": 4}},
	} {
		t.Run(name, func(t *testing.T) {
			want := maps.Clone(c.existing)
			maps.Copy(want, c.added)
			got, err := planOf(t, c.declare).Partitions(c.existing)
			operatortest.Must(t, err)
			operatortest.WantEqual(t, got, want)
			operatortest.WantEqual(t, len(c.existing), len(want)-len(c.added))
		})
	}
}

func TestPartitionCountsThatCannotWorkAreRefusedWithTheFix(t *testing.T) {
	for want, c := range map[string]struct {
		declare  func(*topology.Builder)
		existing counts
	}{
		`input topic "in" does not exist|input topic "other" does not exist|create it`:    {joinMoved, nil},
		`"in" and "other"|have 2 and 3 partitions|ktable.Repartition`:                     {joinInPlace, counts{"in": 2, "other": 3}},
		`changelog "app-in-changelog" has 2 partitions and must have 3|Config.Generation`: {joinInPlace, counts{"in": 3, "other": 3, "app-in-changelog": 2}},
		`repartition topics|have 2 and 3 partitions|Config.Generation`:                    {joinMoved, counts{"in": 1, "other": 1, moved: 2, "app-other-repartition": 3}},
		`input topic "in" does not exist`:                                                 {func(b *topology.Builder) { kstream.To(kstream.From(b, in), in) }, nil},
	} {
		t.Run(want, func(t *testing.T) {
			_, err := planOf(t, c.declare).Partitions(c.existing)
			operatortest.WantError(t, err, strings.Split(want, "|")...)
		})
	}
}

func TestMissingInputIsReportedWithoutTheTopicsThatFollowFromIt(t *testing.T) {
	_, err := planOf(t, func(b *topology.Builder) {
		kstream.To(kstream.From(b, in), other)
		kstream.To(kstream.From(b, other), out)
	}).Partitions(counts{})
	operatortest.WantEqual(t, fmt.Sprint(err), `input topic "in" does not exist; create it, or correct its name`)
}
