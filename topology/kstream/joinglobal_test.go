package kstream_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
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
)

var globalRows = operatortest.Strings("rows", topology.PartitionedBy(topology.FNV1a()))

func TestGlobalJoinsMatchTheirTwin(t *testing.T) {
	lefts := operatortest.Strings("lefts")
	b := topology.New()
	s, rows := kstream.From(b, in), ktable.Global(b, globalRows)
	kstream.To(kstream.JoinGlobal(s, rows, operatortest.ByValue, operatortest.Concat), out)
	kstream.To(kstream.LeftJoinGlobal(kstream.Repartition(s, "moved"), rows, operatortest.ByValue,
		func(_, v, row string, has bool) (string, error) { return fmt.Sprint(v, "+", row, has), nil }), lefts)

	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			d := operatortest.Start(t, b, streamstest.Config{Seed: seed, TopicPartitions: map[string]int32{"rows": 1 + random.Int32N(5)}})
			table := map[string]string{}
			for round := range 8 {
				for range random.IntN(6) {
					if key := strconv.Itoa(random.IntN(5)); random.IntN(3) == 0 {
						streamstest.Delete(d, globalRows, key)
						delete(table, key)
					} else {
						table[key] = fmt.Sprint("r", round)
						streamstest.Send(d, globalRows, key, table[key])
					}
				}
				var inner, left []string
				for key := range 6 {
					ref := []string{"", "0", "1", "2", "3", "4"}[random.IntN(6)]
					streamstest.Send(d, in, strconv.Itoa(key), ref)
					row, has := table[ref]
					left = append(left, fmt.Sprint(key, "=", ref, "+", row, has))
					if has {
						inner = append(inner, fmt.Sprint(key, "=", ref, "+", row))
					}
				}
				if random.IntN(3) == 0 {
					operatortest.Must(t, d.Restart(operatortest.Build(t, b)))
				}
				operatortest.WantWrites(t, d, out, inner...)
				operatortest.WantWrites(t, d, lefts, left...)
			}
		})
	}
}

func TestGlobalJoinKeepsTheRecordsHeadersAndCountsItsDrops(t *testing.T) {
	b := topology.New()
	kstream.To(kstream.JoinGlobal(kstream.From(b, in), ktable.Global(b, globalRows), operatortest.ByValue, operatortest.Concat), out)
	d := operatortest.Start(t, b, streamstest.Config{})
	headers := []topology.Header{{Key: "h", Value: []byte("1")}}
	streamstest.Send(d, globalRows, "r", "")
	streamstest.SendRecord(d, globalRows, record{NullKey: true, Value: "lost"})
	streamstest.SendRecord(d, in, record{NullKey: true, Value: "r", Headers: headers})
	streamstest.Delete(d, in, "k")
	streamstest.Send(d, in, "k", "")
	operatortest.WantEqual(t, operatortest.Records(t, d, out), []record{{NullKey: true, Value: "r+", Headers: headers, Time: time.UnixMilli(3)}})
	operatortest.WantEqual(t, d.Dropped(), map[string]int64{"no key": 2, "null value": 1})
}

func TestUndecodableRecordsOfAGlobalTable(t *testing.T) {
	numbers := topology.NewTopic("numbers", serde.Int64(), serde.Int64())
	b := topology.New()
	kstream.To(kstream.JoinGlobal(kstream.From(b, in), ktable.Global(b, numbers),
		func(_, v string) (int64, bool) { return int64(len(v)), true },
		func(_, _ string, n int64) (string, error) { return fmt.Sprint(n), nil }), out)
	start := func(policy streams.FailurePolicy) *streamstest.Driver {
		return operatortest.Start(t, b, streamstest.Config{Partitions: 1, OnFailure: policy})
	}

	t.Run("a key stops the app", func(t *testing.T) {
		d := start(streams.FailurePolicy{})
		d.SendBytes("numbers", 0, []byte("short"), nil)
		operatortest.WantError(t, d.Commit(), `topic "numbers" partition 0 offset 0: Global "numbers": cannot decode the key`, "OnFailure.Undecodable")
	})
	t.Run("or is left out", func(t *testing.T) {
		d := start(streams.FailurePolicy{Undecodable: streams.DeadLetter})
		d.SendBytes("numbers", 0, []byte("short"), nil)
		streamstest.Send(d, numbers, 1, 10)
		streamstest.Send(d, in, "k", "x")
		operatortest.WantWrites(t, d, out, "k=10")
		operatortest.WantEqual(t, d.Dropped(), map[string]int64{"undecodable, skipped": 1})
	})
	t.Run("a value fails its lookups until it is written again", func(t *testing.T) {
		d := start(streams.FailurePolicy{})
		d.SendBytes("numbers", 0, []byte{0, 0, 0, 0, 0, 0, 0, 1}, []byte("short"))
		operatortest.Must(t, d.Commit())
		streamstest.Send(d, in, "k", "x")
		operatortest.WantError(t, d.Commit(), `topic "in" partition 0 offset 0`, `from topic "numbers" partition 0 offset 0`, "write that row again")
		streamstest.Send(d, numbers, 1, 10)
		operatortest.Must(t, d.Restart(operatortest.Build(t, b)))
		operatortest.WantWrites(t, d, out, "k=10")
	})
}

func TestATopicMayBeWrittenReadAndHeldGlobally(t *testing.T) {
	b := topology.New()
	kstream.To(kstream.From(b, in), globalRows)
	kstream.To(kstream.JoinGlobal(kstream.From(b, globalRows), ktable.Global(b, globalRows), operatortest.ByValue, operatortest.Concat), out)
	d := operatortest.Start(t, b, streamstest.Config{})
	streamstest.Send(d, in, "a", "b")
	streamstest.Send(d, in, "b", "c")
	operatortest.WantWrites(t, d, out, "a=b+c")
	operatortest.WantEqual(t, strings.Contains(operatortest.Build(t, b).String(), "JoinGlobal (global table rows)"), true)
}

func TestGlobalJoinsReportTheirMistakes(t *testing.T) {
	b := topology.New()
	s := kstream.From(b, in)
	ktable.Global(b, globalRows)
	kstream.JoinGlobal[string, string, string, string, string](s, ktable.Global(b, globalRows), nil, nil)
	kstream.JoinGlobal(s, ktable.Global(topology.New(), globalRows), operatortest.ByValue, operatortest.Concat)
	kstream.JoinGlobal(s, topology.GlobalTable[string, string]{}, operatortest.ByValue, operatortest.Concat)
	_, err := b.Build()
	operatortest.WantError(t, err, "already a global table", "picks the key is nil", "join function is nil", "one Builder", "the global table is nil")
}

func BenchmarkJoinGlobal(b *testing.B) {
	const keys = 10_000
	builder := topology.New()
	kstream.JoinGlobal(kstream.From(builder, in), ktable.Global(builder, globalRows), operatortest.ByValue, operatortest.Concat)
	d := operatortest.Start(b, builder, streamstest.Config{})
	for key := range keys {
		streamstest.Send(d, globalRows, strconv.Itoa(key), "row")
	}
	operatortest.Must(b, d.Commit())
	for i := range b.N {
		streamstest.Send(d, in, "k", strconv.Itoa(i%keys))
	}
	b.ResetTimer()
	operatortest.Must(b, d.Commit())
}
