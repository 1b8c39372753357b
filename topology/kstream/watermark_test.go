package kstream_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// These lie in partitions 0 and 1 of two.
const inFirst, inSecond = "a", "d"

var twoPartitions = streamstest.Config{Partitions: 2}

func byValue(s topology.Stream[string, string]) topology.Stream[string, string] {
	return kstream.Rekey(s, serde.String(), operatortest.ByValue)
}

func countByValueAndTen(s topology.Stream[string, string], opts ...topology.Option) {
	grouped := kstream.GroupByKey(byValue(kstream.WithValueSerde(s, serde.String())), "by-value")
	ktable.To(kstream.Count(kstream.WindowBy(grouped, topology.Tumbling(millis(10)), orNoGrace(opts)...), "count"), windowCounts)
}

func wantNoDrops(t *testing.T, d *streamstest.Driver) {
	t.Helper()
	operatortest.WantEqual(t, d.Dropped(), map[string]int64{})
}

func TestAStalledPartitionKeepsTheWindowsAfterARekeyOpen(t *testing.T) {
	b := topology.New()
	countByValueAndTen(kstream.From(b, lefts), kstream.FinalResults())
	d := operatortest.Start(t, b, twoPartitions)
	d.Hold("left", streamstest.PartitionOf(d, lefts, inFirst))
	sendLeft(d, inFirst, "page", 9)
	sendLeft(d, inSecond, "page", 8)
	sendLeft(d, inSecond, "page", 10)
	operatortest.WantTable(t, d, windowCounts, map[windowKey]int64{})
	d.Release("left")
	operatortest.WantTable(t, d, windowCounts, map[windowKey]int64{windowOf("page", 0, 10): 2})
	wantNoDrops(t, d)
}

func TestARecordThatAFilterLeavesOutStillClosesWindows(t *testing.T) {
	b := topology.New()
	countByValueAndTen(kstream.Filter(kstream.From(b, lefts), func(_, v string) bool { return v == "rare" }), kstream.FinalResults())
	d := operatortest.Start(t, b, twoPartitions)
	sendLeft(d, inFirst, "rare", 1)
	sendLeft(d, inSecond, "common", 10)
	operatortest.WantTable(t, d, windowCounts, map[windowKey]int64{windowOf("rare", 0, 10): 1})
}

func TestARekeyedRecordSeesTheRowOfItsOwnTime(t *testing.T) {
	for name, table := range map[string]func(topology.Table[string, string]) topology.Table[string, string]{
		"in place": func(t topology.Table[string, string]) topology.Table[string, string] { return t },
		"repartitioned": func(t topology.Table[string, string]) topology.Table[string, string] {
			return ktable.Repartition(t, "moved")
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := topology.New()
			kstream.To(kstream.JoinTable(byValue(kstream.From(b, lefts)), table(ktable.From(b, rights)), "priced", operatortest.Concat), joinResults)
			d := operatortest.Start(t, b, twoPartitions)
			const hour = 3_600_000
			d.Hold("priced")
			sendRight(d, "tea", "3", 0)
			sendRight(d, "jam", "5", 0)
			sendLeft(d, inFirst, "tea", 10*hour)
			sendLeft(d, inSecond, "jam", 10*hour)
			sendRight(d, "tea", "4", 20*hour)
			sendRight(d, "jam", "", 20*hour)
			sendLeft(d, inFirst, "tea", 20*hour)
			sendLeft(d, inSecond, "jam", 20*hour)
			operatortest.WantWrites(t, d, joinResults)
			d.Release("priced")
			operatortest.WantWrites(t, d, joinResults, "jam=jam+5", "tea=tea+3", "tea=tea+4")
			operatortest.WantEqual(t, d.Dropped(), map[string]int64{"no row": 1})
		})
	}
}

func TestARecordWaitsForARowThatIsStillInARepartition(t *testing.T) {
	b := topology.New()
	kstream.To(kstream.JoinTable(kstream.From(b, lefts), ktable.Repartition(ktable.From(b, rights), "moved"), "priced", operatortest.Concat), joinResults)
	d := operatortest.Start(t, b, twoPartitions)
	sendRight(d, "jam", "5", 100)
	operatortest.Must(t, d.Commit()) // so that the table has been idle, and past the next row's time
	d.Hold("moved")
	sendRight(d, "tea", "3", 1)
	sendLeft(d, "tea", "sale", 3)
	operatortest.WantWrites(t, d, joinResults)
	d.Release("moved")
	operatortest.WantWrites(t, d, joinResults, "tea=sale+3")
}

