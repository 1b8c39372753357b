package streamstest_test

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
	"github.com/weirstreams/weir/topology/processor"
)

type (
	textTopic  = topology.Topic[string, string]
	textRecord = topology.Record[string, string]
	textTable  = topology.Table[string, string]
)

var results = operatortest.Strings("results")

func showTable[K, V any](t topology.Table[K, V], keys serde.Serde[K]) {
	ktable.To(ktable.MapValues(t, func(_ K, v V) (string, error) { return fmt.Sprint(v), nil }), topology.NewTopic("results", keys, serde.String()))
}

// A keeper is a topology that stores the keys of its input, or its values as keys.
type keeper struct {
	byValue bool
	past    bool // the key is made past a repartition
	define  func(b *topology.Builder, in textTopic)
}

func keepers() map[string]keeper {
	text := serde.String()
	first := func(_, left, _ string, _ bool) (string, error) { return left, nil }
	onTable := func(step func(textTable) textTable) keeper {
		return keeper{define: func(b *topology.Builder, in textTopic) { showTable(step(ktable.From(b, in)), text) }}
	}
	byValue := func(b *topology.Builder, in textTopic) topology.Stream[string, string] {
		return kstream.Rekey(kstream.From(b, in), text, operatortest.ByValue)
	}
	windowed := func(w topology.Windows) keeper {
		return keeper{byValue: true, define: func(b *topology.Builder, in textTopic) {
			showTable(kstream.Count(kstream.WindowBy(kstream.GroupByKey(byValue(b, in), "moved"), w, topology.Grace(0)), "counts"), topology.WindowedSerde(text, w))
		}}
	}
	return map[string]keeper{
		"Collect": {byValue: true, define: func(b *topology.Builder, in textTopic) {
			showTable(ktable.Collect(ktable.GroupBy(ktable.From(b, in), "groups", text, operatortest.ByValue), "lists"), text)
		}},
		"a table's Count": {byValue: true, define: func(b *topology.Builder, in textTopic) {
			showTable(ktable.Count(ktable.GroupBy(ktable.From(b, in), "groups", text, operatortest.ByValue), "counts"), text)
		}},
		"the rows of a GroupBy": {define: func(b *topology.Builder, in textTopic) {
			showTable(ktable.Count(ktable.GroupBy(ktable.From(b, in), "groups", text, operatortest.ByValue), "counts"), text)
		}},
		"a stream's Count": {define: func(b *topology.Builder, in textTopic) {
			showTable(kstream.Count(kstream.GroupByKey(kstream.From(b, in), "by-key"), "counts"), text)
		}},
		"a rekeyed Count": {byValue: true, define: func(b *topology.Builder, in textTopic) {
			showTable(kstream.Count(kstream.GroupByKey(byValue(b, in), "moved"), "counts"), text)
		}},
		"tumbling windows": windowed(topology.Tumbling(time.Minute)),
		"sliding windows":  windowed(topology.Sliding(0)),
		"sessions":         windowed(topology.Sessions(time.Minute)),
		"a join of tables": onTable(func(t textTable) textTable { return ktable.LeftJoin(t, t, first) }),
		"Expire":           onTable(func(t textTable) textTable { return ktable.Expire(t, "live", time.Hour) }),
		"Suppress":         onTable(func(t textTable) textTable { return ktable.Suppress(t, "held", 0) }),
		"SkipUnchanged":    onTable(func(t textTable) textTable { return ktable.SkipUnchanged(t, "last") }),
		"a repartitioned table": onTable(func(t textTable) textTable {
			return ktable.SkipUnchanged(ktable.Repartition(t, "moved"), "last")
		}),
		"a foreign-key join's row": onTable(func(t textTable) textTable {
			return ktable.ForeignKeyLeftJoin(t, t, "refs", operatortest.ByValue, first)
		}),
		"a foreign key": {byValue: true, past: true, define: func(b *topology.Builder, in textTopic) {
			rows := ktable.From(b, in)
			showTable(ktable.ForeignKeyLeftJoin(rows, ktable.From(b, operatortest.Strings("others")), "refs", operatortest.ByValue, first), text)
		}},
		"a versioned table": {define: func(b *topology.Builder, in textTopic) {
			showTable(ktable.From(b, in, topology.Versioned(time.Hour)), text)
		}},
		"a join of streams": {define: func(b *topology.Builder, in textTopic) {
			s := kstream.From(b, in)
			kstream.To(kstream.Join(s, s, "pairs", kstream.Within(time.Hour), operatortest.Concat, topology.Grace(0)), results)
		}},
		"a join of rekeyed streams": {byValue: true, define: func(b *topology.Builder, in textTopic) {
			s := byValue(b, in)
			kstream.To(kstream.Join(s, s, "pairs", kstream.Within(time.Hour), operatortest.Concat, topology.Grace(0)), results)
		}},
		"a processor's store": {byValue: true, define: func(b *topology.Builder, in textTopic) {
			seen := processor.NewStore("seen", text, text)
			kstream.To(processor.Process(kstream.From(b, in), "keep", func(c *processor.Context[string, string], r textRecord) error {
				c.Forward(r.Key, r.Value)
				seen.Put(c, r.Value, "")
				return nil
			}, processor.Uses(seen)), results)
		}},
		"a timer": {byValue: true, define: func(b *topology.Builder, in textTopic) {
			due := processor.NewTimer("due", processor.StreamTime, text)
			kstream.To(processor.Process(kstream.From(b, in), "set", func(c *processor.Context[string, string], r textRecord) error {
				c.Forward(r.Key, r.Value)
				due.Set(c, r.Value, r.Time.Add(time.Hour))
				return nil
			}, processor.OnTimer(due, func(*processor.Context[string, string], string, time.Time) error { return nil })), results)
		}},
	}
}

