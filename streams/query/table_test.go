package query_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/avro"
	"github.com/weirstreams/weir/streams/query"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// families is the parent-child job. A child's value is "parent:name".
func families(children, parents *input[string, string]) func(*topology.Builder) {
	return func(b *topology.Builder) {
		byParent := ktable.GroupBy(ktable.From(b, children.Topic), "by-parent", children.keys, func(_, child string) (string, bool) {
			parent, _, ok := strings.Cut(child, ":")
			return parent, ok
		})
		ktable.Count(byParent, "sizes")
		lists := ktable.Collect(byParent, "children-of", ktable.OrderBy(strings.Compare))
		joined := ktable.LeftJoin(ktable.From(b, parents.Topic), lists, func(_, parent string, kids []string, _ bool) (string, error) {
			return fmt.Sprint(parent, kids), nil
		})
		ktable.Materialize(ktable.WithValueSerde(joined, serde.String()), "families")
	}
}

func TestKafkaAnyInstanceAnswersForAnyFamily(t *testing.T) {
	f := setup(t)
	f.config.TopicConfig = map[string]string{"max.message.bytes": "20000"}
	ids := avro.Of[string](f.registry())
	children, parents := newInput(f, "children", 3, ids, serde.String()), newInput(f, "parents", 2, ids, serde.String())
	a, b := f.node("a", families(children, parents)), f.node("b", families(children, parents))
	var lists []*query.Table[string, []string]
	keys, large := someKeys(12), "k0:"+strings.Repeat("z", 100_000)
	for _, n := range []*node{a, b} {
		lists = append(lists, open[string, []string](n, "children-of"))
	}
	sizes, joined, sources := open[string, int64](a, "sizes"), open[string, string](a, "families"), open[string, string](a, parents.Name())
	open[string, int64](b, "sizes")
	open[string, string](b, "families")
	open[string, string](b, parents.Name())
	if _, _, err := sizes.Get(t.Context(), "k1"); !errors.Is(err, query.ErrRetry) {
		t.Errorf("before Run: got %v, want ErrRetry", err)
	}
	a.start()
	b.start()
	shares(f, keys, 2, lists...)

	parents.send("P", keys...)
	for _, key := range keys {
		children.send(key+":b", key+"-first")
		children.send(key+":a", key+"-second")
	}
	for _, key := range keys {
		want := fmt.Sprintf("[%s:a %[1]s:b]", key)
		reaches(f, joined, key, "P"+want)
		wantEqual(t, "at a", shown(f, lists[0], key), want)
		wantEqual(t, "at b", shown(f, lists[1], key), want)
		wantEqual(t, "the size", shown(f, sizes, key), "2")
		wantEqual(t, "the parent", shown(f, sources, key), "P")
	}
	wantEqual(t, "a stranger", shown(f, lists[0], "nobody"), "none")
	wantEqual(t, "a prefix", fmt.Sprint(listed(f, sizes.Prefix(t.Context(), "k1"))), "[{k1 2} {k10 2} {k11 2}]")

	children.send(large, "in-chunks")
	children.remove("k1-first")
	children.remove("k1-second")
	parents.remove("k2")
	reaches(f, lists[0], "k0", "[k0:a k0:b "+large+"]")
	reaches(f, lists[1], "k1", "none")
	reaches(f, joined, "k2", "none")

	owner := answer(f, func() (query.Owner, error) { return lists[0].Owner(t.Context(), "k3") })
	holder := map[string]*node{"a": a, "b": b}[owner.Instance]
	wantEqual(t, "the owner", owner.Instance, holder.name)
	wantEqual(t, "its address", owner.Address, holder.server.URL+"/inner")
	wantEqual(t, "it is local", owner.Local, holder == a)
	a.stop()
	if _, _, err := sizes.Get(t.Context(), "k1"); !errors.Is(err, query.ErrRetry) {
		t.Errorf("after Run: got %v, want ErrRetry", err)
	}
}

func TestOpenSaysWhatThereIs(t *testing.T) {
	f := setup(t)
	children, parents := textInput(f, "children", 1), textInput(f, "parents", 1)
	n := f.node("a", families(children, parents))
	const listing = `"children-of" [string, []string], "families" [string, string], "sizes" [string, int64]`
	for name, words := range map[string]string{
		"childrenof":    `no table "childrenof"`,
		"by-parent":     "stores no table",
		children.Name(): "ktable.Materialize",
		"sizes":         "not of the types [string, int]",
	} {
		_, err := query.Open[string, int](n.App, name, query.Config{})
		wantError(t, err, words, listing)
	}
	_, err := query.Open[string, int64](nil, "sizes", query.Config{})
	wantError(t, err, "the app is nil")
	_, err = query.Open[string, int64](n.App, "sizes", query.Config{Timeout: -1})
	wantError(t, err, "Config.Timeout")
}