func TestARecordFindsARowThatLiesBehindLaterOnes(t *testing.T) {
	d := operatortest.Start(t, tableJoinOf(topology.Option{}), streamstest.Config{Partitions: 1})
	sendRight(d, "jam", "5", 1e9)
	sendRight(d, "tea", "3", 1)
	sendLeft(d, "tea", "sale", 2)
	operatortest.WantWrites(t, d, joinResults, "tea=sale+3")
}

func TestLatestRowsServeATableThatWasLoadedAfterItsEvents(t *testing.T) {
	for want, option := range map[string]topology.Option{"tea=sale+": {}, "tea=sale+4": kstream.LatestRows()} {
		d := operatortest.Start(t, tableJoinOf(topology.Option{}, option), twoPartitions)
		sendLeft(d, "tea", "sale", 1)
		sendRight(d, "tea", "3", 1e9)
		sendRight(d, "tea", "4", 2e9)
		operatortest.WantWrites(t, d, joinResults, want)
	}
}

func TestATablesPastLeavesTheChangelogOnceTheStreamHasPassedIt(t *testing.T) {
	// A thousand changes, of which a record that is a little out of order may still ask for any.
	if most := mostRowsLogged(t, tableJoinOf(topology.Option{}), 1); most < 900 {
		t.Errorf("the changelog held up to %d rows, want the last minute's", most)
	}
	if most := mostRowsLogged(t, tableJoinOf(topology.Option{}), 60_000); most > 30 {
		t.Errorf("the changelog held up to %d rows, want those of the last few records", most)
	}
}

func TestAnUnmatchedRecordIsInTimeForTheWindowThatFollows(t *testing.T) {
	b := topology.New()
	joined := kstream.LeftJoin(kstream.From(b, lefts), kstream.From(b, rights), "pairs", kstream.Within(millis(50)),
		func(_, _, _ string, _ bool) (string, error) { return "order", nil }, topology.Grace(0))
	countByValueAndTen(joined, kstream.FinalResults())
	d := operatortest.Start(t, b, twoPartitions)
	sendLeft(d, inFirst, "alone", 5)
	sendLeft(d, inSecond, "paid", 6)
	sendRight(d, inSecond, "payment", 7)
	sendLeft(d, inSecond, "paid", 40)
	operatortest.WantTable(t, d, windowCounts, map[windowKey]int64{})
	sendLeft(d, inSecond, "next", 60)
	operatortest.WantTable(t, d, windowCounts, map[windowKey]int64{windowOf("order", 0, 10): 2})
	wantNoDrops(t, d)
}

func TestARecordAheadOfTheWallClockMakesNoOtherLate(t *testing.T) {
	b := topology.New()
	countByValueAndTen(kstream.From(b, lefts), kstream.FinalResults())
	d := operatortest.Start(t, b, streamstest.Config{Partitions: 2, WallClock: time.UnixMilli(1000)})
	sendLeft(d, inFirst, "page", 1)
	sendLeft(d, inFirst, "page", 1e12)
	operatortest.Must(t, d.AdvanceWallClock(time.Hour))
	operatortest.Must(t, d.Restart(operatortest.Build(t, b)))
	sendLeft(d, inFirst, "page", 2)
	sendLeft(d, inSecond, "page", 10)
	operatortest.WantTable(t, d, windowCounts, map[windowKey]int64{windowOf("page", 0, 10): 2})
	wantNoDrops(t, d)
}

func TestAProducerWhoseClockIsFastOnlyDelaysResults(t *testing.T) {
	b := topology.New()
	countByValueAndTen(kstream.From(b, lefts), kstream.FinalResults())
	d := operatortest.Start(t, b, streamstest.Config{WallClock: time.UnixMilli(1)})
	for at := int64(5001); at < 5100; at++ {
		sendLeft(d, inFirst, "page", at)
	}
	operatortest.WantTable(t, d, windowCounts, map[windowKey]int64{})
	operatortest.Must(t, d.Restart(operatortest.Build(t, b)))
	operatortest.Must(t, d.AdvanceWallClock(10*time.Second))
	counts, err := streamstest.Table(d, windowCounts)
	operatortest.Must(t, err)
	operatortest.WantEqual(t, len(counts), 9)
}

