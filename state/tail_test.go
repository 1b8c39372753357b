package state

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

func eventually(t *testing.T, what string, cond func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !cond(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until", what)
		}
	}
}

func TestWhenATailIsDue(t *testing.T) {
	const second = time.Second
	for name, c := range map[string]struct {
		weight      int64
		live, busy  bool
		grown, want time.Duration // since the last save
	}{
		"a trickle waits its turn":             {shortTail - 1, true, false, 5 * second, saveEvery},
		"a burst waits for a pause":            {shortTail, true, false, 5 * second, 5*second + quietFor},
		"a gap between commits is no pause":    {shortTail, true, true, 5 * second, saveEvery},
		"a pause is not awaited past its turn": {shortTail, true, false, saveEvery, saveEvery},
		"bursts in a row keep a gap":           {shortTail, true, false, second, saveGap},
		"a long one waits for nothing":         {longTail, true, true, second, second},
		"unless only a restore has made it":    {longTail, false, false, second, second + quietFor},
	} {
		var saved time.Time
		if got := (tail{c.weight, c.live, saved.Add(c.grown), saved}).due(c.busy).Sub(saved); got != c.want {
			t.Errorf("%s: due after %v, want %v", name, got, c.want)
		}
	}
}

func TestAStoreIsBusyFromAWriteUntilItsCommitOrAbort(t *testing.T) {
	db, s := open("", 0)
	defer func() { check(t, db.Close()) }()
	got := []bool{s.busy()}
	s.Put([]byte("k"), nil)
	got = append(got, s.busy())
	changes := must(s.Seal(100))
	got = append(got, s.busy())
	check(t, changes.Commit(1))
	got = append(got, s.busy())
	s.ExpectWrites()
	got = append(got, s.busy())
	s.Abort()
	if got, want := append(got, s.busy()), []bool{false, true, true, false, true, false}; !slices.Equal(got, want) {
		t.Errorf("busy was %v, want %v", got, want)
	}
}

func TestALongTailReachesTheDiskWithoutAClose(t *testing.T) {
	dir := t.TempDir()
	db, s := open(dir, 1<<30)
	defer func() { check(t, db.Close()) }()
	db.mu.Lock()
	db.tail.saved = time.Now().Add(time.Hour) // so that no save is due to time
	db.mu.Unlock()
	must(s.Resume(testLog))
	for i := range longTail / recordWeight {
		s.Put(fmt.Append(nil, i), nil)
	}
	commit(t, s, 7)
	eventually(t, "the tail is saved", func() bool { return db.unsaved.Load() == 0 })

	crashed, s := open(copied(t, dir), 0)
	if from := must(s.Resume(testLog)); from != 7 {
		t.Errorf("after a crash the store resumes at %d, want 7", from)
	}
	check(t, crashed.Close())
}

func TestSmallSavesDoNotPileUp(t *testing.T) {
	db, s := open("", 0)
	defer func() { check(t, db.Close()) }()
	for i := range 100 {
		s.Put(fmt.Append(nil, i), []byte("v"))
		commit(t, s, int64(i))
		check(t, db.maintain(true))
	}
	eventually(t, "few tables are left", func() bool { return db.pebble.Metrics().Total().TablesCount < 10 })
}
