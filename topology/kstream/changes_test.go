package kstream_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
	"github.com/weirstreams/weir/topology/processor"
)

func TestAStepThatPicksAmongATablesChangesSeesThemAll(t *testing.T) {
	type counts = topology.Stream[string, int64]
	firsts, others := operatortest.Numbers("firsts"), operatortest.Numbers("others")
	isFirst := func(_ string, n int64) bool { return n == 1 }
	for name, keepFirsts := range map[string]func(counts){
		"Filter": func(s counts) { kstream.To(kstream.Filter(s, isFirst), firsts) },
		"Branch": func(s counts) {
			matched, _ := kstream.Branch(s, isFirst)
			kstream.To(matched, firsts)
		},
		"FlatMapValues": func(s counts) {
			kstream.To(kstream.FlatMapValues(s, func(_ string, n int64) ([]int64, error) { return map[int64][]int64{1: {1}}[n], nil }), firsts)
		},
		"FlatMap": func(s counts) {
			kstream.To(kstream.FlatMap(s, func(k string, n int64) ([]topology.Pair[string, int64], error) {
				return map[int64][]topology.Pair[string, int64]{1: {{Key: k, Value: 1}}}[n], nil
			}), firsts)
		},
		"Transform": func(s counts) {
			kstream.To(kstream.Transform(s, func(r topology.Record[string, int64]) ([]topology.Record[string, int64], error) {
				return map[int64][]topology.Record[string, int64]{1: {r}}[r.Value], nil
			}), firsts)
		},
		"Rekey": func(s counts) {
			kstream.To(kstream.Rekey(s, serde.String(), func(k string, n int64) (string, bool) { return k, n == 1 }), firsts)
		},
		"Route": func(s counts) {
			kstream.Route(s, func(r topology.Record[string, int64]) (topology.Topic[string, int64], error) {
				return map[int64]topology.Topic[string, int64]{1: firsts, 2: others}[r.Value], nil
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(4) {
				b := topology.New()
				keepFirsts(ktable.ToStream(kstream.Count(kstream.GroupByKey(kstream.From(b, in), "by-id"), "seen")))
				d := operatortest.Start(t, b, streamstest.Config{Seed: seed, TopicPartitions: map[string]int32{"firsts": 1, "others": 1}})
				for _, id := range []string{"e1", "e1", "e2"} {
					streamstest.Send(d, in, id, "v")
				}
				operatortest.WantWrites(t, d, firsts, "e1=1", "e2=1")
			}
		})
	}
}

func TestAKeyMadeOfATablesValueIsMadeForEachUpdate(t *testing.T) {
	b, out := topology.New(), operatortest.Strings("out")
	kstream.To(kstream.Map(ktable.ToStream(ktable.From(b, in)), func(k, v string) (string, string, error) { return v, k, nil }), out)
	d := operatortest.Start(t, b, streamstest.Config{})
	streamstest.Send(d, in, "k", "a")
	streamstest.Send(d, in, "k", "b")
	operatortest.WantWrites(t, d, out, "a=k", "b=k")
}

func TestATablesChangesStillMergeThroughStepsThatKeepEveryRecord(t *testing.T) {
	b, out := topology.New(), operatortest.Strings("out")
	changes := kstream.Peek(ktable.ToStream(ktable.From(b, in)), func(_, _ string) {})
	kstream.To(kstream.MapValues(changes, func(_, v string) (string, error) { return strings.ToUpper(v), nil }), out)
	d := operatortest.Start(t, b, streamstest.Config{})
	streamstest.Send(d, in, "k", "a")
	streamstest.Send(d, in, "k", "b")
	operatortest.WantWrites(t, d, out, "k=B")
}

func TestANullKeyThatAFunctionHandsBackStaysNull(t *testing.T) {
	type texts = topology.Stream[string, string]
	keyOf := func(k, v string) string {
		if v == "named" {
			return "name"
		}
		return k
	}
	for name, step := range map[string]func(texts) texts{
		"Map": func(s texts) texts {
			return kstream.Map(s, func(k, v string) (string, string, error) { return keyOf(k, v), v, nil })
		},
		"FlatMap": func(s texts) texts {
			return kstream.FlatMap(s, func(k, v string) ([]topology.Pair[string, string], error) {
				return []topology.Pair[string, string]{{Key: keyOf(k, v), Value: v}}, nil
			})
		},
		"Process": func(s texts) texts {
			return processor.Process(s, "forward", func(c *processor.Context[string, string], r record) error {
				c.Forward(keyOf(r.Key, r.Value), r.Value)
				return nil
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			b, out := topology.New(), operatortest.Strings("out")
			kstream.To(step(kstream.From(b, in)), out)
			d := operatortest.Start(t, b, streamstest.Config{})
			streamstest.SendRecord(d, in, record{NullKey: true, Value: "null"})
			streamstest.SendRecord(d, in, record{NullKey: true, Value: "named"})
			streamstest.Send(d, in, "", "empty")
			operatortest.WantWrites(t, d, out, "=empty", "name=named", "∅=null")
		})
	}
}

func TestAZeroKeyOfAnotherTypeIsAKey(t *testing.T) {
	b, out := topology.New(), topology.NewTopic("out", serde.Int64(), serde.String())
	kstream.To(kstream.Map(kstream.From(b, in), func(_, v string) (int64, string, error) { return 0, v, nil }), out)
	d := operatortest.Start(t, b, streamstest.Config{})
	streamstest.SendRecord(d, in, record{NullKey: true, Value: "v"})
	operatortest.WantWrites(t, d, out, "0=v")
}

func TestMapKeysKeepsTombstonesAndNullKeysThroughARepartition(t *testing.T) {
	b, changes, rows := topology.New(), operatortest.Strings("changes"), operatortest.Strings("rows")
	upper := kstream.MapKeys(kstream.From(b, in), serde.String(), func(k string) (string, error) {
		if k == "" {
			return "", errors.New("refused")
		}
		return strings.ToUpper(k), nil
	})
	kstream.To(upper, changes)
	ktable.To(kstream.ToTable(upper, "upper"), rows)
	d := operatortest.Start(t, b, streamstest.Config{OnFailure: streams.FailurePolicy{UserError: streams.Skip}})
	streamstest.Send(d, in, "a", "1")
	streamstest.Send(d, in, "b", "2")
	streamstest.Send(d, in, "", "3")
	streamstest.SendRecord(d, in, record{NullKey: true, Value: "4"})
	operatortest.WantWrites(t, d, changes, "A=1", "B=2", "∅=4")
	streamstest.Delete(d, in, "a")
	operatortest.WantTable(t, d, rows, map[string]string{"B": "2"})
	operatortest.WantEqual(t, d.Dropped(), map[string]int64{"user error, skipped": 1, "no key": 1})
}
