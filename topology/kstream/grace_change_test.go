package kstream_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// A graceRun sends records that are out of order to releases with random graces.
type graceRun struct {
	t       *testing.T
	random  *rand.Rand
	unit    time.Duration
	declare func(b *topology.Builder, grace, other topology.Option)
	behind  string // a repartition whose reader may lag across a release

	d                 *streamstest.Driver
	watermark, closed int64 // in units, of one input partition
}

// play calls send with each record's time, and whether that is within the release's grace.
func (r *graceRun) play(partitions int32, send func(at time.Time, inGrace bool)) {
	for release := range 6 {
		b, grace := topology.New(), r.random.Int64N(4)*9
		r.declare(b, topology.Grace(time.Duration(grace)*r.unit), topology.Grace(time.Duration(r.random.Int64N(4)*9)*r.unit))
		if release == 0 {
			r.d = operatortest.Start(r.t, b, streamstest.Config{Partitions: partitions, Seed: r.random.Uint64() | 1})
		} else {
			operatortest.Must(r.t, r.d.Restart(operatortest.Build(r.t, b)))
		}
		if r.behind != "" && r.random.IntN(2) == 0 {
			r.d.Hold(r.behind)
		} else if r.behind != "" {
			r.d.Release(r.behind)
		}
		r.closed = max(r.closed, r.watermark-grace)
		for range r.random.IntN(25) {
			at := max(0, r.watermark+r.random.Int64N(6)-r.random.Int64N(2)*r.random.Int64N(35))
			r.watermark = max(r.watermark, at)
			r.closed = max(r.closed, r.watermark-grace)
			send(r.time(at), at >= r.watermark-grace)
		}
		operatortest.Must(r.t, r.d.Commit())
	}
	if r.behind != "" {
		r.d.Release(r.behind)
	}
	operatortest.Must(r.t, r.d.AdvanceStreamTime(r.time(r.watermark+10_000)))
}

func (r *graceRun) time(units int64) time.Time {
	return time.UnixMilli(0).Add(time.Duration(units) * r.unit)
}

func (r *graceRun) key() string { return fmt.Sprint("k", r.random.IntN(3)) }

func eachGraceSeed(t *testing.T, test func(t *testing.T, r *graceRun, seed uint64)) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			test(t, &graceRun{t: t, random: rand.New(rand.NewPCG(seed, 8)), unit: time.Millisecond}, seed)
		})
	}
}

func TestAChangedGraceAppliesFromThenOnToTheOpenWindows(t *testing.T) {
	eachGraceSeed(t, func(t *testing.T, r *graceRun, seed uint64) {
		windows := topology.Tumbling(millis(10))
		size := int64(10)
		if seed%2 == 1 {
			windows, r.unit, size = topology.Days(time.UTC), 2*time.Hour, 12
		}
		r.declare = func(b *topology.Builder, grace, _ topology.Option) {
			ktable.To(kstream.Count(kstream.WindowBy(kstream.GroupByKey(kstream.From(b, in), "by-key"), windows, grace), "count"), windowCounts)
		}
		want := map[windowKey]int64{}
		r.play(1, func(at time.Time, _ bool) {
			key, start := r.key(), at.UnixMilli()/r.unit.Milliseconds()/size*size
			streamstest.SendRecord(r.d, in, record{Key: key, Value: "v", Time: at})
			if start+size > r.closed {
				want[windowKey{Key: key, Start: r.time(start).UTC(), End: r.time(start + size).UTC()}]++
			}
		})
		operatortest.WantTable(t, r.d, windowCounts, want)
	})
}

// Each kind of window feeds a window with no grace, which must find nothing late.
func TestAChangedGraceReopensNoWindowAndCostsLaterStepsNoResult(t *testing.T) {
	for kind, windows := range map[string]topology.Windows{
		"tumbling": topology.Tumbling(millis(10)), "hopping": topology.Hopping(millis(10), millis(5)),
		"sliding": topology.Sliding(millis(7)), "session": topology.Sessions(millis(3)),
	} {
		for _, how := range []string{"in place", "repartitioned", "joined"} {
			t.Run(kind+"/"+how, func(t *testing.T) {
				eachGraceSeed(t, func(t *testing.T, r *graceRun, seed uint64) {
					checkFinalResultsUnderGraces(t, r, windows, how, 1+int32(seed%3))
				})
			})
		}
	}
}

