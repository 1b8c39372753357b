package kstream_test

import (
	"errors"
	"fmt"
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

func tableJoinOf(table topology.Option, opts ...topology.Option) *topology.Builder {
	b := topology.New()
	kstream.To(kstream.LeftJoinTable(kstream.From(b, lefts), ktable.From(b, rights, table), "lookups", concatLeft, opts...), joinResults)
	return b
}

// versionedTwin keeps every version for good.
func versionedTwin(history, grace int64) func(joinInput) []string {
	var versions, waiting []joinInput
	var streamTime, tableTime int64
	rowAt := func(key string, at int64) (value string) {
		best := int64(-1)
		for _, v := range versions {
			switch {
			case v.key != key:
			case v.at > at && at < min(tableTime-history, streamTime-grace):
				return ""
			case v.at <= at && v.at >= best:
				value, best = v.value, v.at
			}
		}
		return value
	}
	return func(in joinInput) (results []string) {
		switch {
		case in.right && in.at >= tableTime-history:
			versions, tableTime = append(versions, in), max(tableTime, in.at)
		case !in.right && in.value != "":
			waiting = append(waiting, in)
		}
		now := streamTime
		if !in.right {
			now = max(now, in.at)
		}
		waiting = slices.DeleteFunc(waiting, func(w joinInput) bool {
			if w.at <= now-grace {
				results = append(results, fmt.Sprint(w.key, "=", w.value, "+", rowAt(w.key, w.at), "@", w.at))
			}
			return w.at <= now-grace
		})
		streamTime = now
		return results
	}
}

func TestJoinToAVersionedTableEqualsItsTwin(t *testing.T) {
	for seed := uint64(1); seed <= 30; seed++ {
		random := rand.New(rand.NewPCG(seed, 1))
		grace := 3 * random.Int64N(3)
		history := grace + 3*random.Int64N(6)
		b := tableJoinOf(topology.Versioned(joinMillis(history)), topology.Grace(joinMillis(grace)))
		wantLikeTwins(t, seed, b, func() func(joinInput) []string { return versionedTwin(history, grace) })
	}
}

// tableTwin gives a record the last row to arrive of those that it may see.
func tableTwin(sees func(record, row joinInput) bool) func() func(joinInput) []string {
	return func() func(joinInput) []string {
		var rows []joinInput
		return func(in joinInput) []string {
			if in.right {
				rows = append(rows, in)
			}
			if in.right || in.value == "" {
				return nil
			}
			found := ""
			for _, row := range rows {
				if row.key == in.key && sees(in, row) {
					found = row.value
				}
			}
			return []string{fmt.Sprint(in.key, "=", in.value, "+", found, "@", in.at)}
		}
	}
}

func TestJoinToATableEqualsItsTwin(t *testing.T) {
	for seed := uint64(1); seed <= 10; seed++ {
		wantLikeTwins(t, seed, tableJoinOf(topology.Option{}), tableTwin(func(record, row joinInput) bool { return row.at <= record.at }))
		wantLikeTwins(t, seed, tableJoinOf(topology.Option{}, kstream.LatestRows()), tableTwin(func(_, _ joinInput) bool { return true }))
	}
}

func TestAStreamThatIsFetchedFirstWaitsForItsTable(t *testing.T) {
	tk := operatortest.StartTask(t, operatortest.Plan(t, tableJoinOf(topology.Option{})).Subs[0], task.Env{})
	operatortest.Must(t, tk.Process(0, operatortest.Log(2, "k=event")...))
	barrier := tk.NewBarrier(func(int) int64 { return 0 })
	barrier.Ends[task.TopicPartition{Topic: "right"}] = 2
	tk.AwaitBarrier(barrier)
	operatortest.Must(t, tk.Process(1, operatortest.Log(0, "k=old")...))
	operatortest.Must(t, tk.Process(1, operatortest.Log(1, "k=row")...))
	operatortest.WantEqual(t, operatortest.Written(tk.Commit(operatortest.Unlimited)), []string{"k=event+row"})
}

// headed is a key serde whose bytes start with a schema id.
type headed struct{ id byte }

func (h headed) Append(dst []byte, key string) ([]byte, error) {
	return h.AppendCanonical(append(dst, 0, 0, 0, 0, h.id), key)
}
func (h headed) Decode(src []byte) (string, error) { return h.DecodeCanonical(src[5:]) }
func (headed) AppendCanonical(dst []byte, key string) ([]byte, error) {
	return append(append(dst, byte(len(key))), key...), nil
}
func (headed) DecodeCanonical(src []byte) (string, error) { return string(src[1:]), nil }

func headedRows(id byte) topology.Topic[string, string] {
	return topology.NewTopic[string]("right", headed{id}, serde.String(), topology.PartitionedBy(topology.CRC32()))
}

func joinByValue(b *topology.Builder, table topology.Table[string, string]) {
	byValue := kstream.Rekey(kstream.From(b, lefts), serde.String(), operatortest.ByValue)
	kstream.To(kstream.LeftJoinTable(byValue, table, "lookups", concatLeft), joinResults)
}

func TestARekeyedStreamAdoptsItsTablesCountFramingAndPartitioner(t *testing.T) {
	for seed := range uint64(5) {
		b := topology.New()
		joinByValue(b, ktable.From(b, headedRows(7)))
		d := operatortest.Start(t, b, streamstest.Config{Seed: seed, TopicPartitions: map[string]int32{"right": 7}})
		var want []string
		for key := range strings.SplitSeq("abcdefghij", "") {
			streamstest.Send(d, headedRows(7), key, "row")
			streamstest.Send(d, lefts, "any", key)
			want = append(want, key+"="+key+"+row")
		}
		operatortest.WantWrites(t, d, joinResults, want...)
	}
}

func TestARegroupedTableAdoptsThePlacementOfOneThatAStreamLooksUp(t *testing.T) {
	b, members := topology.New(), operatortest.Strings("members")
	counts := ktable.Count(ktable.GroupBy(ktable.From(b, members), "groups", serde.String(), operatortest.ByValue), "counts")
	joinByValue(b, ktable.Join(ktable.From(b, headedRows(7)), counts, func(_, row string, n int64) (string, error) { return fmt.Sprint(row, n), nil }))
	d := operatortest.Start(t, b, streamstest.Config{TopicPartitions: map[string]int32{"right": 7}})
	var want []string
	for key := range strings.SplitSeq("abcdefghij", "") {
		streamstest.Send(d, headedRows(7), key, "row")
		streamstest.Send(d, members, key+key, key)
		operatortest.Must(t, d.Commit())
		streamstest.Send(d, lefts, "any", key)
		want = append(want, key+"="+key+"+row1")
	}
	operatortest.WantWrites(t, d, joinResults, want...)
}

func TestARekeyedStreamFindsARowThatItsProducerPutElsewhere(t *testing.T) {
	for _, written := range []topology.Topic[string, string]{headedRows(8), topology.NewTopic[string]("right", headed{7}, serde.String())} {
		for _, moved := range []bool{false, true} {
			b := topology.New()
			table := ktable.From(b, headedRows(7))
			if moved {
				table = ktable.Repartition(table, "moved")
			}
			joinByValue(b, table)
			d := operatortest.Start(t, b, streamstest.Config{Partitions: 12, OnFailure: streams.FailurePolicy{Undecodable: streams.Skip, UserError: streams.Skip}})
			streamstest.Send(d, written, "k", "row")
			streamstest.Send(d, lefts, "any", "k")
			operatortest.WantWrites(t, d, joinResults, "k=k+row")
		}
	}
}

func TestBesideATableOnlyTheStreamsMoveThatMeetRepartitionedOnes(t *testing.T) {
	b := topology.New()
	table := ktable.From(b, rights)
	byValue := kstream.Rekey(kstream.From(b, lefts), serde.String(), operatortest.ByValue)
	pairs := kstream.Join(byValue, kstream.From(b, operatortest.Strings("meets")), "pairs", kstream.Within(0), operatortest.Concat, topology.Grace(0))
	kstream.JoinTable(pairs, table, "first", operatortest.Concat)
	kstream.JoinTable(kstream.From(b, operatortest.Strings("apart")), table, "second", operatortest.Concat)
	var read []string
	for _, in := range operatortest.Plan(t, b).Subs[0].Inputs {
		read = append(read, in.Topic)
	}
	operatortest.WantEqual(t, read, []string{"apart", "app-meets-repartition", "app-pairs-left-repartition", "right"})
}

func TestAStreamSeesAnAggregateAsItIsAfterEachRecord(t *testing.T) {
	b := topology.New()
	s := kstream.From(b, lefts)
	counts := kstream.Count(kstream.GroupByKey(s, "by-key"), "counts")
	kstream.To(kstream.JoinTable(s, counts, "lookups", func(_, v string, n int64) (string, error) { return fmt.Sprint(v, n), nil }), joinResults)
	d := operatortest.Start(t, b, streamstest.Config{})
	sendLeft(d, "k", "a", 1)
	sendLeft(d, "k", "b", 2)
	sendLeft(d, "", "c", 3)
	operatortest.WantWrites(t, d, joinResults, "k=a1", "k=b2")
	operatortest.WantEqual(t, d.Dropped(), map[string]int64{"no key": 2})
}

func TestAVersionedTablePassesOnOnlyItsLatestAndKeepsVersionsThroughSteps(t *testing.T) {
	b, latest := topology.New(), operatortest.Strings("latest")
	upper := ktable.MapValues(kstream.ToTable(kstream.From(b, rights), "rows", topology.Versioned(joinMillis(100))),
		func(_, v string) (string, error) { return strings.ToUpper(v), nil })
	kstream.To(kstream.LeftJoinTable(kstream.From(b, lefts), upper, "lookups", concatLeft), joinResults)
	ktable.To(upper, latest)
	d := operatortest.Start(t, b, streamstest.Config{})
	sendRight(d, "k", "new", 200)
	sendRight(d, "k", "old", 150)
	sendRight(d, "k", "", 170)
	sendRight(d, "k", "ancient", 99)
	operatortest.WantWrites(t, d, latest, "k=NEW")
	for _, at := range []int64{149, 150, 170, 200} {
		sendLeft(d, "k", fmt.Sprint(at), at)
	}
	operatortest.WantWrites(t, d, joinResults, "k=149+", "k=150+OLD", "k=170+", "k=200+NEW")
	operatortest.WantEqual(t, d.Dropped(), map[string]int64{"late": 1})
}

func TestExpiredVersionsAndDeletionsLeaveTheChangelog(t *testing.T) {
	if most := mostRowsLogged(t, tableJoinOf(topology.Versioned(joinMillis(5)), topology.Grace(joinMillis(3))), 1); most < 10 || most > 30 {
		t.Errorf("the changelogs held up to %d rows, want those of the last few records", most)
	}
}

func TestARecordThatFailsAfterItsGraceIsTheOneLeftOut(t *testing.T) {
	define := func() *topology.Builder {
		b := topology.New()
		kstream.To(kstream.LeftJoinTable(kstream.From(b, lefts), ktable.From(b, rights, topology.Versioned(time.Hour)), "lookups",
			func(_, v, row string, _ bool) (string, error) {
				if v == "bad" {
					return "", errors.New("refused")
				}
				return v + "+" + row, nil
			}, topology.Grace(joinMillis(10)), topology.AdvanceWhenIdle(time.Second)), joinResults)
		return b
	}
	stops := operatortest.Start(t, define(), streamstest.Config{})
	skips := operatortest.Start(t, define(), streamstest.Config{OnFailure: streams.FailurePolicy{UserError: streams.Skip}})
	headers := []topology.Header{{Key: "h", Value: []byte("v")}}
	for _, d := range []*streamstest.Driver{stops, skips} {
		sendLeft(d, "k", "bad", 1)
		joinInput{false, "k", "good", 20}.send(d, headers...)
	}
	operatortest.WantError(t, stops.Commit(), `"lookups"`, `key "k"`, "refused")
	operatortest.WantWrites(t, skips, joinResults)
	sendRight(skips, "k", "row", 15)
	operatortest.Must(t, skips.AdvanceWallClock(time.Minute))
	operatortest.WantEqual(t, operatortest.Records(t, skips, joinResults),
		[]topology.Record[string, string]{{Key: "k", Value: "good+row", Time: time.UnixMilli(20), Headers: headers}})
}

func TestJoinFunctionsMayNotChangeTheirArguments(t *testing.T) {
	lists := operatortest.JSON[[]int]("right")
	spoil := func(_, v string, list []int) (string, error) {
		list[0]++
		return v, nil
	}
	for _, table := range []bool{false, true} {
		b := topology.New()
		if table {
			kstream.JoinTable(kstream.From(b, lefts), ktable.From(b, lists), "join", spoil)
		} else {
			kstream.Join(kstream.From(b, lefts), kstream.From(b, lists), "join", kstream.Within(time.Second), spoil, topology.Grace(0))
		}
		d := operatortest.Start(t, b, streamstest.Config{})
		streamstest.Send(d, lists, "k", []int{1})
		streamstest.Send(d, lefts, "k", "v")
		operatortest.WantError(t, d.Commit(), "changed a value")
	}
}

func TestATableMayNotGainVersionsNorAJoinLoseItsGrace(t *testing.T) {
	versioned := topology.Versioned(time.Hour)
	d := operatortest.Start(t, tableJoinOf(topology.Option{}), streamstest.Config{})
	operatortest.WantError(t, d.Restart(operatortest.Build(t, tableJoinOf(versioned))), `Table "right" must be built again`, "history")

	d = operatortest.Start(t, tableJoinOf(versioned, topology.Grace(time.Second)), streamstest.Config{})
	streamstest.Send(d, rights, "k", "row")
	streamstest.Send(d, lefts, "k", "waits")
	operatortest.WantWrites(t, d, joinResults)
	operatortest.WantError(t, d.Restart(operatortest.Build(t, tableJoinOf(versioned))), "store lookups is gone", "Grace of a millisecond")
	operatortest.Must(t, d.Restart(operatortest.Build(t, tableJoinOf(versioned, topology.Grace(time.Millisecond)))))
	operatortest.Must(t, d.AdvanceStreamTime(time.UnixMilli(2000)))
	operatortest.WantWrites(t, d, joinResults, "k=waits+row")
}

func TestAStreamThatGainsOrLosesATableWritesEachRecordOnce(t *testing.T) {
	plain, fromNow := topology.New(), topology.New()
	kstream.To(kstream.From(plain, lefts), joinResults)
	kstream.To(kstream.LeftJoinTable(kstream.From(fromNow, lefts), ktable.From(fromNow, rights), "lookups", concatLeft), joinResults, topology.FromNow())
	d := operatortest.Start(t, plain, streamstest.Config{})
	streamstest.Send(d, lefts, "k", "first")
	operatortest.WantWrites(t, d, joinResults, "k=first")

	operatortest.WantError(t, d.Restart(operatortest.Build(t, tableJoinOf(topology.Option{}))), `To "joined" must be written again`, "topology.FromNow")
	operatortest.Must(t, d.Restart(operatortest.Build(t, fromNow)))
	streamstest.Send(d, rights, "k", "row")
	streamstest.Send(d, lefts, "k", "second")
	operatortest.WantWrites(t, d, joinResults, "k=second+row")

	operatortest.Must(t, d.Restart(operatortest.Build(t, plain)))
	streamstest.Send(d, lefts, "k", "third")
	operatortest.WantWrites(t, d, joinResults, "k=third")
}

func TestBuildReportsMistakesInAJoinToATable(t *testing.T) {
	for want, b := range map[string]*topology.Builder{
		"has no use for a Grace":       tableJoinOf(topology.Option{}, topology.Grace(time.Second), kstream.LatestRows()),
		"outlasts the table's history": tableJoinOf(topology.Versioned(time.Second), topology.Grace(time.Minute)),
		"only together with Grace":     tableJoinOf(topology.Option{}, topology.AdvanceWhenIdle(time.Second)),
		"only together with Versioned": tableJoinOf(topology.MaxTimeJump(time.Second)),
		"the history is -1s":           tableJoinOf(topology.Versioned(-time.Second)),
	} {
		_, err := b.Build()
		operatortest.WantError(t, err, want)
	}
	b := topology.New()
	kstream.JoinTable[string, string, string, string](kstream.From(b, lefts), topology.Table[string, string]{}, "", nil)
	_, err := b.Build()
	operatortest.WantError(t, err, "one Builder", "the name must be", "function is nil")
}

func BenchmarkJoinTable(b *testing.B) { benchmarkJoin(b, tableJoinOf(topology.Option{}), false) }

func BenchmarkJoinVersionedTable(b *testing.B) {
	benchmarkJoin(b, tableJoinOf(topology.Versioned(time.Second), topology.Grace(time.Second)), false)
}
