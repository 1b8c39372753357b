package kstream_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

var windowCounts = windowTopic("window-counts", serde.Int64())

// orNoGrace adds a grace of 0, which one in opts overrides.
func orNoGrace(opts []topology.Option) []topology.Option {
	return append([]topology.Option{topology.Grace(0)}, opts...)
}

func countTens(opts ...topology.Option) *topology.Builder {
	b := topology.New()
	ktable.To(kstream.Count(kstream.WindowBy(kstream.GroupByKey(kstream.From(b, in), "by-key"), topology.Tumbling(millis(10)), orNoGrace(opts)...), "count"), windowCounts)
	return b
}

func sendAtTimes(d *streamstest.Driver, times ...int64) {
	for _, at := range times {
		streamstest.SendRecord(d, in, record{Key: "k", Value: "v", Time: time.UnixMilli(at)})
	}
}

func TestLateRecordsComeOutAsTheyWentIn(t *testing.T) {
	b := topology.New()
	windowed := kstream.WindowBy(kstream.GroupByKey(kstream.From(b, in), "by-key"), topology.Tumbling(millis(10)), topology.Grace(0))
	kstream.Count(windowed, "count")
	kstream.Reduce(windowed, "last", func(_ windowKey, _, v string) (string, error) { return v, nil })
	kstream.To(kstream.Repartition(kstream.Late(windowed), "late"), out)
	d := operatortest.Start(t, b, streamstest.Config{})
	late := record{Key: "k", Value: "late", Time: time.UnixMilli(9), Headers: []topology.Header{{Key: "h", Value: []byte("1")}}}
	sendAtTimes(d, 10)
	streamstest.SendRecord(d, in, late)
	operatortest.WantEqual(t, operatortest.Records(t, d, out), []record{late})
	operatortest.WantEqual(t, d.Dropped(), map[string]int64{"late": 1})
}

func TestRecordsThatWindowsCannotPlaceAreCounted(t *testing.T) {
	d := operatortest.Start(t, countTens(), streamstest.Config{Partitions: 1})
	streamstest.SendRecord(d, in, record{NullKey: true, Time: time.UnixMilli(9)})
	streamstest.SendRecord(d, in, record{Key: "k", NullValue: true, Time: time.UnixMilli(9)})
	sendAtTimes(d, -1, task.Never, 1)
	operatortest.WantTable(t, d, windowCounts, map[windowKey]int64{windowOf("k", 0, 10): 1})
	operatortest.WantEqual(t, d.Dropped(), map[string]int64{"no key": 1, "null value": 1, "time out of range": 2})
}

func TestAClosedWindowStaysClosedAfterARestart(t *testing.T) {
	b := countTens()
	d := operatortest.Start(t, b, streamstest.Config{})
	sendAtTimes(d, 1, 2, 10)
	operatortest.Must(t, d.Commit())
	operatortest.Must(t, d.Restart(operatortest.Build(t, b)))
	sendAtTimes(d, 3)
	operatortest.WantTable(t, d, windowCounts, map[windowKey]int64{windowOf("k", 0, 10): 2, windowOf("k", 10, 20): 1})
}

func TestAWindowOfAnIdlePartitionClosesOnlyByChoice(t *testing.T) {
	for name, c := range map[string]struct {
		option topology.Option
		want   map[windowKey]int64
	}{
		"by default": {want: map[windowKey]int64{}},
		"by choice":  {topology.AdvanceWhenIdle(time.Second), map[windowKey]int64{windowOf("k", 0, 10): 2}},
	} {
		t.Run(name, func(t *testing.T) {
			d := operatortest.Start(t, countTens(kstream.FinalResults(), c.option), streamstest.Config{})
			sendAtTimes(d, 1, 2)
			operatortest.Must(t, d.AdvanceWallClock(millis(999)))
			operatortest.WantTable(t, d, windowCounts, map[windowKey]int64{})
			operatortest.Must(t, d.AdvanceWallClock(millis(1)))
			operatortest.WantTable(t, d, windowCounts, c.want)
		})
	}
}