// wantOnlyTheBadRecordLeftOut sends a bad record between two good ones. It must stop the
// app with the error of that very record, or be the one dead letter.
func wantOnlyTheBadRecordLeftOut(t *testing.T, k keeper, bad textRecord, words ...string) {
	t.Helper()
	in := operatortest.Strings("in")
	start := func(policy streams.FailurePolicy) *streamstest.Driver {
		b := topology.New()
		k.define(b, in)
		d := operatortest.Start(t, b, streamstest.Config{Partitions: 1, OnFailure: policy})
		for _, r := range []textRecord{{Key: "a", Value: "x", Time: time.UnixMilli(1)}, bad, {Key: "b", Value: "y", Time: time.UnixMilli(3)}} {
			streamstest.SendRecord(d, in, r)
		}
		return d
	}
	err := start(streams.FailurePolicy{}).Commit()
	operatortest.WantError(t, err, words...)
	failed, ok := errors.AsType[*streams.RecordError](err)
	if !ok || !k.past && (failed.Topic != "in" || failed.Offset != 1) {
		t.Fatalf("the error is not that of the bad record: %.500v", err)
	}

	d := start(streams.FailurePolicy{UserError: streams.DeadLetter, Oversized: streams.DeadLetter})
	operatortest.Must(t, d.Commit())
	letters := d.DeadLetters()
	if len(letters) != 1 || string(letters[0].Key) != bad.Key || string(letters[0].Value) != bad.Value {
		t.Fatalf("there are %d dead letters, want the bad record's", len(letters))
	}
	written, err := streamstest.Read(d, topology.NewTopic("results", serde.Bytes(), serde.Bytes()))
	if err != nil || len(written) != 2 {
		t.Fatalf("%d results were written, want those of the two good records: %v", len(written), err)
	}
}

func TestAKeyTooLongToStoreIsItsRecordsFault(t *testing.T) {
	long := strings.Repeat("k", 1<<20+1)
	for name, k := range keepers() {
		t.Run(name, func(t *testing.T) {
			bad := textRecord{Key: long, Value: "v", Time: time.UnixMilli(2)}
			if k.byValue {
				bad.Key, bad.Value = "k", long
			}
			wantOnlyTheBadRecordLeftOut(t, k, bad, "too long to store", "OnFailure.Oversized")
		})
	}
}

func TestNoKeyNearTheLimitStopsAnAppThatSkips(t *testing.T) {
	const limit = 1000
	for name, k := range keepers() {
		t.Run(name, func(t *testing.T) {
			b, in := topology.New(), operatortest.Strings("in")
			k.define(b, in)
			limits := map[string]int{}
			for _, sub := range operatortest.Plan(t, b).Subs {
				for _, store := range sub.Stores {
					limits["test-"+store.Name+"-changelog"] = limit
				}
			}
			d := operatortest.Start(t, b, streamstest.Config{Partitions: 1, MaxMessageBytes: limits, OnFailure: streams.FailurePolicy{Oversized: streams.Skip}})
			for size := limit - 250; size < limit; size++ {
				streamstest.Send(d, in, strings.Repeat("k", size), "v")
				streamstest.Send(d, in, "k", strings.Repeat("v", size))
				streamstest.Send(d, in, strings.Repeat("k", size/2), strings.Repeat("v", size-size/2))
			}
			streamstest.SendRecord(d, in, textRecord{Key: "end", Value: "end", Time: time.Unix(1e6, 0)})
			operatortest.Must(t, d.Commit())
			if skipped := d.Dropped()["oversized, skipped"]; skipped == 0 || skipped >= 750 {
				t.Errorf("%d records were skipped, want the longest only", skipped)
			}
		})
	}
}

func TestALongKeyThatNoStepStoresGoesThrough(t *testing.T) {
	b, in, counts := topology.New(), operatortest.Strings("in"), operatortest.Numbers("counts")
	moved := kstream.Repartition(kstream.From(b, in), "moved")
	kstream.To(moved, results)
	ktable.To(kstream.Count(kstream.GroupByKey(kstream.Filter(moved, func(k, _ string) bool { return len(k) < 10 }), "short"), "short-counts"), counts)
	d := operatortest.Start(t, b, streamstest.Config{})
	streamstest.Send(d, in, strings.Repeat("k", 1<<20+1), "v")
	streamstest.Send(d, in, "k", "v")
	operatortest.WantEqual(t, len(operatortest.Records(t, d, results)), 2)
	operatortest.WantTable(t, d, counts, map[string]int64{"k": 1})
}

