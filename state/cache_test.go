package state

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
)

func TestCacheEncodesAChangedValueOnceAndStaysWithinItsLimit(t *testing.T) {
	db, s := open("", 0)
	defer func() { check(t, db.Close()) }()
	const limit = 2000
	encodes := 0
	c := NewCache(s, limit,
		func(dst []byte, v int) ([]byte, error) { encodes++; return strconv.AppendInt(dst, int64(v), 10), nil },
		func(src []byte) (int, error) { return strconv.Atoi(string(src)) })

	for range 2 {
		for i := range 1000 {
			key := fmt.Append(nil, i%100)
			n, _, err := c.Get(key)
			check(t, err)
			c.Put(key, n+1, 0)
		}
		c.Delete([]byte("7"))
		must(c.Flush())
	}
	if encodes != 2*99 || c.kept > limit || c.OpenBytes() != 0 {
		t.Errorf("%d encodes, %d bytes kept, %d open; want 198, at most %d, 0", encodes, c.kept, c.OpenBytes(), limit)
	}
	if got := scan(t, s, "7"); len(got) != 10 || !slices.Contains(got, "70=20") {
		t.Errorf("the store holds %q, want 70 to 79 at 20", got)
	}
}

func TestCacheWritesADeletionOnlyForWhatWasStored(t *testing.T) {
	db, s := open("", 0)
	defer func() { check(t, db.Close()) }()
	c := NewCache(s, 0,
		func(dst []byte, v string) ([]byte, error) { return append(dst, v...), nil },
		func(src []byte) (string, error) { return string(src), nil })
	c.Put([]byte("passing"), "v", 0)
	c.Delete([]byte("passing"))
	must(c.Flush())
	if s.OpenBytes() != 0 {
		t.Error("a value that was never stored left a deletion")
	}
	s.Put([]byte("uncached"), []byte("v"))
	c.Delete([]byte("uncached"))
	must(c.Flush())
	if got := scan(t, s, ""); len(got) > 0 {
		t.Errorf("the store holds %q", got)
	}
}
