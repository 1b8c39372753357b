package kstream_test

import (
	"errors"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func laterBy(s topology.Stream[string, string], d time.Duration) topology.Stream[string, string] {
	return kstream.Transform(s, func(r record) ([]record, error) {
		r.Time = r.Time.Add(d)
		return []record{r}, nil
	})
}

func TestWindowsGoByTheTimesThatATransformGives(t *testing.T) {
	for name, written := range map[string]int64{"written later": 1e9, "written earlier": -1e9} {
		t.Run(name, func(t *testing.T) {
			const base = 1e10
			b := topology.New()
			countByValueAndTen(laterBy(kstream.From(b, lefts), -millis(written)), kstream.FinalResults())
			d := operatortest.Start(t, b, twoPartitions)
			for i, at := range []int64{1, 2, 3, 10} {
				sendLeft(d, []string{inFirst, inSecond}[i%2], "page", base+at+written)
				operatortest.Must(t, d.Commit())
				operatortest.Must(t, d.Restart(operatortest.Build(t, b)))
			}
			operatortest.WantTable(t, d, windowCounts, map[windowKey]int64{windowOf("page", base, base+10): 3})
			wantNoDrops(t, d)
		})
	}
}

func TestATransformThatGivesOtherTimesLeavesTheStepsBesideAndBeforeItAlone(t *testing.T) {
	b := topology.New()
	source := kstream.From(b, lefts)
	grouped := kstream.GroupByKey(byValue(kstream.WithValueSerde(laterBy(source, 0), serde.String())), "by-value")
	counts := kstream.Count(kstream.WindowBy(grouped, topology.Tumbling(millis(10)), topology.Grace(0), kstream.FinalResults()), "count")
	ktable.To(counts, windowCounts)
	kstream.To(laterBy(source, time.Second), joinResults)
	kstream.To(kstream.Transform(ktable.ToStream(counts), func(r topology.Record[windowKey, int64]) ([]record, error) {
		return []record{{Key: r.Key.Key, Value: "ended", Time: r.Key.End}}, nil
	}), out)
	d := operatortest.Start(t, b, twoPartitions)
	sendLeft(d, inFirst, "page", 1)
	sendLeft(d, inSecond, "page", 11)
	operatortest.Must(t, d.Commit())
	d.Hold("left", streamstest.PartitionOf(d, lefts, inFirst))
	sendLeft(d, inFirst, "page", 19)
	sendLeft(d, inSecond, "page", 18)
	sendLeft(d, inSecond, "page", 20)
	operatortest.Must(t, d.Commit())
	d.Release("left")
	operatortest.WantTable(t, d, windowCounts, map[windowKey]int64{windowOf("page", 0, 10): 1, windowOf("page", 10, 20): 3})
}

func TestARedatedRecordThatIsLeftOutClosesNoWindow(t *testing.T) {
	b := topology.New()
	grouped := kstream.GroupByKey(byValue(kstream.WithValueSerde(laterBy(kstream.From(b, lefts), millis(1)), serde.String())), "by-value")
	windowed := kstream.WindowBy(grouped, topology.Tumbling(millis(10)), topology.Grace(0), kstream.FinalResults())
	ktable.To(kstream.Aggregate(windowed, "count", serde.Int64(), func() int64 { return 0 }, func(_ windowKey, v string, n int64) (int64, error) {
		if v == "bad" {
			return 0, errors.New("bad")
		}
		return n + 1, nil
	}), windowCounts)
	d := operatortest.Start(t, b, streamstest.Config{Partitions: 1, OnFailure: streams.FailurePolicy{UserError: streams.Skip}})
	sendLeft(d, "k", "page", 1)
	sendLeft(d, "k", "bad", 500)
	sendLeft(d, "k", "page", 4)
	sendLeft(d, "k", "page", 20)
	results := operatortest.Records(t, d, windowCounts)
	operatortest.WantEqual(t, len(results), 1)
	operatortest.WantEqual(t, results[0].Value, 2)
}

func TestWindowsAfterATransformCloseThoughEveryRecordIsAheadOfTheWallClock(t *testing.T) {
	for _, by := range []time.Duration{0, time.Millisecond} {
		b := topology.New()
		countByValueAndTen(laterBy(kstream.From(b, lefts), by), kstream.FinalResults())
		d := operatortest.Start(t, b, streamstest.Config{Partitions: 1, WallClock: time.UnixMilli(1_000_000)})
		for i := range int64(5) {
			sendLeft(d, "k", "page", 1_000_500+i*10_000)
			operatortest.Must(t, d.AdvanceWallClock(10*time.Second))
		}
		operatortest.WantEqual(t, len(operatortest.Records(t, d, windowCounts)), 4)
	}
}