func TestATimeThatCannotBeWrittenIsItsRecordsFault(t *testing.T) {
	for name, k := range keepers() {
		k.past = name == "a join of rekeyed streams" // a join may drop the record, so only its result is refused
		t.Run(name, func(t *testing.T) {
			wantOnlyTheBadRecordLeftOut(t, k, textRecord{Key: "k", Value: "k", Time: time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)}, "9999-12-31", "OnFailure.UserError")
		})
	}
}

func TestATimeBefore1970IsNotWrittenAsAnother(t *testing.T) {
	copies := keeper{define: func(b *topology.Builder, in textTopic) { kstream.To(kstream.From(b, in), results) }}
	wantOnlyTheBadRecordLeftOut(t, copies, textRecord{Key: "k", Value: "v", Time: time.Date(1960, 1, 1, 0, 0, 0, 0, time.UTC)}, "1960-01-01")
}

func TestATimeThatReachesNoOutputIsNotRefused(t *testing.T) {
	b, in, prices := topology.New(), operatortest.Strings("in"), operatortest.Strings("prices")
	now := time.UnixMilli(5)
	retimed := kstream.Transform(kstream.Repartition(kstream.From(b, in), "moved"), func(r textRecord) ([]textRecord, error) {
		r.Time = now
		return []textRecord{r}, nil
	})
	retimed = kstream.WithValueSerde(kstream.WithKeySerde(retimed, serde.String()), serde.String())
	kstream.To(kstream.JoinTable(retimed, ktable.From(b, prices), "priced", operatortest.Concat, kstream.LatestRows()), results)
	d := operatortest.Start(t, b, streamstest.Config{})
	far := time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)
	streamstest.SendRecord(d, prices, textRecord{Key: "k", Value: "price", Time: far})
	operatortest.Must(t, d.Commit())
	streamstest.SendRecord(d, in, textRecord{Key: "k", Value: "sale", Time: far})
	operatortest.WantWrites(t, d, results, "k=sale+price")
}

func TestARecordThatMakesAnAccumulatorUnencodableIsLeftOut(t *testing.T) {
	b, in, sums := topology.New(), topology.NewTopic("in", serde.String(), serde.Float64()), operatortest.JSON[float64]("sums")
	ktable.To(kstream.Aggregate(kstream.GroupByKey(kstream.From(b, in), "by-key"), "sum", serde.JSON[float64](), func() float64 { return 0 },
		func(_ string, v, sum float64) (float64, error) { return sum + v, nil }), sums)
	d := operatortest.Start(t, b, streamstest.Config{OnFailure: streams.FailurePolicy{UserError: streams.Skip}})
	for _, v := range []float64{1, math.NaN(), 2} {
		streamstest.Send(d, in, "k", v)
	}
	operatortest.WantTable(t, d, sums, map[string]float64{"k": 3})
	operatortest.WantEqual(t, d.Dropped(), map[string]int64{"user error, skipped": 1})
}

func TestAnAggregateThatHasStoredAnUnwritableTimeIsWrittenWithItsNextRecord(t *testing.T) {
	in, counts := operatortest.Strings("in"), operatortest.Numbers("counts")
	release := func(retimes bool) *topology.Builder {
		b := topology.New()
		changes := ktable.ToStream(kstream.Count(kstream.GroupByKey(kstream.From(b, in), "by-key"), "count"))
		if retimes {
			changes = kstream.Transform(changes, func(r topology.Record[string, int64]) ([]topology.Record[string, int64], error) {
				r.Time = time.UnixMilli(1)
				return []topology.Record[string, int64]{r}, nil
			})
		}
		kstream.To(changes, counts)
		return b
	}
	d := operatortest.Start(t, release(true), streamstest.Config{})
	streamstest.SendRecord(d, in, textRecord{Key: "k", Value: "v", Time: time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)})
	operatortest.WantWrites(t, d, counts, "k=1")
	operatortest.Must(t, d.Restart(operatortest.Build(t, release(false))))
	streamstest.SendRecord(d, in, textRecord{Key: "k", Value: "v", Time: time.UnixMilli(2)})
	operatortest.WantWrites(t, d, counts, "k=2")
}

func TestALongKeyOfAGlobalTableStopsNothing(t *testing.T) {
	b, in, rows := topology.New(), operatortest.Strings("in"), operatortest.Strings("rows")
	kstream.To(kstream.JoinGlobal(kstream.From(b, in), ktable.Global(b, rows), operatortest.ByValue, func(_, _, row string) (string, error) { return row, nil }), results)
	d, long := operatortest.Start(t, b, streamstest.Config{}), strings.Repeat("k", 1<<20+1)
	streamstest.Send(d, rows, long, "found")
	operatortest.Must(t, d.Commit())
	streamstest.Send(d, in, "k", long)
	operatortest.WantWrites(t, d, results, "k=found")
}