func TestWhatIdlenessClosedStaysClosedAfterARestart(t *testing.T) {
	b := countTens(kstream.FinalResults(), topology.AdvanceWhenIdle(time.Second))
	d := operatortest.Start(t, b, streamstest.Config{})
	sendAtTimes(d, 1)
	operatortest.Must(t, d.AdvanceWallClock(time.Second))
	operatortest.Must(t, d.Restart(operatortest.Build(t, b)))
	sendAtTimes(d, 2, 5000)
	operatortest.WantEqual(t, len(operatortest.Records(t, d, windowCounts)), 1)
	operatortest.WantEqual(t, d.Dropped(), map[string]int64{"late": 1})
}

func TestARecordFromTheFutureMakesNoOthersLateIfJumpsAreBounded(t *testing.T) {
	d := operatortest.Start(t, countTens(topology.MaxTimeJump(millis(5))), streamstest.Config{})
	sendAtTimes(d, 1, 1000, 2)
	operatortest.WantTable(t, d, windowCounts, map[windowKey]int64{windowOf("k", 0, 10): 2, windowOf("k", 1000, 1010): 1})
}

func TestCountAndReduceMergeSessions(t *testing.T) {
	b, texts := topology.New(), windowTopic("texts", serde.String())
	sessions := kstream.WindowBy(kstream.GroupByKey(kstream.From(b, in), "by-key"), topology.Sessions(millis(5)), topology.Grace(millis(100)))
	ktable.To(kstream.Count(sessions, "count"), windowCounts)
	ktable.To(kstream.Reduce(sessions, "text", func(_ windowKey, text, v string) (string, error) { return text + v, nil }), texts)
	d := operatortest.Start(t, b, streamstest.Config{})
	for i, at := range []int64{11, 12, 1, 6} {
		streamstest.SendRecord(d, in, record{Key: "k", Value: fmt.Sprint(i), Time: time.UnixMilli(at)})
		operatortest.Must(t, d.Commit())
	}
	operatortest.WantTable(t, d, windowCounts, map[windowKey]int64{windowOf("k", 1, 12): 4})
	operatortest.WantTable(t, d, texts, map[windowKey]string{windowOf("k", 1, 12): "2013"})
}

func TestExpiredWindowsLeaveEveryChangelog(t *testing.T) {
	forEachWindowKind(t, 2, func(t *testing.T, kind string, final bool, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 4))
		twin, next := newWindowTwin(kind, random), disorderly(random)
		b := topology.New()
		grouped := kstream.GroupByKey(kstream.From(b, in), "by-key")
		held := ktable.Suppress(ktable.WithValueSerde(listed(twin.over(grouped, final), "left", kind), serde.String()), "held", millis(20))
		joined := ktable.OuterJoin(held, listed(twin.withGrace(9).over(grouped, final), "right", kind), joinSides)
		joined = ktable.SkipUnchanged(ktable.WithValueSerde(joined, serde.String()), "changed")
		ktable.Count(ktable.GroupBy(joined, "regrouped", serde.String(), func(k windowKey, _ string) (string, bool) { return k.Key, true }), "windows")
		tk := operatortest.StartTask(t, operatortest.Plan(t, b).Subs[0], task.Env{})

		live, most := map[string]bool{}, 0
		for i := range int64(103) {
			r := next()
			if i >= 100 {
				r.Key, r.Time = "end", time.UnixMilli(i*i*i)
			}
			operatortest.Must(t, tk.Process(0, task.Record{Key: []byte(r.Key), Value: []byte(r.Value), Time: r.Time.UnixMilli(), Offset: i}))
			for _, changes := range tk.Commit(operatortest.Unlimited).Changes {
				for key, value := range changes.All() {
					live[changes.Topic+" "+string(key)] = value != nil
				}
			}
			maps.DeleteFunc(live, func(key string, present bool) bool { return !present || strings.Contains(key, "end") })
			most = max(most, len(live))
		}
		if most == 0 || len(live) > 0 {
			t.Fatalf("of up to %d rows, these are left: %q", most, slices.Sorted(maps.Keys(live)))
		}
	})
}