func TestARecordWaitsForARowOfAProducerWhoseClockIsFast(t *testing.T) {
	for name, derive := range map[string]func(topology.Table[string, string]) topology.Table[string, string]{
		"read ahead": func(t topology.Table[string, string]) topology.Table[string, string] { return t },
		"expiring": func(t topology.Table[string, string]) topology.Table[string, string] {
			return ktable.Expire(t, "fresh", time.Hour)
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := topology.New()
			table := derive(ktable.Repartition(ktable.From(b, rights), "moved"))
			kstream.To(kstream.JoinTable(kstream.From(b, lefts), table, "priced", operatortest.Concat), joinResults)
			d := operatortest.Start(t, b, streamstest.Config{Partitions: 2, WallClock: time.UnixMilli(1000)})
			operatortest.Must(t, d.Commit())
			d.Hold("right")
			sendRight(d, "tea", "3", 5000)
			sendLeft(d, "tea", "sale", 5001)
			operatortest.Must(t, d.Commit())
			d.Hold("moved")
			d.Release("right")
			operatortest.Must(t, d.Commit())
			d.Release("moved")
			operatortest.WantWrites(t, d, joinResults, "tea=sale+3")
		})
	}
}

func TestAJoinGoesByTimeAgainAfterAReleaseWithLatestRows(t *testing.T) {
	release := func(opts ...topology.Option) *topology.Builder {
		b := topology.New()
		kstream.To(kstream.JoinTable(byValue(kstream.From(b, lefts)), ktable.From(b, rights), "priced", operatortest.Concat, opts...), joinResults)
		return b
	}
	d := operatortest.Start(t, release(), twoPartitions)
	sendRight(d, "tea", "3", 0)
	for _, next := range []*topology.Builder{release(kstream.LatestRows()), release()} {
		sendLeft(d, inFirst, "tea", 1)
		operatortest.WantWrites(t, d, joinResults, "tea=tea+3")
		operatortest.Must(t, d.Restart(operatortest.Build(t, next)))
	}
	operatortest.Must(t, d.Commit())
	sendRight(d, "tea", "4", 2e9)
	sendLeft(d, inFirst, "tea", 1e9)
	operatortest.WantWrites(t, d, joinResults, "tea=tea+3")
}

func TestBuildSaysWhatAStreamNeedsToWaitForItsOwnRegroupedTable(t *testing.T) {
	join := func(change func(topology.Stream[string, string]) topology.Stream[string, string], opts ...topology.Option) error {
		b := topology.New()
		moved := kstream.Repartition(kstream.From(b, lefts), "moved")
		kstream.JoinTable(change(moved), kstream.ToTable(byValue(moved), "latest"), "priced", operatortest.Concat, opts...)
		_, err := b.Build()
		return err
	}
	same := func(s topology.Stream[string, string]) topology.Stream[string, string] { return s }
	operatortest.Must(t, join(same))
	operatortest.WantError(t, join(same, kstream.LatestRows()), "leave out kstream.LatestRows")
	operatortest.WantError(t, join(func(s topology.Stream[string, string]) topology.Stream[string, string] {
		return kstream.MapValues(s, func(_, v string) (string, error) { return v, nil })
	}), "kstream.WithValueSerde")
}

func TestTimeThatFollowsTheWallClockGoesOnAfterARestart(t *testing.T) {
	b := topology.New()
	ktable.To(ktable.Expire(ktable.From(b, lefts), "fresh", time.Hour, topology.AdvanceWhenIdle(time.Second)), out)
	d := operatortest.Start(t, b, streamstest.Config{Partitions: 1})
	sendLeft(d, "a", "1", 0)
	sendLeft(d, "b", "1", 60_000)
	operatortest.Must(t, d.AdvanceWallClock(59*time.Minute))
	operatortest.WantTable(t, d, out, map[string]string{"b": "1"})
	operatortest.Must(t, d.Restart(operatortest.Build(t, b)))
	operatortest.Must(t, d.AdvanceWallClock(59*time.Second))
	operatortest.WantTable(t, d, out, map[string]string{"b": "1"})
	operatortest.Must(t, d.AdvanceWallClock(time.Minute))
	operatortest.WantTable(t, d, out, map[string]string{})
}

