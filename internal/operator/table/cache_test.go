package table

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/weirstreams/weir/state"
)

func TestCacheEncodesAChangedValueOnceAndStaysWithinItsLimit(t *testing.T) {
	s := scratchStore(t)
	const limit = 2000
	encodes := 0
	c := newCache(s, limit,
		func(dst []byte, v int) ([]byte, error) { encodes++; return strconv.AppendInt(dst, int64(v), 10), nil },
		func(src []byte) (int, error) { return strconv.Atoi(string(src)) })

	for range 2 {
		for i := range 1000 {
			key := fmt.Append(nil, i%100)
			n, _, err := c.Get(key)
			if err != nil {
				t.Fatal(err)
			}
			c.Put(key, n+1, 0)
		}
		c.Delete([]byte("7"))
		flushCache(t, c)
	}
	if encodes != 2*99 || c.kept > limit || c.OpenBytes() != 0 {
		t.Errorf("%d encodes, %d bytes kept, %d open; want 198, at most %d, 0", encodes, c.kept, c.OpenBytes(), limit)
	}
	if got := scan(t, s, "7"); len(got) != 10 || !slices.Contains(got, "70=20") {
		t.Errorf("the store holds %q, want 70 to 79 at 20", got)
	}
}

func TestCacheWritesADeletionOnlyForWhatWasStored(t *testing.T) {
	s := scratchStore(t)
	c := newCache(s, 0,
		func(dst []byte, v string) ([]byte, error) { return append(dst, v...), nil },
		func(src []byte) (string, error) { return string(src), nil })
	c.Put([]byte("passing"), "v", 0)
	c.Delete([]byte("passing"))
	flushCache(t, c)
	if s.OpenBytes() != 0 {
		t.Error("a value that was never stored left a deletion")
	}
	s.Put([]byte("uncached"), []byte("v"))
	c.Delete([]byte("uncached"))
	flushCache(t, c)
	if got := scan(t, s, ""); len(got) > 0 {
		t.Errorf("the store holds %q", got)
	}
}

func flushCache[V any](t *testing.T, c *cache[V]) {
	if _, err := c.Flush(); err != nil {
		t.Fatal(err)
	}
}

func scan(t *testing.T, s *state.Store, prefix string) (rows []string) {
	err := s.Scan([]byte(prefix), func(key, value []byte) error {
		rows = append(rows, string(key)+"="+string(value))
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return rows
}
