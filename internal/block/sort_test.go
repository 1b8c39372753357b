package block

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
		var rows Rows
		var offsets []uint32
		for range 1 << random.IntN(13) {
			var key []byte
			for range random.Uint64N(1 + seed%7) {
				key = append(key, pieces[random.IntN(len(pieces))]...)
			}
			offsets, rows = append(offsets, uint32(len(rows))), rows.Add(key, nil)
		}
		want := slices.Clone(offsets)
		slices.SortStableFunc(want, func(x, y uint32) int { return bytes.Compare(rows.KeyAt(x), rows.KeyAt(y)) })
		rows.Sort(offsets)
		if !slices.Equal(offsets, want) {
			t.Fatalf("seed %d: %d rows are out of order", seed, len(want))
		}
	}
}
