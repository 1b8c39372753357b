package topology_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

type (
	stream = topology.Stream[string, string]
	table  = topology.Table[string, string]
)

var in, other, out = operatortest.Strings("in"), operatortest.Strings("other"), operatortest.Strings("out")

func same(_, v string) (string, error) { return v, nil }

func swapped(s stream) stream {
	return kstream.Map(s, func(k, v string) (string, string, error) { return v, k, nil })
}

func grouped(rows table) ktable.Grouped[string, string] {
	return ktable.GroupBy(rows, "groups", serde.String(), operatortest.ByValue)
}

func TestBuildNamesTheStepAndTheFix(t *testing.T) {
	for want, declare := range map[string]func(*topology.Builder){
		"the topology has no steps; start with kstream.From": func(*topology.Builder) {},

		`Repartition "moved"|keys have no serde|kstream.WithKeySerde|kstream.WithValueSerde`: func(b *topology.Builder) {
			kstream.Repartition(swapped(kstream.From(b, in)), "moved")
		},
		`GroupByKey "groups"|kstream.WithKeySerde`: func(b *topology.Builder) { kstream.GroupByKey(swapped(kstream.From(b, in)), "groups") },
		`ToTable "latest"|kstream.WithValueSerde`:  func(b *topology.Builder) { kstream.ToTable(kstream.MapValues(kstream.From(b, in), same), "latest") },
		`Reduce "all"|kstream.WithValueSerde`: func(b *topology.Builder) {
			kstream.Reduce(kstream.GroupByKey(kstream.MapValues(kstream.From(b, in), same), "groups"), "all", operatortest.Concat)
		},
		`Collect "lists"|ktable.WithValueSerde`: func(b *topology.Builder) {
			ktable.Collect(grouped(ktable.MapValues(ktable.From(b, in), same)), "lists")
		},
		`Repartition "moved"|ktable.WithValueSerde`: func(b *topology.Builder) {
			ktable.Repartition(ktable.MapValues(ktable.From(b, in), same), "moved")
		},

		`Count "groups"|taken by GroupBy at builder_test.go:`: func(b *topology.Builder) { ktable.Count(grouped(ktable.From(b, in)), "groups") },
		`Repartition "in"|taken by From`:                      func(b *topology.Builder) { ktable.Repartition(ktable.From(b, in), "in") },
		`Count "a b"|ASCII letters`:                           func(b *topology.Builder) { ktable.Count(grouped(ktable.From(b, in)), "a b") },
		`To ".."|ASCII letters`:                               func(b *topology.Builder) { kstream.To(kstream.From(b, in), operatortest.Strings("..")) },
		`From "in"|read it once and use the result twice`: func(b *topology.Builder) {
			kstream.From(b, in)
			ktable.From(b, in)
		},

		`From "in"|does not take the option EveryUpdate`: func(b *topology.Builder) { ktable.From(b, in, ktable.EveryUpdate()) },
		`Collect "lists"|OrderBy needs a func(string, string) int|func(int, int) int`: func(b *topology.Builder) {
			ktable.Collect(grouped(ktable.From(b, in)), "lists", ktable.OrderBy(cmp.Compare[int]))
		},
		`partitioned by CRC32|partitioned by Murmur2|ktable.Repartition`: func(b *topology.Builder) {
			ktable.Join(ktable.From(b, in), ktable.From(b, operatortest.Strings("crc", topology.PartitionedBy(topology.CRC32()))), operatortest.Concat)
		},

		`From "bare"|key serde is nil|value serde is nil|partitioner is nil`: func(b *topology.Builder) {
			kstream.From(b, topology.NewTopic[string, string]("bare", nil, nil, topology.TopicOption{}, topology.PartitionedBy(topology.Partitioner{})))
		},
		`From at|To at|the name must be|serde is nil`: func(b *topology.Builder) {
			ktable.To(ktable.From(b, topology.Topic[string, string]{}), topology.Topic[string, string]{})
		},
		`Aggregate "sum"|the serde is nil|initial function is nil|add function is nil|subtract function is nil`: func(b *topology.Builder) {
			ktable.Aggregate[string, string, int](grouped(ktable.From(b, in)), "sum", nil, nil, nil, nil)
		},
		`GroupBy "groups"|key serde is nil|function is nil`: func(b *topology.Builder) {
			kstream.GroupBy[string, string, int](kstream.From(b, in), "groups", nil, nil)
		},
		`WithKeySerde at|WithValueSerde at|the serde is nil`: func(b *topology.Builder) {
			kstream.WithValueSerde(kstream.WithKeySerde(kstream.From(b, in), nil), nil)
		},
		`Join at|one Builder`: func(b *topology.Builder) { ktable.Join(ktable.From(b, in), table{}, operatortest.Concat) },
		`LeftJoin at|one Builder`: func(b *topology.Builder) {
			ktable.LeftJoin[string, string, string, int](table{}, ktable.From(b, in), nil)
		},
	} {
		t.Run(want, func(t *testing.T) {
			b := topology.New()
			declare(b)
			built, err := b.Build()
			operatortest.WantError(t, err, strings.Split(want, "|")...)
			operatortest.WantEqual(t, built, nil)
		})
	}
}

