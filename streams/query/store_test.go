package query_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/avro"
	"github.com/weirstreams/weir/streams/query"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
	"github.com/weirstreams/weir/topology/processor"
)

type (
	textContext = processor.ValueContext[string]
	textRecord  = topology.Record[string, string]
)

// wantRows holds a store's reads to those of a map.
func wantRows[K cmp.Ordered](f *fixture, store *query.Table[K, string], want map[K]string, absent K) {
	f.t.Helper()
	fills(f, store, len(want))
	var rows []topology.Pair[K, string]
	for i, key := range slices.Sorted(maps.Keys(want)) {
		rows = append(rows, topology.Pair[K, string]{Key: key, Value: want[key]})
		if i%20 == 0 {
			wantEqual(f.t, fmt.Sprint("key ", key), shown(f, store, key), want[key])
		}
	}
	wantEqual(f.t, "a stranger", shown(f, store, absent), "none")
	wantEqual(f.t, "all", fmt.Sprint(listed(f, store.All(f.t.Context()))), fmt.Sprint(rows))
	for _, part := range [][]topology.Pair[K, string]{rows[5:20], rows[20 : len(rows)-5], rows[len(rows)-9:]} {
		wantEqual(f.t, "a range", fmt.Sprint(listed(f, store.Range(f.t.Context(), part[0].Key, part[len(part)-1].Key))), fmt.Sprint(part))
	}
}

func TestKafkaAStoresKeysAreFoundWhereverTheProcessorPutThem(t *testing.T) {
	f := setup(t)
	in := textInput(f, "in", 4)
	texts, framed := processor.NewStore("texts", serde.String(), serde.String()), processor.NewStore("framed", avro.Of[string](f.registry()), serde.String())
	ints, floats := processor.NewStore("ints", serde.Int64(), serde.String()), processor.NewStore("floats", serde.Float64(), serde.String())
	define := func(b *topology.Builder) {
		processor.ProcessValues(kstream.From(b, in.Topic), "index", func(c *textContext, r textRecord) error {
			n, err := strconv.ParseInt(r.Value, 10, 64)
			texts.Put(c, r.Value, r.Key)
			framed.Put(c, r.Value, r.Key)
			ints.Put(c, n, r.Key)
			floats.Put(c, float64(n)/4, r.Key)
			return err
		}, processor.Uses(texts), processor.Uses(framed), processor.Uses(ints), processor.Uses(floats))
	}
	a, b := f.node("a", define), f.node("b", define)
	wantTexts, wantInts, wantFloats := map[string]string{}, map[int64]string{}, map[float64]string{}
	for i, n := range rand.New(rand.NewPCG(1, 1)).Perm(400) {
		key, n := fmt.Sprint("k", i), int64(n-200)
		if i == 0 {
			key = "" // and so an empty value
		}
		wantTexts[fmt.Sprint(n)], wantInts[n], wantFloats[float64(n)/4] = key, key, key
		in.send(fmt.Sprint(n), key)
	}
	var handles []*query.Table[string, string]
	var checks []func()
	for _, n := range []*node{a, b} {
		texts, framed, ints, floats := open[string, string](n, "texts"), open[string, string](n, "framed"), open[int64, string](n, "ints"), open[float64, string](n, "floats")
		handles = append(handles, texts)
		checks = append(checks, func() {
			wantRows(f, texts, wantTexts, "nobody")
			wantRows(f, framed, wantTexts, "nobody")
			wantRows(f, ints, wantInts, -999)
			wantRows(f, floats, wantFloats, 0.1)
		})
		n.start()
	}
	shares(f, slices.Collect(maps.Keys(wantTexts))[:30], 2, handles...)
	for _, check := range checks {
		check()
	}
	wantEqual(t, "a prefix", len(listed(f, handles[0].Prefix(t.Context(), "-19"))), 11)
	wantEqual(t, "over HTTP", answered(a, "ints?key=-7"), fmt.Sprintf(`200 {"rows":[{"key":-7,"value":%q}]}`, wantInts[-7]))
	wantEqual(t, "a range over HTTP", answered(b, "floats?first=-0.25&last=0"),
		fmt.Sprintf(`200 {"rows":[{"key":-0.25,"value":%q},{"key":0,"value":%q}]}`, wantInts[-1], wantInts[0]))
	wantError(t, lastingError(f, func() error {
		_, err := handles[0].Owner(t.Context(), "nobody")
		return err
	}), "only the processor knows")

	// With one instance silent, no key can be said to be missing, nor to be in one place only.
	b.route.Store(new(http.NotFoundHandler()))
	for _, key := range []string{"nobody", "0", "1", "2", "3"} {
		wantError(t, lastingError(f, func() error {
			_, _, err := handles[0].Get(t.Context(), key)
			return err
		}), "answered 404")
	}
}

// answered gives the status and the body of a GET, once that is not to be retried.
func answered(n *node, path string) string {
	var code int
	var body string
	kafkatest.Eventually(n.f.t, "the route answers", func() bool {
		code, body = n.get(path)
		return code != http.StatusServiceUnavailable
	})
	return fmt.Sprint(code, " ", body)
}

