package state

import (
	"bytes"
	"errors"
	"fmt"
	"testing"
)

func contentsOf(p *Snapshot) (text string, err error) {
	err = p.Scan([]byte("k"), func(key, value []byte) error {
		text += fmt.Sprintf("%s=%d*%s ", key, len(value), value[:1])
		return nil
	})
	return text, err
}

// The memory is so short that the rows and their chunks are read from disk.
func TestASnapshotOutlastsCommitsSavesAndTheStoresRemoval(t *testing.T) {
	db, s := open("", 1<<10)
	defer func() { check(t, db.Close()) }()
	write := func(next int64, value string, size int) {
		s.Put([]byte("k1"), bytes.Repeat([]byte(value), size))
		s.Put([]byte("k2"), []byte(value))
		check(t, must(s.Seal(300)).Commit(next))
		check(t, db.maintain(true))
	}
	write(1, "a", 2000)
	s.Put([]byte("k3"), []byte("uncommitted"))
	p := must(s.Snapshot())
	defer p.Release()
	if p.layers.whole {
		t.Fatal("the rows are all in memory")
	}
	write(2, "b", 3000)
	check(t, db.erase(s))
	if got, want := must(contentsOf(p)), "k1=2000*a k2=1*a "; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := must(p.Get([]byte("k1"))); !bytes.Equal(got, bytes.Repeat([]byte("a"), 2000)) {
		t.Errorf("got %.20q", got)
	}
}

func TestASnapshotOfAReplayBetweenChunksDoesNotFailTheDB(t *testing.T) {
	db, s := open("", 1<<20)
	defer func() { check(t, db.Close()) }()
	s.Put([]byte("k"), bytes.Repeat([]byte("a"), 2000))
	changes, standby := must(s.Seal(300)), must(db.Store("standby", 0))
	check(t, standby.Restore(func(yield func(key, value []byte) bool) {
		for key, value := range changes.All() {
			yield(key, value)
			return
		}
	}, 1))
	p := must(standby.Snapshot())
	defer p.Release()
	if _, err := contentsOf(p); !errors.Is(err, ErrCorrupt) || db.Err() != nil {
		t.Errorf("the scan gave %v, and the DB %v", err, db.Err())
	}
}

func TestLandingEndsWithTheCommitOrAbortOfItsKeys(t *testing.T) {
	db, s := open("", 1<<20)
	defer func() { check(t, db.Close()) }()
	for _, end := range []func(*Changes){func(c *Changes) { check(t, c.Commit(1)) }, func(*Changes) { s.Abort() }} {
		s.Put([]byte("k1"), nil)
		if s.InFlight([]byte("k")) != nil {
			t.Fatal("an open write counts as in flight")
		}
		changes := must(s.Seal(300))
		landing := s.InFlight([]byte("k"))
		if landing == nil || s.InFlight([]byte("j")) != nil {
			t.Fatal("the wrong keys count as in flight")
		}
		select {
		case <-landing:
			t.Fatal("it has landed too soon")
		default:
		}
		end(changes)
		<-landing
	}
}
