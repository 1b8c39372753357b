package state

import (
	"bytes"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

func TestAReaderSeesOnlyWhatIsCommitted(t *testing.T) {
	db, s := open("", 1<<20)
	defer func() { check(t, db.Close()) }()
	r := s.Reader()
	defer r.Release()
	want := func(value string) {
		t.Helper()
		if got := must(r.Get([]byte("k"))); string(got) != value {
			t.Fatalf("got %q, want %q", got, value)
		}
	}
	s.Put([]byte("k"), []byte("first"))
	commit(t, s, 1)
	s.Put([]byte("k"), nil)
	want("first")
	changes := must(s.Seal(1 << 10))
	want("first")
	check(t, changes.Commit(2))
	want("")
}

// The memory is so short that the chunks are read from disk while they are replaced.
func TestReadersNeverSeeAMixOfTwoValuesOrGoBack(t *testing.T) {
	db, s := open("", 4<<10)
	defer func() { check(t, db.Close()) }()
	const last = 60
	var readers sync.WaitGroup
	var stopped atomic.Bool
	defer readers.Wait()
	defer stopped.Store(true)
	for range 2 {
		readers.Go(func() {
			r := s.Reader()
			defer r.Release()
			for seen, final := byte(0), false; !final; runtime.Gosched() {
				final = stopped.Load()
				value, err := r.Get([]byte("k"))
				if err == nil && value == nil && seen == 0 && !final {
					continue
				}
				if err != nil || len(value) != 2000 || bytes.Count(value, value[:1]) != len(value) || value[0] < seen || final && value[0] != last {
					t.Errorf("after %d a reader got %.20v, %v", seen, value, err)
					return
				}
				seen = value[0]
			}
		})
	}
	for n := byte(1); n <= last; n++ {
		s.Put([]byte("k"), bytes.Repeat([]byte{n}, 2000))
		check(t, must(s.Seal(300)).Commit(int64(n)))
		check(t, db.maintain(true))
	}
}
