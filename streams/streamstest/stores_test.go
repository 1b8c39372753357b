package streamstest_test

import (
	"errors"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/flow/flowtest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
	"github.com/weirstreams/weir/topology/processor"
)

func wantStore[K comparable, V any](t *testing.T, d *streamstest.Driver, name string, want map[K]V) {
	t.Helper()
	flowtest.Must(t, d.Commit())
	got, err := streamstest.Store[K, V](d, name)
	flowtest.Must(t, err)
	flowtest.WantEqual(t, got, want)
}

func TestATablesStoreCanBeReadByName(t *testing.T) {
	rows, others := flowtest.Strings("rows"), flowtest.Strings("others")
	b := topology.New()
	table := ktable.From(b, rows)
	ktable.Join(table, ktable.From(b, others), flowtest.Concat)
	groups := ktable.GroupBy(table, "groups", serde.String(), flowtest.ByValue)
	ktable.Count(groups, "counts")
	ktable.Collect(groups, "lists")
	for seed := range uint64(4) {
		d := flowtest.Start(t, b, streamstest.Config{Seed: seed})
		for key, value := range map[string]string{"a": "x", "b": "x", "c": "y", "gone": "z"} {
			streamstest.Send(d, rows, key, value)
		}
		flowtest.Must(t, d.Commit())
		streamstest.Delete(d, rows, "gone")
		wantStore(t, d, "rows", map[string]string{"a": "x", "b": "x", "c": "y"})
		flowtest.Must(t, d.Restart(flowtest.Build(t, b)))
		wantStore(t, d, "counts", map[string]int64{"x": 2, "y": 1})
		wantStore(t, d, "lists", map[string][]string{"x": {"x", "x"}, "y": {"y"}})

		_, err := streamstest.Store[string, int](d, "counts")
		flowtest.WantError(t, err, "does not have keys of type string and values of type int")
		_, err = streamstest.Store[string, string](d, "groups")
		flowtest.WantError(t, err, "working state")
		_, err = streamstest.Store[string, string](d, "typo")
		flowtest.WantError(t, err, `no store "typo"`, `["counts" "groups" "lists" "others" "rows"]`)
		_, err = streamstest.StoreRows[string, string](d, "rows", 3)
		flowtest.WantError(t, err, "no partition 3; it has 3")
	}
}

func TestAProcessorsStoresAndTimersCanBeRead(t *testing.T) {
	type context = *processor.Context[string, string]
	numbers := flowtest.Numbers("numbers")
	senders := processor.NewStore("senders", serde.Int64(), serde.String())
	expiry := processor.NewTimer("expiry", processor.WallClock, serde.String())
	b := topology.New()
	processor.Process(kstream.From(b, numbers), "p", func(c context, r topology.Record[string, int64]) error {
		senders.Put(c, r.Value, r.Key)
		expiry.Set(c, r.Key, time.UnixMilli(1000))
		return nil
	}, processor.Uses(senders), processor.OnTimer(expiry, func(context, string, time.Time) error { return nil }))
	d := flowtest.Start(t, b, streamstest.Config{})
	streamstest.Send(d, numbers, "a", 1)
	streamstest.Send(d, numbers, "a", -1)
	wantStore(t, d, "senders", map[int64]string{-1: "a", 1: "a"})
	wantStore(t, d, "expiry", map[string]time.Time{"a": time.UnixMilli(1000)})

	streamstest.Send(d, numbers, "b", 1)
	flowtest.Must(t, d.Commit())
	_, err := streamstest.Store[int64, string](d, "senders")
	flowtest.WantError(t, err, "key 1 in more than one partition")
	got, err := streamstest.StoreRows[int64, string](d, "senders", 1)
	flowtest.Must(t, err)
	flowtest.WantEqual(t, got, []topology.Pair[int64, string]{{Key: -1, Value: "a"}, {Key: 1, Value: "a"}})
}

// A forgetful loses its count in JSON.
type forgetful struct {
	Seen  int
	count int
}

func TestAFieldThatAnAccumulatorsSerdeDropsIsLostWithinOneCommit(t *testing.T) {
	words := flowtest.Strings("words")
	b := topology.New()
	kstream.Aggregate(kstream.GroupByKey(kstream.From(b, words), "by-key"), "seen", serde.JSON[forgetful](), func() forgetful { return forgetful{} },
		func(_, _ string, acc forgetful) (forgetful, error) {
			return forgetful{acc.count + 1, acc.count + 1}, nil
		})
	d := flowtest.Start(t, b, streamstest.Config{})
	streamstest.Send(d, words, "k", "one")
	streamstest.Send(d, words, "k", "two")
	wantStore(t, d, "seen", map[string]forgetful{"k": {Seen: 1}})
}

func TestAFieldThatADeclaredSerdeDropsIsLostToTheNextStep(t *testing.T) {
	words, sums := flowtest.Strings("words"), flowtest.Numbers("sums")
	b := topology.New()
	made := kstream.Map(kstream.From(b, words), func(_, _ string) (forgetful, forgetful, error) { return forgetful{1, 10}, forgetful{2, 20}, nil })
	made = kstream.WithValueSerde(kstream.WithKeySerde(made, serde.JSON[forgetful]()), serde.JSON[forgetful]())
	kstream.To(kstream.Map(made, func(k, v forgetful) (string, int64, error) {
		return "k", int64(k.Seen + k.count + v.Seen + v.count), nil
	}), sums)
	d := flowtest.Start(t, b, streamstest.Config{})
	streamstest.Send(d, words, "k", "v")
	flowtest.WantWrites(t, d, sums, "k=3")
}

type decodeOnly struct{ serde.Serde[string] }

func (decodeOnly) Append([]byte, string) ([]byte, error) { return nil, errors.New("it only decodes") }

func TestAValueThatOnlyPassesThroughIsEncodedAllTheSame(t *testing.T) {
	b := topology.New()
	kstream.Repartition(kstream.From(b, topology.NewTopic("words", serde.String(), decodeOnly{serde.String()})), "moved")
	d := flowtest.Start(t, b, streamstest.Config{})
	d.SendBytes("words", 0, []byte("k"), []byte("v"))
	flowtest.WantError(t, d.Commit(), `Repartition "moved"`, "it only decodes")
}
