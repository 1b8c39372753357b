package kstream_test

import (
	"errors"
	"fmt"
	"maps"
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

type windowKey = topology.Windowed[string]

func millis(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

func windowOf(key string, start, end int64) windowKey {
	return windowKey{Key: key, Start: time.UnixMilli(start).UTC(), End: time.UnixMilli(end).UTC()}
}

func windowTopic[V any](name string, values serde.Serde[V]) topology.Topic[windowKey, V] {
	return topology.NewTopic(name, topology.WindowedSerde(serde.String(), topology.Sessions(0)), values)
}

// A windowTwin keeps every record, and works windows out by their definitions.
type windowTwin struct {
	kind                 string
	size, advance, grace int64

	now     map[int32]int64
	rows    map[windowKey]string
	sliding map[windowKey]bool // the empty ones too
	taken   []record
	late    []string
}

var windowKinds = []string{"hopping", "sliding", "sessions"}

func newWindowTwin(kind string, random *rand.Rand) windowTwin {
	size := 1 + random.Int64N(6)
	return windowTwin{kind: kind, size: size, advance: 1 + random.Int64N(size)}.withGrace(random.Int64N(6))
}

func (w windowTwin) withGrace(grace int64) windowTwin {
	w.grace, w.now, w.rows, w.sliding = grace, map[int32]int64{}, map[windowKey]string{}, map[windowKey]bool{}
	return w
}

func (w windowTwin) over(g kstream.Grouped[string, string], final bool) kstream.Grouped[windowKey, string] {
	windows := map[string]topology.Windows{
		"hopping": topology.Hopping(millis(w.size), millis(w.advance)), "sliding": topology.Sliding(millis(w.size)), "sessions": topology.Sessions(millis(w.size)),
	}[w.kind]
	if final {
		return kstream.WindowBy(g, windows, topology.Grace(millis(w.grace)), kstream.FinalResults())
	}
	return kstream.WindowBy(g, windows, topology.Grace(millis(w.grace)))
}

func threeWays(key string) int32 { return task.Murmur2.Place([]byte(key), 3) }

func (w windowTwin) closed(k windowKey) bool {
	end, now := k.End.UnixMilli(), w.now[threeWays(k.Key)]-w.grace
	return map[string]bool{"hopping": end <= now, "sliding": end < now, "sessions": end < now-w.size}[w.kind]
}

func (w *windowTwin) add(r record) {
	at := r.Time.UnixMilli()
	w.now[threeWays(r.Key)] = max(w.now[threeWays(r.Key)], at)
	if !map[string]func(string, string, int64) bool{"hopping": w.hop, "sliding": w.slide, "sessions": w.extend}[w.kind](r.Key, r.Value, at) {
		w.late = append(w.late, r.Value)
	}
}

// idle is for a commit, after which every partition has come to the latest time of any.
func idle(twins ...*windowTwin) {
	var latest int64
	for _, w := range twins {
		latest = max(latest, w.now[0], w.now[1], w.now[2])
	}
	for _, w := range twins {
		w.now[0], w.now[1], w.now[2] = latest, latest, latest
	}
}

func (w *windowTwin) hop(key, value string, at int64) (taken bool) {
	for start := int64(0); start <= at; start += w.advance {
		if k := windowOf(key, start, start+w.size); at < start+w.size && !w.closed(k) {
			w.rows[k], taken = w.rows[k]+value, true
		}
	}
	return taken
}

func (w *windowTwin) slide(key, value string, at int64) (taken bool) {
	holds := func(k windowKey, key string, at time.Time) bool {
		return k.Key == key && !at.Before(k.Start) && !at.After(k.End)
	}
	if k := windowOf(key, max(0, at-w.size), max(at, w.size)); !w.closed(k) {
		w.sliding[k] = true
	}
	for k := range w.sliding {
		taken = taken || holds(k, key, time.UnixMilli(at)) && !w.closed(k)
	}
	if !taken {
		return false
	}
	w.sliding[windowOf(key, at+1, at+1+w.size)] = true
	w.taken = append(w.taken, record{Key: key, Value: value, Time: time.UnixMilli(at)})
	for k := range w.sliding {
		text := ""
		for _, r := range w.taken {
			if holds(k, r.Key, r.Time) {
				text += r.Value
			}
		}
		if text != "" && !w.closed(k) {
			w.rows[k] = text
		}
	}
	return true
}

func (w *windowTwin) extend(key, value string, at int64) bool {
	start, end, text := at, at, ""
	parts := slices.DeleteFunc(slices.Collect(maps.Keys(w.rows)), func(k windowKey) bool {
		return k.Key != key || k.End.UnixMilli() < at-w.size || k.Start.UnixMilli() > at+w.size
	})
	slices.SortFunc(parts, func(a, b windowKey) int { return a.Start.Compare(b.Start) })
	within := len(parts) > 0 && parts[0].Start.UnixMilli() <= at
	if slices.ContainsFunc(parts, w.closed) || !within && w.closed(windowOf(key, at, at)) {
		return false
	}
	for _, k := range parts {
		start, end, text = min(start, k.Start.UnixMilli()), max(end, k.End.UnixMilli()), text+w.rows[k]
		delete(w.rows, k)
	}
	w.rows[windowOf(key, start, end)] = text + value
	return true
}

// table has only the windows that all the given twins have closed.
func (w windowTwin) table(closedBy ...windowTwin) map[windowKey]string {
	rows := maps.Clone(w.rows)
	for _, other := range closedBy {
		maps.DeleteFunc(rows, func(k windowKey, _ string) bool { return !other.closed(k) })
	}
	return rows
}

// disorderly returns a source of records whose times mostly rise.
func disorderly(random *rand.Rand) func() record {
	var now, n int64
	return func() record {
		now, n = now+[]int64{0, 0, 0, 1, 1, 2, 9}[random.IntN(7)], n+1
		at := max(0, now-[]int64{0, 0, 0, 1, 2, 4, 7, 12}[random.IntN(8)])
		return record{Key: string("aabcd"[random.IntN(5)]), Value: fmt.Sprint(n, ","), Time: time.UnixMilli(at)}
	}
}

// listed gathers values, in an accumulator that it changes in place. It fails on
// "!", but only once the damage is done.
func listed(g kstream.Grouped[windowKey, string], name, kind string) topology.Table[windowKey, string] {
	var merge topology.Option
	if kind == "sessions" {
		merge = kstream.MergeSessions(func(_ windowKey, earlier, later *[]string) (*[]string, error) {
			*earlier, *later = append(*earlier, *later...), nil
			return earlier, nil
		})
	}
	lists := kstream.Aggregate(g, name, serde.JSON[*[]string](), func() *[]string { return new([]string) },
		func(_ windowKey, v string, list *[]string) (*[]string, error) {
			*list = append(*list, v)
			if v == "!" {
				return nil, errors.New("poison")
			}
			return list, nil
		}, merge)
	return ktable.MapValues(lists, func(_ windowKey, list *[]string) (string, error) { return strings.Join(*list, ""), nil })
}

func forEachWindowKind(t *testing.T, seeds uint64, test func(t *testing.T, kind string, final bool, seed uint64)) {
	for _, kind := range windowKinds {
		for seed := range seeds {
			t.Run(fmt.Sprint(kind, "/seed=", seed), func(t *testing.T) { test(t, kind, seed%2 == 1, seed) })
		}
	}
}

func TestWindowsMatchTheirTwin(t *testing.T) {
	forEachWindowKind(t, 16, func(t *testing.T, kind string, final bool, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 1))
		twin, next := newWindowTwin(kind, random), disorderly(random)
		b, texts, late, perKey := topology.New(), windowTopic("texts", serde.String()), operatortest.Strings("late"), operatortest.Numbers("per-key")
		windowed := twin.over(kstream.GroupByKey(kstream.From(b, in), "by-key"), final)
		table := listed(windowed, "lists", kind)
		ktable.To(table, texts, []topology.Option{{}, ktable.EveryUpdate()}[seed/2%2])
		ktable.To(ktable.Count(ktable.GroupBy(table, "unwindowed", serde.String(), func(k windowKey, _ string) (string, bool) { return k.Key, true }), "windows"), perKey)
		kstream.To(kstream.Filter(kstream.Late(windowed), func(_, v string) bool { return v != "!" }), late)
		config := streamstest.Config{Seed: seed}
		if seed/4%2 == 1 {
			config.OnFailure.UserError = streams.Skip
		}
		d := operatortest.Start(t, b, config)

		for range 12 {
			for range random.IntN(20) {
				r := next()
				if config.OnFailure.UserError == streams.Skip && random.IntN(4) == 0 {
					r.Value = "!"
					twin.now[threeWays(r.Key)] = max(twin.now[threeWays(r.Key)], r.Time.UnixMilli())
				} else {
					twin.add(r)
				}
				streamstest.SendRecord(d, in, r)
			}
			idle(&twin)
			want, counts := twin.table(), map[string]int64{}
			if final {
				want = twin.table(twin)
			}
			for k := range want {
				counts[k.Key]++
			}
			operatortest.WantTable(t, d, texts, want)
			operatortest.WantTable(t, d, perKey, counts)
			if random.IntN(4) == 0 {
				operatortest.Must(t, d.Restart(operatortest.Build(t, b)))
			}
		}
		if final {
			operatortest.WantEqual(t, len(operatortest.Records(t, d, texts)), len(twin.table(twin)))
		}
		var gotLate []string
		for _, r := range operatortest.Records(t, d, late) {
			gotLate = append(gotLate, r.Value)
		}
		operatortest.WantEqual(t, slices.Sorted(slices.Values(gotLate)), slices.Sorted(slices.Values(twin.late)))
	})
}