func TestASuppressedWindowStillFindsItsPartnerAfterClosing(t *testing.T) {
	b := topology.New()
	windowed := kstream.WindowBy(kstream.GroupByKey(kstream.From(b, in), "by-key"), topology.Tumbling(millis(10)), topology.Grace(0))
	ktable.To(ktable.Join(ktable.Suppress(kstream.Count(windowed, "left"), "held", millis(50)), kstream.Count(windowed, "right"),
		func(_ windowKey, left, right int64) (int64, error) { return 10*left + right, nil }), windowCounts)
	d := operatortest.Start(t, b, streamstest.Config{})
	sendAtTimes(d, 1, 2, 30, 51)
	operatortest.WantTable(t, d, windowCounts, map[windowKey]int64{windowOf("k", 0, 10): 22})
}

func TestAFinalResultFindsTheWindowThatItLooksUp(t *testing.T) {
	b := topology.New()
	grouped := kstream.GroupByKey(kstream.From(b, in), "by-key")
	sooner := kstream.Count(kstream.WindowBy(grouped, topology.Tumbling(millis(10)), topology.Grace(0)), "sooner")
	later := kstream.Count(kstream.WindowBy(grouped, topology.Tumbling(millis(10)), topology.Grace(millis(20)), kstream.FinalResults()), "later")
	kstream.To(kstream.JoinTable(ktable.ToStream(later), sooner, "both",
		func(_ windowKey, later, sooner int64) (int64, error) { return 10*later + sooner, nil }), windowCounts)
	d := operatortest.Start(t, b, streamstest.Config{})
	sendAtTimes(d, 1, 15, 2, 30)
	operatortest.WantTable(t, d, windowCounts, map[windowKey]int64{windowOf("k", 0, 10): 21})
}

func TestClosingManyWindowsTakesManyCommits(t *testing.T) {
	tk := operatortest.StartTask(t, operatortest.Plan(t, countTens(kstream.FinalResults())).Subs[0], task.Env{})
	var records []task.Record
	for i := range int64(101) {
		records = append(records, task.Record{Key: fmt.Append(nil, i), Value: []byte{}, Offset: i, Time: i / 100 * 10})
	}
	tk.Feed(0, records, false)
	total := 0
	for tk.Ready() {
		operatortest.Must(t, tk.Run(operatortest.Budget(7)))
		written := len(operatortest.Written(tk.Commit(operatortest.Unlimited)))
		total += written
		if written > 7 {
			t.Fatalf("one commit has %d results", written)
		}
	}
	operatortest.WantEqual(t, total, 100)
}

func TestWindowsThatShareTimerEntriesAllExpireWhereverCommitsFall(t *testing.T) {
	const keys = 1500
	var records []task.Record
	for i := range int64(3*keys + 1) {
		records = append(records, task.Record{Key: fmt.Append(nil, "key-", i%keys), Value: []byte{}, Offset: i, Time: i / keys * 10})
	}
	for _, budget := range []int{97, 1000, 4 * keys, 100 * keys} {
		task := operatortest.StartTask(t, operatortest.Plan(t, countTens()).Subs[0], task.Env{})
		live, results, entries := map[string]bool{}, 0, 0
		for task.Feed(0, records, false); task.Ready(); {
			operatortest.Must(t, task.Run(operatortest.Budget(budget)))
			work := task.Commit(operatortest.Unlimited)
			done := !task.Ready()
			results += len(operatortest.Written(work))
			for _, changes := range work.Changes {
				for key, value := range changes.All() {
					live[string(key)] = true
					if value == nil {
						delete(live, string(key))
					} else if key[0] == 't' {
						entries++
					}
				}
			}
			if done {
				break
			}
			task.Restart()
			task.Feed(0, records[work.Checkpoint.Offsets["in"]:], false)
		}
		// The last window has a row and an entry.
		if results != len(records) || len(live) != 2 || entries > len(records)/20 {
			t.Errorf("budget %d: %d results, %d rows left, %d entries written", budget, results, len(live), entries)
		}
	}
}

