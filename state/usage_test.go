package state

import (
	"fmt"
	"testing"
)

func TestUsageAndReadsTellMemoryFromDisk(t *testing.T) {
	const rows, size = 1000, 100
	dir := t.TempDir()
	db, s := open(dir, 0)
	other := must(db.Store("s", 7))
	must(db.Store("s2", 0))
	for _, store := range []*Store{s, other} {
		must(store.Resume(testLog))
		for i := range rows {
			store.Put(fmt.Append(nil, i), make([]byte, size))
		}
		commit(t, store, 1)
	}
	wantUsage := func() Usage {
		t.Helper()
		u := must(db.Usage())
		if got := u.Stores["s"]; got < 2*rows*size || got > 4*rows*size || u.Stores["s2"] != 0 {
			t.Errorf("got %+v for %d bytes of values in s", u, 2*rows*size)
		}
		return u
	}
	wantReads := func(want Reads) {
		t.Helper()
		must(s.Get([]byte("1")))
		scan(t, s, "99")
		if got := s.TakeReads(); got != want || s.TakeReads() != (Reads{}) {
			t.Errorf("got %+v, want %+v, and then none", got, want)
		}
	}
	wantUsage()
	wantReads(Reads{Hits: 2})
	check(t, db.Close())

	db, s = open(dir, 0)
	if u := wantUsage(); u.Disk < u.Stores["s"] {
		t.Errorf("the files take less than their stores: %+v", u)
	}
	wantReads(Reads{Misses: 2})
	check(t, db.Close())
}