func joinSides(_ windowKey, left string, _ bool, right string, _ bool) (string, error) {
	return left + "|" + right, nil
}

func TestJoinedWindowsMatchTheirTwins(t *testing.T) {
	detours := map[string]func(topology.Table[windowKey, string]) topology.Table[windowKey, string]{
		"direct": func(t topology.Table[windowKey, string]) topology.Table[windowKey, string] { return t },
		"repartitioned": func(t topology.Table[windowKey, string]) topology.Table[windowKey, string] {
			return ktable.Repartition(ktable.WithValueSerde(t, serde.String()), "moved")
		},
	}
	for name, detour := range detours {
		t.Run(name, func(t *testing.T) {
			forEachWindowKind(t, 6, func(t *testing.T, kind string, final bool, seed uint64) {
				random := rand.New(rand.NewPCG(seed, 2))
				left := newWindowTwin(kind, random)
				right := left.withGrace(random.Int64N(6))
				b, lefts, rights, joined := topology.New(), operatortest.Strings("lefts"), operatortest.Strings("rights"), windowTopic("joined", serde.String())
				ktable.To(ktable.OuterJoin(
					listed(left.over(kstream.GroupByKey(kstream.From(b, lefts), "by-left"), final), "left", kind),
					detour(listed(right.over(kstream.GroupByKey(kstream.From(b, rights), "by-right"), final), "right", kind)),
					joinSides), joined)
				d := operatortest.Start(t, b, streamstest.Config{Seed: seed})
				nextLeft, nextRight := disorderly(random), disorderly(random)

				want := map[windowKey]string{}
				for range 10 {
					twin, topic, next := &left, lefts, nextLeft
					if random.IntN(2) == 0 {
						twin, topic, next = &right, rights, nextRight
					}
					for range random.IntN(20) {
						r := next()
						twin.add(r)
						streamstest.SendRecord(d, topic, r)
					}
					idle(&left, &right)
					l, r := left.table(), right.table()
					if final && name == "direct" {
						l, r = left.table(left, right), right.table(left, right)
					} else if final {
						l, r = left.table(left), right.table(right)
					}
					clear(want)
					for _, k := range slices.AppendSeq(slices.Collect(maps.Keys(l)), maps.Keys(r)) {
						want[k] = l[k] + "|" + r[k]
					}
					operatortest.WantTable(t, d, joined, want)
				}
				if final && name == "direct" {
					operatortest.WantEqual(t, len(operatortest.Records(t, d, joined)), len(want))
				}
			})
		})
	}
}

