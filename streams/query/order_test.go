package query_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/avro"
	"github.com/weirstreams/weir/streams/query"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

func randomText(r *rand.Rand) string {
	var text strings.Builder
	for range r.IntN(7) {
		text.WriteString([]string{"a", "b", "\x00", "\"", "é", strings.Repeat("z", 70)}[r.IntN(6)])
	}
	return text.String()
}

func randomInt(r *rand.Rand) int64 { return r.Int64N(2001) - 1000 }

func TestKafkaRangesAreInTheOrderOfTheKeysWhateverTheSerde(t *testing.T) {
	type point struct{ X, Y int64 }
	t.Run("String", func(t *testing.T) { ranges(setup(t), serde.String(), randomText, cmp.Compare) })
	t.Run("Int64", func(t *testing.T) { ranges(setup(t), serde.Int64(), randomInt, cmp.Compare) })
	t.Run("Float64", func(t *testing.T) {
		ranges(setup(t), serde.Float64(), func(r *rand.Rand) float64 { return float64(randomInt(r)) / 8 }, cmp.Compare)
	})
	t.Run("Avro", func(t *testing.T) {
		f := setup(t)
		ranges(f, avro.Of[string](f.registry()), randomText, cmp.Compare)
	})
	t.Run("JSON", func(t *testing.T) {
		ranges(setup(t), serde.JSON[point](), func(r *rand.Rand) point { return point{randomInt(r) / 50, randomInt(r)} },
			func(a, b point) int { return cmp.Or(cmp.Compare(a.X, b.X), cmp.Compare(a.Y, b.Y)) })
	})
}

// ranges compares scans of several pages with a sorted slice, for both layouts of a store.
func ranges[K comparable](f *fixture, keys serde.Serde[K], random func(*rand.Rand) K, compare func(a, b K) int) {
	seed := rand.Uint64()
	f.t.Log("seed", seed)
	r := rand.New(rand.NewPCG(seed, 0))
	in := newInput(f, "in", 3, serde.Int64(), serde.Int64())
	pool := make([]K, 1000)
	var records []*kgo.Record
	for i := range pool {
		pool[i], records = random(r), append(records, in.record(int64(i), 0))
	}
	in.produce(records...)
	n := f.node("a", func(b *topology.Builder) {
		groups := ktable.GroupBy(ktable.From(b, in.Topic), "groups", keys, func(i, _ int64) (K, bool) { return pool[i], true })
		ktable.Count(groups, "counts")
		ktable.Collect(groups, "lists")
	}).start()
	sorted := slices.Compact(slices.SortedFunc(slices.Values(pool), compare))
	compareScans(f, open[K, int64](n, "counts"), sorted, func() K { return random(r) }, compare)
	compareScans(f, open[K, []int64](n, "lists"), sorted, func() K { return random(r) }, compare)
}

func compareScans[K comparable, V any](f *fixture, table *query.Table[K, V], sorted []K, random func() K, compare func(a, b K) int) {
	ctx := f.t.Context()
	want := func(what string, rows []topology.Pair[K, V], within func(K) bool) {
		var got []K
		for _, row := range rows {
			got = append(got, row.Key)
		}
		if want := slices.DeleteFunc(slices.Clone(sorted), func(key K) bool { return !within(key) }); !slices.Equal(got, want) {
			f.t.Fatalf("%q: got %d keys, want %d\n%.300q\n%.300q", what, len(got), len(want), fmt.Sprint(got), fmt.Sprint(want))
		}
	}
	fills(f, table, len(sorted))
	want("all", listed(f, table.All(ctx)), func(K) bool { return true })
	for range 25 {
		first, last := random(), random()
		want(fmt.Sprint(first, " to ", last), listed(f, table.Range(ctx, first, last)), func(key K) bool { return compare(first, key) <= 0 && compare(key, last) <= 0 })
		if text, ok := any(first).(string); ok {
			prefix := text[:len(text)/2]
			want("prefix "+prefix, listed(f, table.Prefix(ctx, prefix)), func(key K) bool { return strings.HasPrefix(fmt.Sprint(key), prefix) })
		} else {
			_, err := collect(table.Prefix(ctx, "1"))
			wantError(f.t, err, "has no prefixes")
		}
	}
}