func TestAWindowThatIsHeldBackOutlastsItsClosing(t *testing.T) {
	for name, option := range map[string]topology.Option{"updates": {}, "final": kstream.FinalResults()} {
		t.Run(name, func(t *testing.T) {
			release := func(bug error) *topology.Builder {
				b := topology.New()
				counts := kstream.Count(kstream.WindowBy(kstream.GroupByKey(kstream.From(b, in), "by-key"), topology.Tumbling(millis(10)), option, topology.Grace(0)), "count")
				ktable.To(ktable.Filter(ktable.MapValues(counts, func(_ windowKey, n int64) (int64, error) { return n, bug }),
					func(_ windowKey, n int64) bool { return n > 1 }), windowCounts)
				return b
			}
			d := operatortest.Start(t, release(errors.New("bug")), streamstest.Config{OnFailure: streams.FailurePolicy{UserError: streams.Skip}})
			sendAtTimes(d, 1, 2, 10)
			operatortest.WantTable(t, d, windowCounts, map[windowKey]int64{})
			operatortest.Must(t, d.Restart(operatortest.Build(t, release(nil))))
			operatortest.WantTable(t, d, windowCounts, map[windowKey]int64{windowOf("k", 0, 10): 2})
		})
	}
}

func TestFinalResultsCanBeWindowedAgain(t *testing.T) {
	b := topology.New()
	tens := kstream.Count(kstream.WindowBy(kstream.GroupByKey(kstream.From(b, in), "by-key"), topology.Tumbling(millis(10)), topology.Grace(0), kstream.FinalResults()), "tens")
	byKey := kstream.GroupBy(ktable.ToStream(tens), "unwindowed", serde.String(), func(k windowKey, _ int64) (string, bool) { return k.Key, true })
	ktable.To(kstream.Reduce(kstream.WindowBy(byKey, topology.Tumbling(millis(100)), topology.Grace(0)), "peaks",
		func(_ windowKey, peak, n int64) (int64, error) { return max(peak, n), nil }), windowCounts)
	d := operatortest.Start(t, b, streamstest.Config{Seed: 1})
	sendAtTimes(d, 1, 11, 12, 13, 99, 101, 102, 200)
	operatortest.WantTable(t, d, windowCounts, map[windowKey]int64{windowOf("k", 0, 100): 3, windowOf("k", 100, 200): 2})
}

func TestWindowsMeetThoughTheirKeysHaveDifferentSerdes(t *testing.T) {
	b := topology.New()
	source := kstream.From(b, in)
	count := func(name string, keys serde.Serde[string]) topology.Table[windowKey, int64] {
		return kstream.Count(kstream.WindowBy(kstream.GroupBy(source, "by-"+name, keys, operatortest.ByValue), topology.Tumbling(time.Hour), topology.Grace(0)), name)
	}
	add := func(_ windowKey, left, right int64) (int64, error) { return left + right, nil }
	both := ktable.Join(count("a", serde.JSON[string]()), count("b", serde.String()), add)
	ktable.To(ktable.Join(both, ktable.Repartition(count("c", serde.String()), "moved"), add), windowCounts)
	d := operatortest.Start(t, b, streamstest.Config{Partitions: 5})
	want := map[windowKey]int64{}
	for i := range 20 {
		streamstest.Send(d, in, "k", fmt.Sprint(i))
		want[windowOf(fmt.Sprint(i), 0, time.Hour.Milliseconds())] = 3
	}
	operatortest.WantTable(t, d, windowCounts, want)
}