func TestWindowedCogroupMatchesOneAggregateOfBothStreams(t *testing.T) {
	forEachWindowKind(t, 4, func(t *testing.T, kind string, final bool, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 3))
		twin, next := newWindowTwin(kind, random), disorderly(random)
		b, texts := topology.New(), windowTopic("texts", serde.String())
		source := kstream.From(b, in)
		odd := func(_, v string) bool { return v[len(v)-2]%2 == 1 }
		odds := kstream.GroupByKey(kstream.Filter(source, odd), "odd")
		evens := kstream.GroupByKey(kstream.Filter(source, func(k, v string) bool { return !odd(k, v) }), "even")
		concat := func(_ windowKey, earlier, later string) (string, error) { return earlier + later, nil }
		add := func(k windowKey, v, text string) (string, error) { return concat(k, text, v) }
		both := kstream.Contribute(twin.over(odds, final), add).And(kstream.Contribute(twin.over(evens, final), add))
		ktable.To(kstream.Cogroup(both, "both", serde.String(), func() string { return "" }, map[string]topology.Option{"sessions": kstream.MergeSessions(concat)}[kind]), texts)
		d := operatortest.Start(t, b, streamstest.Config{Seed: seed})
		for range 80 {
			r := next()
			twin.add(r)
			streamstest.SendRecord(d, in, r)
		}
		idle(&twin)
		if final {
			operatortest.WantTable(t, d, texts, twin.table(twin))
		} else {
			operatortest.WantTable(t, d, texts, twin.table())
		}
		operatortest.WantEqual(t, d.Dropped()["late"], int64(len(twin.late)))
	})
}