// Both sides of the foreign-key join have rows that are out of order, or ahead of the wall clock.
func TestARecordMissesNoEarlierRowOfAForeignKeyJoin(t *testing.T) {
	type row struct {
		topic      topology.Topic[string, string]
		key, value string
		second     int64
	}
	items, kinds := operatortest.Strings("items"), operatortest.Strings("kinds")
	for name, c := range map[string]struct {
		wall int64
		rows []row
		want string
	}{
		"a right row behind a later one": {100, []row{{kinds, "k1", "old", 0}, {kinds, "zz", "x", 5}, {kinds, "k1", "new", 1}, {items, "i", "k1", 0}, {items, "i", "k1", 3}}, "new"},
		"a left row behind a later one":  {100, []row{{kinds, "k1", "one", 0}, {kinds, "k2", "two", 0}, {items, "i", "k1", 0}, {items, "zz", "k1", 5}, {items, "i", "k2", 1}, {items, "i", "k2", 4}}, "two"},
		"a fast clock":                   {-10, []row{{kinds, "k1", "one", 0}, {kinds, "k2", "two", 0}, {items, "i", "k1", 0}, {items, "i", "k2", 1}, {items, "i", "k1", 4}}, "two"},
	} {
		t.Run(name, func(t *testing.T) {
			const base = 1000
			b := topology.New()
			table := ktable.ForeignKeyJoin(ktable.From(b, items), ktable.From(b, kinds), "kind", operatortest.ByValue, func(_, _, kind string) (string, error) { return kind, nil })
			kstream.To(kstream.JoinTable(kstream.From(b, lefts), table, "sold", operatortest.Concat), joinResults)
			d := operatortest.Start(t, b, streamstest.Config{Partitions: 1, WallClock: time.Unix(base+c.wall, 0)})
			for _, r := range c.rows {
				streamstest.SendRecord(d, r.topic, record{Key: r.key, Value: r.value, Time: time.Unix(base+r.second, 0)})
			}
			sendLeft(d, "i", "sale", (base+2)*1000)
			operatortest.WantWrites(t, d, joinResults, "i=sale+"+c.want)
		})
	}
}

func TestATopologyThatReadsWhatItWritesComesToAnEnd(t *testing.T) {
	for seed := range uint64(5) {
		b, again := topology.New(), operatortest.Strings("again")
		all := kstream.Merge(kstream.From(b, lefts), kstream.From(b, again))
		kstream.To(kstream.MapValues(kstream.Filter(all, func(_, v string) bool { return v == "new" }), func(_, _ string) (string, error) { return "old", nil }), again)
		windowed := kstream.WindowBy(kstream.GroupByKey(all, "by-key"), topology.Tumbling(millis(10)), topology.Grace(0), kstream.FinalResults())
		texts := windowTopic("texts", serde.String())
		ktable.To(kstream.Reduce(windowed, "text", func(_ windowKey, text, v string) (string, error) { return text + v, nil }), texts)
		d := operatortest.Start(t, b, streamstest.Config{Partitions: 1, Seed: seed})
		sendLeft(d, "k", "new", 1)
		operatortest.Must(t, d.Commit())
		sendLeft(d, "k", "end", 10)
		operatortest.WantTable(t, d, texts, map[windowKey]string{windowOf("k", 0, 10): "newold"})
	}
}

func TestSlowCallsRunTogetherOnRowsThatAreMergedByTime(t *testing.T) {
	const calls = 4
	var begun atomic.Int32
	together := make(chan struct{})
	b := topology.New()
	countByValueAndTen(kstream.MapConcurrent(kstream.Repartition(byValue(kstream.From(b, lefts)), "moved"), "slow", calls,
		func(ctx context.Context, _, v string) (string, error) {
			if begun.Add(1) == calls {
				close(together)
			}
			select {
			case <-together:
				return v, nil
			case <-time.After(time.Minute):
				return "", fmt.Errorf("only %d calls have begun", begun.Load())
			case <-ctx.Done():
				return "", ctx.Err()
			}
		}))
	d := operatortest.Start(t, b, streamstest.Config{Partitions: 1})
	want := map[windowKey]int64{}
	for i := range int64(calls) {
		sendLeft(d, "k", fmt.Sprint(i), i)
		want[windowOf(fmt.Sprint(i), 0, 10)] = 1
	}
	operatortest.WantTable(t, d, windowCounts, want)
}
