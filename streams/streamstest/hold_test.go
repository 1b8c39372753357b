package streamstest_test

import (
	"testing"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestHeldPartitionsAreReadInTheOrderOfTheirRelease(t *testing.T) {
	words, texts := operatortest.Strings("words"), operatortest.Strings("texts")
	b := topology.New()
	together := kstream.GroupBy(kstream.From(b, words), "together", serde.String(), func(_, _ string) (string, bool) { return "all", true })
	ktable.To(kstream.Reduce(together, "text", operatortest.Concat), texts)

	for _, order := range [][2]string{{"a", "c"}, {"c", "a"}} {
		d := operatortest.Start(t, b, streamstest.Config{Partitions: 8, Seed: 1})
		d.Hold("words")
		d.Hold("together")
		streamstest.Send(d, words, "a", "a")
		streamstest.Send(d, words, "c", "c")
		for _, key := range order {
			d.Release("words", streamstest.PartitionOf(d, words, key))
			operatortest.WantWrites(t, d, texts)
		}
		d.Release("together")
		operatortest.WantTable(t, d, texts, map[string]string{"all": order[0] + "+" + order[1]})
	}
}

func TestALookupWaitsForTheOtherPartitionsOfItsTableWhereItsRowMayLie(t *testing.T) {
	b := topology.New()
	both := func(_, v, row string, _ bool) (string, error) { return v + "+" + row, nil }
	kstream.To(kstream.LeftJoinTable(kstream.From(b, second), ktable.From(b, source), "lookups", both), sink)
	d := operatortest.Start(t, b, streamstest.Config{Partitions: 2})
	streamstest.Send(d, source, "k", "earlier")
	operatortest.Must(t, d.Commit())

	other := 1 - streamstest.PartitionOf(d, source, "k")
	d.Hold("source", other)
	d.SendBytes("source", other, []byte("k"), []byte("later"))
	streamstest.Send(d, second, "k", "event")
	operatortest.WantWrites(t, d, sink)
	d.Release("source")
	operatortest.WantWrites(t, d, sink, "k=event+later")
}

func TestHoldReportsWhatIsNotThere(t *testing.T) {
	b := topology.New()
	kstream.From(b, operatortest.Strings("words"))
	d := operatortest.Start(t, b, streamstest.Config{})
	d.Hold("words", 3)
	operatortest.WantError(t, d.Commit(), "has no partition 3")
	d = operatortest.Start(t, b, streamstest.Config{})
	d.Hold("wrods")
	operatortest.WantError(t, d.Commit(), `does not read topic "wrods"`)
}

func TestRestartComparesWithEveryEarlierRelease(t *testing.T) {
	release := func(extra func(topology.Stream[string, string])) *topology.Builder {
		b := topology.New()
		kstream.To(kstream.From(b, operatortest.Strings("kept")), operatortest.Strings("copy"))
		if extra != nil {
			extra(kstream.From(b, operatortest.Strings("extra")))
		}
		return b
	}
	count := func(s topology.Stream[string, string]) { kstream.Count(kstream.GroupByKey(s, "by-key"), "totals") }
	reduce := func(s topology.Stream[string, string]) {
		kstream.Reduce(kstream.GroupByKey(s, "by-key"), "totals", operatortest.Concat)
	}
	d := operatortest.Start(t, release(count), streamstest.Config{})
	for _, value := range []string{"a", "b"} {
		streamstest.Send(d, operatortest.Strings("extra"), "k", value)
	}
	operatortest.Must(t, d.Commit())
	deploy(t, d, release(nil))
	deploy(t, d, release(reduce))
	operatortest.Must(t, d.Expire("extra"))
	got, err := streamstest.Store[string, string](d, "totals")
	operatortest.Must(t, err)
	operatortest.WantEqual(t, got, textRows{"k": "a+b"})
	deploy(t, d, release(nil))
	operatortest.WantError(t, d.Restart(operatortest.Build(t, release(count))), "it was built by Reduce", "no longer has all the records")
}