func TestKafkaAKeyInSeveralPartitionsOfAStoreIsReadFromEach(t *testing.T) {
	f := setup(t)
	narrow, wide := textInput(f, "narrow", 2), textInput(f, "wide", 4)
	own := processor.NewStore("own", serde.String(), serde.Int64())
	define := func(b *topology.Builder) {
		// The merge gives the processor more tasks than its input has partitions.
		marks := processor.ProcessValues(kstream.From(b, narrow.Topic), "mark", func(*textContext, textRecord) error { return nil },
			processor.Uses(own), processor.Every(10*time.Millisecond, processor.WallClock, func(c *textContext, _ time.Time) error {
				if _, done := own.Get(c, "shared"); !done {
					own.Put(c, "shared", int64(c.Partition()))
					own.Put(c, fmt.Sprint("only-", c.Partition()), 1)
				}
				return nil
			}))
		kstream.ForEach(kstream.Merge(marks, kstream.From(b, wide.Topic)), func(string, string) error { return nil })
	}
	a, b := f.node("a", define), f.node("b", define)
	store, other := open[string, int64](a, "own"), open[string, int64](b, "own")
	if _, err := store.Partitions(); !errors.Is(err, query.ErrRetry) {
		t.Errorf("before the start: got %v", err)
	}
	a.start()
	b.start()
	shares(f, []string{"only-0", "only-1", "only-2", "only-3"}, 2, store, other)

	for _, read := range []func() error{
		func() error {
			_, _, err := store.Get(t.Context(), "shared")
			return err
		},
		func() error {
			_, err := collect(store.All(t.Context()))
			return err
		},
	} {
		err := lastingError(f, read)
		wantEqual(t, "it is ambiguous", errors.Is(err, query.ErrAmbiguous), true)
		wantError(t, err, `"shared"`, "Table.Partition")
	}
	wantEqual(t, "the keys before it", len(listed(f, store.Prefix(t.Context(), "only-"))), 4)
	wantEqual(t, "over HTTP", answered(a, "own?key=shared")[:3], "409")

	wantEqual(t, "the partitions", answer(f, store.Partitions), 4)
	for p := range int32(4) {
		part := store.Partition(p)
		wantEqual(t, "its row", shown(f, part, "shared"), fmt.Sprint(p))
		wantEqual(t, "another's row", shown(f, part, fmt.Sprint("only-", (p+1)%4)), "none")
		wantEqual(t, "its rows", fmt.Sprint(listed(f, part.All(t.Context()))), fmt.Sprintf("[{only-%d 1} {shared %d}]", p, p))
		wantEqual(t, "its owner", answer(f, func() (query.Owner, error) { return part.Owner(t.Context(), "any") }).Partition, p)
		wantEqual(t, "over HTTP", answered(b, fmt.Sprint("own?key=shared&partition=", p)), fmt.Sprintf(`200 {"rows":[{"key":"shared","value":%d}]}`, p))
	}
	for _, path := range []string{"own?partition=4", "own?key=shared&partition=-1", "own?partition=first"} {
		wantEqual(t, path, answered(a, path)[:3], "400")
	}
}

func TestKafkaCalendarWindowsAndTheirTopsCanBeQueried(t *testing.T) {
	f := setup(t)
	berlin, err := time.LoadLocation("Europe/Berlin")
	f.check(err)
	in, days := textInput(f, "in", 2), topology.Days(berlin)
	kept := processor.NewStore("kept", topology.WindowedSerde(serde.String(), days), serde.String())
	n := f.node("a", func(b *topology.Builder) {
		daily := kstream.WindowBy(kstream.GroupByKey(kstream.From(b, in.Topic), "by-key"), days, topology.Grace(100*24*time.Hour))
		tops := kstream.Top(daily, "tops", 2, cmp.Compare[string])
		processor.ProcessValues(ktable.ToStream(tops), "keep", func(c *textContext, r topology.Record[topology.Windowed[string], []string]) error {
			kept.Put(c, r.Key, r.Value[0])
			return nil
		}, processor.Uses(kept))
	}).start()
	tops, store := open[topology.Windowed[string], []string](n, "tops"), open[topology.Windowed[string], string](n, "kept")
	shortDay := time.Date(2024, time.March, 31, 0, 0, 0, 0, berlin)
	for i, hours := range []int{-1, 0, 5, 22, 23} {
		in.sendAt(shortDay.Add(time.Duration(hours)*time.Hour), string("abdce"[i]), "k", "kk")
	}
	fills(f, tops, 6)
	fills(f, store, 6)
	wantEqual(t, "one day", shown(f, tops, topology.Windowed[string]{Key: "k", Start: shortDay, End: shortDay.AddDate(0, 0, 1)}), "[d c]")
	wantEqual(t, "from that day on", len(listed(f, query.Windows(t.Context(), tops, "k", shortDay, time.Time{}))), 2)
	wantEqual(t, "in the store", len(listed(f, query.Windows(t.Context(), store, "k", shortDay, time.Time{}))), 2)
	const day = "?key=k&since=2024-03-31T00:00:00%2B01:00&until=2024-03-31T12:00:00Z"
	wantEqual(t, "over HTTP", answered(n, "tops"+day), `200 {"rows":[{"key":"k","start":"2024-03-30T23:00:00Z","end":"2024-03-31T22:00:00Z","value":["d","c"]}]}`)
	wantEqual(t, "the store over HTTP", answered(n, "kept"+day), `200 {"rows":[{"key":"k","start":"2024-03-30T23:00:00Z","end":"2024-03-31T22:00:00Z","value":"d"}]}`)
}