func checkFinalResultsUnderGraces(t *testing.T, r *graceRun, windows topology.Windows, how string, partitions int32) {
	lateResults := windowTopic("late-results", serde.Int64())
	if how == "repartitioned" {
		r.behind = "results"
	}
	r.declare = func(b *topology.Builder, grace, other topology.Option) {
		byKey := kstream.GroupByKey(kstream.From(b, in), "by-key")
		counts := kstream.Count(kstream.WindowBy(byKey, windows, grace, kstream.FinalResults()), "count")
		if how == "joined" {
			others := kstream.Count(kstream.WindowBy(byKey, windows, other, kstream.FinalResults()), "other")
			counts = ktable.WithValueSerde(ktable.LeftJoin(counts, others, func(_ windowKey, n, _ int64, _ bool) (int64, error) { return n, nil }), serde.Int64())
		}
		results := kstream.Filter(ktable.ToStream(counts), func(_ windowKey, n int64) bool { return n > 0 })
		kstream.To(results, windowCounts)
		if how == "repartitioned" {
			results = kstream.Repartition(results, "results")
		}
		again := kstream.WindowBy(kstream.GroupByKey(results, "again"), topology.Tumbling(millis(1)), topology.Grace(0))
		kstream.Count(again, "recount")
		kstream.To(kstream.Late(again), lateResults)
	}
	r.play(partitions, func(at time.Time, _ bool) {
		streamstest.SendRecord(r.d, in, record{Key: r.key(), Value: "v", Time: at})
	})

	given := map[windowKey]bool{}
	for _, result := range operatortest.Records(t, r.d, windowCounts) {
		if given[result.Key] {
			t.Errorf("window %v gave a second result", result.Key)
		}
		given[result.Key] = true
	}
	if len(given) == 0 {
		t.Error("no window gave a result")
	}
	for _, late := range operatortest.Records(t, r.d, lateResults) {
		t.Errorf("the result of window %v was late for the next step", late.Key)
	}
}

func TestTopRanksEveryResultWhateverTheGraces(t *testing.T) {
	sizes := windowTopic("sizes", serde.Int64())
	eachGraceSeed(t, func(t *testing.T, r *graceRun, _ uint64) {
		r.behind = "top-rows"
		r.declare = func(b *topology.Builder, grace, _ topology.Option) {
			counts := kstream.Count(kstream.WindowBy(kstream.GroupByKey(kstream.From(b, in), "by-key"), topology.Tumbling(millis(10)), grace, kstream.FinalResults()), "count")
			ktable.To(counts, windowCounts)
			ktable.To(ktable.MapValues(ktable.Top(counts, "top", 3, cmp.Compare[int64]), func(_ windowKey, rows []topology.Pair[string, int64]) (int64, error) {
				return int64(len(rows)), nil
			}), sizes)
		}
		r.play(3, func(at time.Time, _ bool) {
			streamstest.SendRecord(r.d, in, record{Key: r.key(), Value: "v", Time: at})
		})
		want := map[windowKey]int64{}
		for _, result := range operatortest.Records(t, r.d, windowCounts) {
			result.Key.Key = ""
			want[result.Key]++
		}
		operatortest.WantTable(t, r.d, sizes, want)
	})
}

func TestAChangedGraceNeverPairsARecordThatWasGivenAloneWithOneThatIsInTime(t *testing.T) {
	eachGraceSeed(t, func(t *testing.T, r *graceRun, _ uint64) {
		r.declare = func(b *topology.Builder, grace, _ topology.Option) {
			both := kstream.From(b, in)
			side := func(prefix string) topology.Stream[string, string] {
				return kstream.Filter(both, func(_, v string) bool { return strings.HasPrefix(v, prefix) })
			}
			kstream.To(kstream.OuterJoin(side("l"), side("r"), "pairs", kstream.Within(millis(8)), concatOuter, grace), out)
		}
		inTime := map[string]bool{}
		r.play(1, func(at time.Time, inGrace bool) {
			value := fmt.Sprintf("%c%d", "lr"[r.random.IntN(2)], len(inTime))
			inTime[value] = inGrace
			streamstest.SendRecord(r.d, in, record{Key: r.key(), Value: value, Time: at})
		})
		alone, given := map[string]bool{}, map[string]bool{}
		for _, result := range operatortest.Records(t, r.d, out) {
			left, right, _ := strings.Cut(result.Value, "+")
			switch {
			case left == "" || right == "":
				if given[left+right] {
					t.Errorf("%s was given alone after another result", left+right)
				}
				alone[left+right] = true
			case alone[left] && inTime[right], alone[right] && inTime[left]:
				t.Errorf("%s is a pair with a record that was given alone", result.Value)
			}
			given[left], given[right] = true, true
		}
		delete(given, "")
		operatortest.WantEqual(t, len(given), len(inTime))
	})
}

func TestALoweredGraceOfALookupGivesItsWaitingRecordsInTimeForTheNextStep(t *testing.T) {
	release := func(grace time.Duration) *topology.Builder {
		b := topology.New()
		joined := kstream.LeftJoinTable(kstream.From(b, in), ktable.From(b, rights), "looked-up", concatLeft, topology.Grace(grace))
		byKey := kstream.GroupByKey(kstream.WithValueSerde(joined, serde.String()), "by-key")
		ktable.To(kstream.Count(kstream.WindowBy(byKey, topology.Tumbling(millis(10)), topology.Grace(0), kstream.FinalResults()), "count"), windowCounts)
		return b
	}
	window := func(start int64) windowKey {
		return windowKey{Key: "k", Start: time.UnixMilli(start).UTC(), End: time.UnixMilli(start + 10).UTC()}
	}
	d := operatortest.Start(t, release(millis(100)), streamstest.Config{Partitions: 1})
	sendAtTimes(d, 5, 25, 6, 50)
	operatortest.WantTable(t, d, windowCounts, map[windowKey]int64{})

	operatortest.Must(t, d.Restart(operatortest.Build(t, release(millis(1)))))
	sendAtTimes(d, 55)
	operatortest.WantTable(t, d, windowCounts, map[windowKey]int64{window(0): 2, window(20): 1})
}