func TestBuildReportsEveryMistakeAtOnceWithItsLine(t *testing.T) {
	b := topology.New()
	s := kstream.Filter(kstream.From(b, in), nil)
	kstream.ToTable(kstream.MapValues(s, same), "latest")
	kstream.To(s, operatortest.Strings("no/slash"))

	_, err := b.Build()
	operatortest.WantError(t, err, "Filter at", `ToTable "latest"`, `To "no/slash"`)
	operatortest.WantEqual(t, strings.Count(err.Error(), "\n")+1, 3)
	operatortest.WantEqual(t, strings.Count(err.Error(), " at builder_test.go:"), 3)
}

func TestJoinAcrossTwoBuildersIsReportedByBoth(t *testing.T) {
	left, right := topology.New(), topology.New()
	ktable.To(ktable.Join(ktable.From(left, in), ktable.From(right, other), operatortest.Concat), out)
	for _, b := range []*topology.Builder{left, right} {
		_, err := b.Build()
		operatortest.WantError(t, err, "Join at builder_test.go:", "one Builder")
	}
}

func TestStepsOnZeroHandlesAndANilBuilderDoNotPanic(t *testing.T) {
	var b *topology.Builder
	for _, s := range []stream{{}, kstream.From(b, in)} {
		kstream.To(kstream.Repartition(swapped(s), "moved"), out)
		kstream.Count(kstream.GroupBy(s, "groups", serde.String(), operatortest.ByValue), "count")
		ktable.ToStream(kstream.ToTable(s, "latest"), topology.Option{})
	}
	for _, rows := range []table{{}, ktable.From(b, in)} {
		ktable.To(ktable.Join(ktable.Repartition(rows, "moved"), ktable.WithValueSerde(rows, nil), operatortest.Concat), out)
		ktable.Collect(grouped(rows), "lists", ktable.OrderBy[int](nil))
	}
	kstream.Reduce(kstream.Grouped[string, string]{}, "all", nil)
	ktable.Count(ktable.Grouped[string, string]{}, "count")

	_, err := b.Build()
	operatortest.WantError(t, err, "Builder is nil", "topology.New")
}

func TestStepsAddedAfterBuildDoNotChangeTheTopology(t *testing.T) {
	b := topology.New()
	rows := ktable.From(b, in)
	ktable.To(rows, out)
	built := operatortest.Build(t, b)
	before := built.String()

	ktable.To(ktable.Join(rows, ktable.Repartition(rows, "moved"), operatortest.Concat), other, ktable.EveryUpdate())
	operatortest.Build(t, b)
	operatortest.WantEqual(t, built.String(), before)
}
