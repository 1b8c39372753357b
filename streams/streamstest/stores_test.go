package streamstest_test

import (
	"errors"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
	"github.com/weirstreams/weir/topology/processor"
)

func wantStore[K comparable, V any](t *testing.T, d *streamstest.Driver, name string, want map[K]V) {
	t.Helper()
	operatortest.Must(t, d.Commit())
	got, err := streamstest.Store[K, V](d, name)
	operatortest.Must(t, err)
	operatortest.WantEqual(t, got, want)
}

func TestATablesStoreCanBeReadByName(t *testing.T) {
	rows, others := operatortest.Strings("rows"), operatortest.Strings("others")
	b := topology.New()
	table := ktable.From(b, rows)
	ktable.Join(table, ktable.From(b, others), operatortest.Concat)
	groups := ktable.GroupBy(table, "groups", serde.String(), operatortest.ByValue)
	ktable.Count(groups, "counts")
	ktable.Collect(groups, "lists")
	for seed := range uint64(4) {
		d := operatortest.Start(t, b, streamstest.Config{Seed: seed})
		for key, value := range map[string]string{"a": "x", "b": "x", "c": "y", "gone": "z"} {
			streamstest.Send(d, rows, key, value)
		}
		operatortest.Must(t, d.Commit())
		streamstest.Delete(d, rows, "gone")
		wantStore(t, d, "rows", map[string]string{"a": "x", "b": "x", "c": "y"})
		operatortest.Must(t, d.Restart(operatortest.Build(t, b)))
		wantStore(t, d, "counts", map[string]int64{"x": 2, "y": 1})
		wantStore(t, d, "lists", map[string][]string{"x": {"x", "x"}, "y": {"y"}})

		_, err := streamstest.Store[string, int](d, "counts")
		operatortest.WantError(t, err, "does not have keys of type string and values of type int")
		_, err = streamstest.Store[string, string](d, "groups")
		operatortest.WantError(t, err, "working state")
		_, err = streamstest.Store[string, string](d, "typo")
		operatortest.WantError(t, err, `no store "typo"`, `["counts" "groups" "lists" "others" "rows"]`)
		_, err = streamstest.StoreRows[string, string](d, "rows", 3)
		operatortest.WantError(t, err, "no partition 3; it has 3")
	}
}

func TestAProcessorsStoresAndTimersCanBeRead(t *testing.T) {
	type context = *processor.Context[string, string]
	numbers := operatortest.Numbers("numbers")
	senders := processor.NewStore("senders", serde.Int64(), serde.String())
	expiry := processor.NewTimer("expiry", processor.WallClock, serde.String())
	b := topology.New()
	processor.Process(kstream.From(b, numbers), "p", func(c context, r topology.Record[string, int64]) error {
		senders.Put(c, r.Value, r.Key)
		expiry.Set(c, r.Key, time.UnixMilli(1000))
		return nil
	}, processor.Uses(senders), processor.OnTimer(expiry, func(context, string, time.Time) error { return nil }))
	d := operatortest.Start(t, b, streamstest.Config{})
	streamstest.Send(d, numbers, "a", 1)
	streamstest.Send(d, numbers, "a", -1)
	wantStore(t, d, "senders", map[int64]string{-1: "a", 1: "a"})
	wantStore(t, d, "expiry", map[string]time.Time{"a": time.UnixMilli(1000)})

	streamstest.Send(d, numbers, "b", 1)
	operatortest.Must(t, d.Commit())
	_, err := streamstest.Store[int64, string](d, "senders")
	operatortest.WantError(t, err, "key 1 in more than one partition")
	got, err := streamstest.StoreRows[int64, string](d, "senders", 1)
	operatortest.Must(t, err)
	operatortest.WantEqual(t, got, []topology.Pair[int64, string]{{Key: -1, Value: "a"}, {Key: 1, Value: "a"}})
}

// A forgetful loses its count in JSON.
type forgetful struct {
	Seen  int
	count int
}

func TestAFieldThatAnAccumulatorsSerdeDropsIsLostWithinOneCommit(t *testing.T) {
	words := operatortest.Strings("words")
	b := topology.New()
	kstream.Aggregate(kstream.GroupByKey(kstream.From(b, words), "by-key"), "seen", serde.JSON[forgetful](), func() forgetful { return forgetful{} },
		func(_, _ string, acc forgetful) (forgetful, error) {
			return forgetful{acc.count + 1, acc.count + 1}, nil
		})
	d := operatortest.Start(t, b, streamstest.Config{})
	streamstest.Send(d, words, "k", "one")
	streamstest.Send(d, words, "k", "two")
	wantStore(t, d, "seen", map[string]forgetful{"k": {Seen: 1}})
}

func TestAFieldThatADeclaredSerdeDropsIsLostToTheNextStep(t *testing.T) {
	words, sums := operatortest.Strings("words"), operatortest.Numbers("sums")
	b := topology.New()
	made := kstream.Map(kstream.From(b, words), func(_, _ string) (forgetful, forgetful, error) { return forgetful{1, 10}, forgetful{2, 20}, nil })
	made = kstream.WithValueSerde(kstream.WithKeySerde(made, serde.JSON[forgetful]()), serde.JSON[forgetful]())
	kstream.To(kstream.Map(made, func(k, v forgetful) (string, int64, error) {
		return "k", int64(k.Seen + k.count + v.Seen + v.count), nil
	}), sums)
	d := operatortest.Start(t, b, streamstest.Config{})
	streamstest.Send(d, words, "k", "v")
	operatortest.WantWrites(t, d, sums, "k=3")
}

type decodeOnly struct{ serde.Serde[string] }

func (decodeOnly) Append([]byte, string) ([]byte, error) { return nil, errors.New("it only decodes") }

func TestAValueThatOnlyPassesThroughIsEncodedAllTheSame(t *testing.T) {
	b := topology.New()
	kstream.Repartition(kstream.From(b, topology.NewTopic("words", serde.String(), decodeOnly{serde.String()})), "moved")
	d := operatortest.Start(t, b, streamstest.Config{})
	d.SendBytes("words", 0, []byte("k"), []byte("v"))
	operatortest.WantError(t, d.Commit(), `Repartition "moved"`, "it only decodes")
}
