package kstream_test

import (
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

type (
	stream = topology.Stream[string, string]
	record = topology.Record[string, string]
)

var in, out = operatortest.Strings("in"), operatortest.Strings("out")

// through runs the steps between the topics in and out.
func through(t *testing.T, steps func(stream) stream) *streamstest.Driver {
	b := topology.New()
	kstream.To(steps(kstream.From(b, in)), out)
	return operatortest.Start(t, b, streamstest.Config{})
}

func filter(s stream) stream { return kstream.Filter(s, func(_, v string) bool { return v != "" }) }

func mapValues(s stream) stream {
	return kstream.MapValues(s, func(k, v string) (string, error) { return k + v, nil })
}

func keyedLetters(s stream) stream {
	return kstream.FlatMapValues(s, func(_, v string) ([]string, error) { return strings.Split(v, ""), nil })
}

func rekey(s stream) stream { return kstream.Rekey(s, serde.String(), operatortest.ByValue) }

func swap(s stream) stream {
	return kstream.Map(s, func(k, v string) (string, string, error) { return v, k, nil })
}

func letters(s stream) stream {
	return kstream.FlatMap(s, func(k, v string) (pairs []topology.Pair[string, string], _ error) {
		for _, letter := range v {
			pairs = append(pairs, topology.Pair[string, string]{Key: string(letter), Value: k})
		}
		return pairs, nil
	})
}

func identity(s stream) stream {
	return kstream.Transform(s, func(r record) ([]record, error) { return []record{r}, nil })
}

func repartition(s stream) stream { return kstream.Repartition(s, "moved") }

var operators = map[string]struct {
	step    func(stream) stream
	want    []string
	dropped map[string]int64
}{
	"Filter":        {filter, []string{"gone=∅", "k=xy", "∅=z"}, map[string]int64{}},
	"MapValues":     {mapValues, []string{"empty=empty", "gone=∅", "k=kxy", "∅=z"}, map[string]int64{}},
	"FlatMapValues": {keyedLetters, []string{"gone=∅", "k=x", "k=y", "∅=z"}, map[string]int64{}},
	"Rekey":         {rekey, []string{"xy=xy", "z=z"}, map[string]int64{"no key": 1, "null value": 1}},
	"Map":           {swap, []string{"=empty", "xy=k", "z="}, map[string]int64{"null value": 1}},
	"FlatMap":       {letters, []string{"x=k", "y=k", "z="}, map[string]int64{"null value": 1}},
	"Transform":     {identity, []string{"empty=", "gone=∅", "k=xy", "∅=z"}, map[string]int64{}},
	"Repartition":   {repartition, []string{"empty=", "gone=∅", "k=xy", "∅=z"}, map[string]int64{}},
}

func TestNullsArePassedOnOrDroppedAndCounted(t *testing.T) {
	for name, op := range operators {
		t.Run(name, func(t *testing.T) {
			d := through(t, op.step)
			streamstest.Send(d, in, "k", "xy")
			streamstest.Send(d, in, "empty", "")
			streamstest.Delete(d, in, "gone")
			streamstest.SendRecord(d, in, record{NullKey: true, Value: "z"})
			operatortest.WantWrites(t, d, out, op.want...)
			operatortest.WantEqual(t, d.Dropped(), op.dropped)
		})
	}
}

func TestTimeAndHeadersGoAlongWithARecord(t *testing.T) {
	sent := record{Key: "k", Value: "v", Time: time.UnixMilli(1234), Headers: []topology.Header{
		{Key: "trace", Value: []byte("1")}, {Key: "trace", Value: []byte{}}, {Key: "null"},
	}}
	for name, op := range operators {
		t.Run(name, func(t *testing.T) {
			d := through(t, op.step)
			streamstest.SendRecord(d, in, sent)
			got := operatortest.Records(t, d, out)[0]
			operatortest.WantEqual(t, got.Time, sent.Time)
			operatortest.WantEqual(t, got.Headers, sent.Headers)
		})
	}
}

func TestFlatMapValuesLeavesTheKeysWhereTheyAre(t *testing.T) {
	b := topology.New()
	counts := topology.NewTopic("counts", serde.String(), serde.Int64())
	ktable.To(kstream.Count(kstream.GroupByKey(keyedLetters(kstream.From(b, in)), "by-key"), "letters"), counts)
	plan, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	if strings.Contains(plan.String(), "repartition") {
		t.Errorf("the keys are repartitioned:\n%s", plan)
	}
	d := operatortest.Start(t, b, streamstest.Config{})
	streamstest.Send(d, in, "k", "xyz")
	operatortest.WantWrites(t, d, counts, "k=3")
}

func TestTransformSetsNullsTimesAndHeaders(t *testing.T) {
	stamped := record{Key: "k", NullValue: true, Time: time.UnixMilli(9), Headers: []topology.Header{{Key: "h"}}}
	d := through(t, func(s stream) stream {
		return kstream.Transform(s, func(record) ([]record, error) { return []record{stamped, {NullKey: true, Value: "v"}}, nil })
	})
	streamstest.SendRecord(d, in, record{Time: time.UnixMilli(5), Headers: []topology.Header{{Key: "old"}}})
	operatortest.WantEqual(t, operatortest.Records(t, d, out), []record{stamped, {NullKey: true, Value: "v", Time: time.UnixMilli(5)}})
}

func TestStepsThatShareAStreamDoNotSeeEachOthersChanges(t *testing.T) {
	d := through(t, func(s stream) stream {
		kstream.To(mapValues(s), out)
		kstream.To(swap(s), out)
		return s
	})
	streamstest.Send(d, in, "k", "v")
	operatortest.WantWrites(t, d, out, "k=kv", "k=v", "v=k")
}
