package state

import (
	"slices"
	"testing"
	"time"
)

func TestResumeRebuildsAStoreThatReplayWouldNotMend(t *testing.T) {
	for name, c := range map[string]struct {
		log  Changelog
		kept bool
	}{
		"the same changelog":         {Changelog{ID: "log", End: 10, DeleteRetention: time.Hour}, true},
		"another topic":              {Changelog{ID: "other", End: 10, DeleteRetention: time.Hour}, false},
		"ahead of the changelog":     {Changelog{ID: "log", End: 4, DeleteRetention: time.Hour}, false},
		"behind its start":           {Changelog{ID: "log", Start: 6, End: 10, DeleteRetention: time.Hour}, false},
		"older than its tombstones ": {Changelog{ID: "log", End: 10, DeleteRetention: -time.Hour}, false},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			db, s := open(dir, 0)
			must(s.Resume(testLog))
			check(t, s.Restore(func(yield func(k, v []byte) bool) { yield([]byte("k"), []byte("v")) }, 5))
			check(t, db.Close())

			var wantFrom int64
			var wantRows []string
			if c.kept {
				wantFrom, wantRows = 5, []string{"k=v"}
			}
			for _, log := range []Changelog{c.log, testLog} { // the second time, to see that the disk agrees
				db, s = open(dir, 0)
				if from, rows := must(s.Resume(log)), scan(t, s, ""); from != wantFrom || !slices.Equal(rows, wantRows) {
					t.Errorf("resumed at %d with %q, want %d with %q", from, rows, wantFrom, wantRows)
				}
				check(t, db.Close())
			}
		})
	}
}
