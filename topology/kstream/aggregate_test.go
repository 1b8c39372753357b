package kstream_test

import (
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestAggregatesDropAndCountNulls(t *testing.T) {
	b, counts := topology.New(), operatortest.Numbers("counts")
	ktable.To(kstream.Count(kstream.GroupByKey(kstream.From(b, in), "by-key"), "count"), counts)
	d := operatortest.Start(t, b, streamstest.Config{})
	streamstest.Send(d, in, "k", "v")
	streamstest.Delete(d, in, "k")
	streamstest.SendRecord(d, in, record{NullKey: true})
	operatortest.WantWrites(t, d, counts, "k=1")
	operatortest.WantEqual(t, d.Dropped(), map[string]int64{"no key": 1, "null value": 1})
}

func TestAggregateHasTheLatestTimeOfItsRecords(t *testing.T) {
	b := topology.New()
	ktable.To(kstream.Reduce(kstream.GroupByKey(kstream.From(b, in), "by-key"), "all", operatortest.Concat), out)
	d := operatortest.Start(t, b, streamstest.Config{})
	streamstest.SendRecord(d, in, record{Key: "k", Value: "a", Time: time.UnixMilli(9)})
	streamstest.SendRecord(d, in, record{Key: "k", Value: "late", Time: time.UnixMilli(2)})
	operatortest.WantEqual(t, operatortest.Records(t, d, out), []record{{Key: "k", Value: "a+late", Time: time.UnixMilli(9)}})
}

func TestReduceMayChangeItsResultWithoutHarmToOtherSteps(t *testing.T) {
	b, lists, sums, latest := topology.New(), operatortest.JSON[[]int]("lists"), operatortest.JSON[[]int]("sums"), operatortest.JSON[[]int]("latest")
	s := kstream.From(b, lists)
	ktable.To(kstream.Reduce(kstream.GroupByKey(s, "by-key"), "sum", func(_ string, sum, v []int) ([]int, error) {
		sum[0] += v[0]
		return sum, nil
	}), sums)
	ktable.To(kstream.ToTable(kstream.Filter(s, func(_ string, v []int) bool { return v[0] == 1 }), "ones"), latest)
	d := operatortest.Start(t, b, streamstest.Config{})
	streamstest.Send(d, lists, "k", []int{1})
	streamstest.Send(d, lists, "k", []int{2})
	operatortest.WantWrites(t, d, sums, "k=[3]")
	operatortest.WantWrites(t, d, latest, "k=[1]")
}

func TestAccumulatorThatAStepKeepsIsNotChangedByLaterUpdates(t *testing.T) {
	type tally = map[string]int
	b, first := topology.New(), operatortest.JSON[tally]("first")
	tallies := kstream.Aggregate(kstream.GroupByKey(kstream.From(b, in), "by-key"), "tally", serde.JSON[tally](), func() tally { return tally{} },
		func(_, v string, seen tally) (tally, error) {
			seen[v]++
			return seen, nil
		})
	ktable.To(kstream.ToTable(kstream.Filter(ktable.ToStream(tallies), func(_ string, seen tally) bool { return len(seen) == 1 }), "kept"), first)
	d := operatortest.Start(t, b, streamstest.Config{})
	streamstest.Send(d, in, "k", "a")
	streamstest.Send(d, in, "k", "b")
	operatortest.WantWrites(t, d, first, "k=map[a:1]")
}