func TestAReleaseMayNotChangeWhatItsWindowsHold(t *testing.T) {
	d := operatortest.Start(t, countTens(), streamstest.Config{})
	operatortest.WantError(t, d.Restart(operatortest.Build(t, countTens(kstream.FinalResults()))), "windows of 10 ms every 10 ms", "final results")
	operatortest.Must(t, d.Restart(operatortest.Build(t, countTens(topology.MaxTimeJump(time.Hour), topology.AdvanceWhenIdle(time.Hour)))))
}

func TestBuildReportsEveryMistakeInWindows(t *testing.T) {
	b := topology.New()
	g := kstream.GroupByKey(kstream.From(b, in), "by-key")
	for _, windows := range []topology.Windows{
		{},
		topology.Tumbling(-time.Second), topology.Hopping(time.Second, time.Minute), topology.Hopping(time.Second, 0),
		topology.Hopping(time.Hour, time.Millisecond), topology.Sliding(time.Microsecond), topology.Sessions(-time.Hour),
	} {
		kstream.WindowBy(g, windows, topology.Grace(0))
	}
	sessions := kstream.WindowBy(g, topology.Sessions(time.Second), topology.Grace(-time.Minute))
	kstream.WindowBy(sessions, topology.Tumbling(time.Second), topology.Grace(0))
	initial, add := func() int64 { return 0 }, func(_ windowKey, _ string, n int64) (int64, error) { return n, nil }
	kstream.Aggregate(sessions, "no-merge", serde.Int64(), initial, add)
	kstream.Aggregate(sessions, "nil-merge", serde.Int64(), initial, add, kstream.MergeSessions[string, int64](nil))
	counts := kstream.Aggregate(sessions, "other-merge", serde.Int64(), initial, add, kstream.MergeSessions[string, int](nil))
	kstream.Count(sessions, "misplaced", kstream.FinalResults())
	kstream.Late(kstream.GroupByKey(ktable.ToStream(counts), "again"))
	kstream.Cogroup(kstream.Contribute(kstream.WindowBy(g, topology.Tumbling(time.Second), topology.Grace(0)), add).
		And(kstream.Contribute[windowKey, string, int64](sessions, nil)).And(kstream.Contributions[windowKey, int64]{}), "unlike", serde.Int64(), initial)
	_, err := b.Build()
	operatortest.WantError(t, err, "the windows are the zero value", "the size is -1s", "would leave gaps", "the advance is 0s", "3600000 windows",
		"whole milliseconds", "the gap is -1h", "Grace is -1m", "already windowed", "add the option kstream.MergeSessions",
		"the function of MergeSessions is nil", "int64, int64) (int64, error)", "does not take the option FinalResults", "no windows to be late for",
		"streams 1 and 2 are not windowed alike", "the add function is nil", "do not come from one Builder")
}

func BenchmarkWindowedCount(b *testing.B) {
	const keys, perCommit = 100_000, 50_000
	for name, windows := range map[string]topology.Windows{
		"tumbling": topology.Tumbling(time.Minute), "sliding": topology.Sliding(time.Minute), "sessions": topology.Sessions(time.Minute),
	} {
		b.Run(name, func(b *testing.B) {
			steps := topology.New()
			ktable.To(kstream.Count(kstream.WindowBy(kstream.GroupByKey(kstream.From(steps, in), "by-key"), windows, topology.Grace(0)), "count"), windowCounts)
			t := operatortest.StartTask(b, operatortest.Plan(b, steps).Subs[0], task.Env{CacheBytes: 64 << 20})
			records := make([]task.Record, keys)
			for i := range records {
				records[i] = task.Record{Key: fmt.Append(nil, "key-", i*7919%keys), Value: []byte("v")}
			}
			b.ReportAllocs()
			b.ResetTimer()
			for done := 0; done < b.N; done += perCommit {
				batch := records[done%keys:][:min(perCommit, b.N-done)]
				for i := range batch {
					batch[i].Offset, batch[i].Time = int64(done+i), int64(done+i)/10
				}
				operatortest.Must(b, t.Process(0, batch...))
				t.Commit(operatortest.Unlimited)
			}
		})
	}
}
