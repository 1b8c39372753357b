package verify

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weirstreams/weir/apps/weir/internal/scalar"
)

func TestSortIsStableOverSeveralMergePassesWithinItsBuffer(t *testing.T) {
	const buffer = 256
	d, err := openDisk(t.Context(), t.TempDir(), buffer)
	must(t, err)
	seed := rand.Uint64()
	t.Log("seed", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	var want, got [][2]string
	sorted := d.sort(func(add adder) {
		for i := range 30 * fanIn {
			entry := [2]string{fmt.Sprint(random.IntN(200)), fmt.Sprint(i)}
			want = append(want, entry)
			add(scalar.Key(entry[0]), []byte(entry[1]))
		}
	})
	d.each(sorted, func(key scalar.Key, value []byte) { got = append(got, [2]string{string(key), string(value)}) })
	must(t, d.err())
	slices.SortStableFunc(want, func(a, b [2]string) int { return strings.Compare(a[0], b[0]) })
	if !slices.Equal(got, want) {
		t.Error("the entries differ from those of a stable sort in memory")
	}
	if files, _ := os.ReadDir(d.dir); len(files) != 1 || cap(d.buffer.bytes) > buffer {
		t.Errorf("%d files are left, and the buffer has grown to %d bytes", len(files), cap(d.buffer.bytes))
	}
}

func TestRunThatEndsEarlyIsAFailure(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	d, err := openDisk(ctx, t.TempDir(), 256)
	must(t, err)
	r := d.write(func(add adder) { add("a", []byte("1")); add("b", []byte("2")) })
	visits := 0
	d.each(r, func(scalar.Key, []byte) { visits++; cancel() })
	if visits != 1 || !errors.Is(d.err(), context.Canceled) {
		t.Errorf("%d visits after a cancellation, and %v", visits, d.err())
	}

	d.ctx = t.Context()
	must(t, os.Truncate(r.path, r.size-1))
	d.each(r, func(scalar.Key, []byte) {})
	if d.err() == nil {
		t.Error("a cut file passes for a whole one")
	}
}