func TestKafkaVersionedGlobalAndCopiedTablesShowTheirLatestRows(t *testing.T) {
	f := setup(t)
	prices, rates := textInput(f, "prices", 2), textInput(f, "rates", 2)
	n := f.node("a", func(b *topology.Builder) {
		ktable.SkipUnchanged(ktable.From(b, prices.Topic, topology.Versioned(time.Hour)), "changed")
		ktable.Global(b, rates.Topic)
	}).start()
	versioned, copied, global := open[string, string](n, prices.Name()), open[string, string](n, "changed"), open[string, string](n, rates.Name())
	prices.send("new", "a", "b")
	prices.sendAt(time.Now().Add(-time.Minute), "old", "a")
	prices.remove("b")
	prices.send("", "c", "d")
	rates.send("1", "y", "x", "gone")
	reaches(f, global, "gone", "1")
	rates.remove("gone")
	for _, table := range []*query.Table[string, string]{versioned, copied} {
		reaches(f, table, "c", "")
		reaches(f, table, "d", "")
		reaches(f, table, "a", "new")
		reaches(f, table, "b", "none")
		wantEqual(t, "the rows", fmt.Sprint(listed(f, table.All(t.Context()))), "[{a new} {c } {d }]")
	}
	reaches(f, global, "x", "1")
	reaches(f, global, "y", "1")
	reaches(f, global, "gone", "none")
	wantEqual(t, "the global rows", fmt.Sprint(listed(f, global.All(t.Context()))), "[{x 1} {y 1}]")
}

func TestKafkaAKeysWindowsComeInOrder(t *testing.T) {
	type windows = query.Table[topology.Windowed[string], int64]
	f := setup(t)
	clicks := textInput(f, "clicks", 3)
	n := f.node("a", func(b *topology.Builder) {
		byKey := kstream.GroupBy(kstream.From(b, clicks.Topic), "by-key", serde.String(), func(key, _ string) (string, bool) { return key, true })
		count := func(name string, w topology.Windows, grace time.Duration) topology.Table[topology.Windowed[string], int64] {
			return kstream.Count(kstream.WindowBy(byKey, w, topology.Grace(grace)), name)
		}
		count("minutes", topology.Tumbling(time.Minute), time.Hour)
		count("sessions", topology.Sessions(time.Minute), time.Hour)
		count("sliding", topology.Sliding(4*time.Minute), 0)
		ktable.Expire(count("open", topology.Tumbling(time.Minute), 0), "kept", time.Hour)
	}).start()
	table := func(name string) *windows { return open[topology.Windowed[string], int64](n, name) }
	minutes, sessions, sliding, fleeting, kept := table("minutes"), table("sessions"), table("sliding"), table("open"), table("kept")
	zero := time.Now().UTC().Truncate(time.Hour).Add(-time.Hour)
	at := func(seconds int) time.Time { return zero.Add(time.Duration(seconds) * time.Second) }
	for _, seconds := range []int{0, 30, 70, 300} {
		clicks.sendAt(at(seconds), "click", "a", "ab")
	}
	for _, key := range []string{"a", "ab"} {
		reaches(f, minutes, topology.Windowed[string]{Key: key, Start: at(300), End: at(360)}, "1")
	}
	of := func(table *windows, since, until time.Time) (text string) {
		for _, row := range listed(f, query.Windows(t.Context(), table, "a", since, until)) {
			text += fmt.Sprintf("%s %.0f-%.0f=%d, ", row.Key.Key, row.Key.Start.Sub(zero).Seconds(), row.Key.End.Sub(zero).Seconds(), row.Value)
		}
		return text
	}
	var always time.Time
	wantEqual(t, "minutes", of(minutes, always, always), "a 0-60=2, a 60-120=1, a 300-360=1, ")
	wantEqual(t, "both bounds count", of(minutes, at(60), at(300)), "a 60-120=1, a 300-360=1, ")
	wantEqual(t, "just within them", of(minutes, at(0).Add(1), at(300).Add(-1)), "a 60-120=1, ")
	wantEqual(t, "sessions", of(sessions, always, always), "a 0-70=3, a 300-300=1, ")
	wantEqual(t, "kept", of(kept, always, always), "a 0-60=2, a 60-120=1, a 300-360=1, ")
	fills(f, fleeting, 2)
	fills(f, sliding, 4)
	wantEqual(t, "open", of(fleeting, always, always), "a 300-360=1, ")
	wantEqual(t, "sliding", of(sliding, always, always), "a 60-300=2, a 70-310=1, ")
	wantEqual(t, "a prefix", len(listed(f, minutes.Prefix(t.Context(), "ab"))), 3)

	body := n.ask("minutes?key=a&since=" + at(61).Format(time.RFC3339))
	wantEqual(t, "over HTTP", body, fmt.Sprintf(`{"rows":[{"key":"a","start":%q,"end":%q,"value":1}]}`, at(300).Format(time.RFC3339), at(360).Format(time.RFC3339)))
}
