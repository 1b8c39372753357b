package state

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestRowsSortByKeyAndThenByArrival(t *testing.T) {
	pieces := []string{"", "\x00", "\x00\x00\x00\x00\x00\x00\x00\x00", "a", "b", "\xff", "parent-0000", strings.Repeat("x", 30)}
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		var b buffer
		for range 1 << random.IntN(13) {
			var key []byte
			for range random.Uint64N(1 + seed%7) {
				key = append(key, pieces[random.IntN(len(pieces))]...)
			}
			b.put(key, nil)
		}
		want := slices.Clone(b.offsets)
		slices.SortStableFunc(want, func(x, y uint32) int { return bytes.Compare(b.rows.keyAt(x), b.rows.keyAt(y)) })
		if !slices.EqualFunc(b.rows.sorted(b.offsets), want, func(got sortKey, want uint32) bool { return got.offset == want }) {
			t.Fatalf("seed %d: %d rows are out of order", seed, len(want))
		}
	}
}
