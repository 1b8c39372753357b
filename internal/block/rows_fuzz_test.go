package block

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

// Rows never leave memory, so the fuzzer chooses what is put in them: a key on each line.
func FuzzRowsAreFoundAndSorted(f *testing.F) {
	f.Add([]byte("b\na\n\nb\na\x00\na\x00\x00"))
	f.Add([]byte(strings.Repeat("a-long-shared-start-2\na-long-shared-start-1\na-long\n\x00\n", 70)))
	f.Add([]byte(strings.Repeat("k", 127) + "\n" + strings.Repeat("k", 128)))
	f.Fuzz(func(t *testing.T, lines []byte) {
		var (
			rows    Rows
			index   Index
			offsets []uint32
		)
		last := map[string][]byte{}
		for i, key := range bytes.Split(lines, []byte("\n")) {
			value := [][]byte{nil, {}, key}[i%3]
			offsets, last[string(key)] = append(offsets, uint32(len(rows))), value
			rows = rows.Add(key, value)
			index.Add(rows, offsets[i])
		}
		for key, want := range last {
			if got, found := index.Get(rows, []byte(key), Hash([]byte(key))); !found || !bytes.Equal(got, want) || (got == nil) != (want == nil) {
				t.Fatalf("key %q has %#v, %v; want %#v", key, got, found, want)
			}
		}
		want := slices.Clone(offsets)
		slices.SortStableFunc(want, func(a, b uint32) int { return bytes.Compare(rows.KeyAt(a), rows.KeyAt(b)) })
		rows.Sort(offsets)
		if !slices.Equal(offsets, want) {
			t.Fatalf("the order is %v, want %v", offsets, want)
		}
	})
}
