package state

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"testing"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

func diskUse(t *testing.T, dir string) (size int64) {
	t.Helper()
	check(t, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, _ error) error {
		if info, err := entry.Info(); err == nil { // Pebble may have deleted it meanwhile
			size += info.Size()
		}
		return nil
	}))
	return size
}

func TestAStoreOfAnEarlierRunIsListedAndItsRemovalFreesTheDisk(t *testing.T) {
	const rows, size = 1000, 4000
	dir := t.TempDir()
	db := must(Open(Options{Dir: dir}))
	for partition, n := range []int{rows, 1} {
		s := must(db.Store("old", int32(partition)))
		must(s.Resume(testLog))
		check(t, s.Restore(func(yield func(k, v []byte) bool) {
			for i := range n {
				value := make([]byte, size)
				rand.Read(value)
				yield(fmt.Append(nil, i), value)
			}
		}, int64(n)))
	}
	check(t, db.Close())

	db = must(Open(Options{Dir: dir}))
	defer func() { check(t, db.Close()) }()
	want := []Position{{"old", 0, testLog.ID, rows}, {"old", 1, testLog.ID, 1}}
	if got := must(db.Positions()); !slices.Equal(got, want) || diskUse(t, dir) < rows*size {
		t.Fatalf("got %v in %d bytes, want %v", got, diskUse(t, dir), want)
	}
	check(t, db.Remove("old", 0))
	if got := must(db.Positions()); !slices.Equal(got, want[1:]) {
		t.Fatalf("got %v, want %v", got, want[1:])
	}
	kafkatest.Eventually(t, "the space is free", func() bool { return diskUse(t, dir) < rows*size/10 })
}
