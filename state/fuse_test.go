package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// fillingDisk returns a file system that is full after some writes. As on a real
// one, files can still be removed.
func fillingDisk(room *atomic.Int64) vfs.FS {
	return errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(func(op errorfs.Op) error {
		switch op.Kind {
		case errorfs.OpCreate, errorfs.OpLink, errorfs.OpRename, errorfs.OpMkdirAll, errorfs.OpFileWrite, errorfs.OpFileSync, errorfs.OpFileSyncData:
			if room.Add(-1) < 0 {
				return syscall.ENOSPC
			}
		}
		return nil
	}))
}

// workUntilFull opens, saves, compacts and closes, and returns the first error.
func workUntilFull(disk vfs.FS, dir string, log *changelog) error {
	db, err := openOn(disk, Options{Dir: dir, Logger: quiet})
	if err != nil {
		return err
	}
	work := func(round int) error {
		s, err := db.Store("s", 0)
		if err == nil {
			_, err = s.Resume(testLog)
		}
		if err != nil {
			return err
		}
		s.Put(fmt.Append(nil, round), []byte("new"))
		s.Put(fmt.Append(nil, round+10), nil)
		changes, err := s.Seal(math.MaxInt)
		if err != nil {
			return err
		}
		for key, value := range changes.All() {
			*log = append(*log, &row{key, value})
		}
		if err := changes.Commit(int64(len(*log))); err != nil || round == 2 { // the last is for Close to save
			return err
		}
		if err := db.maintain(true); err != nil {
			return err
		}
		return db.await(func() error { return db.pebble.Compact(context.Background(), []byte{0}, []byte{0xff}, false) })
	}
	for round := 0; round < 3 && err == nil; round++ {
		err = work(round)
	}
	return cmp.Or(err, db.Close())
}

// TestMain's check for goroutines shows that Pebble was closed each time.
func TestADiskThatFillsAtAnyWriteGivesAClearErrorAndLosesNothing(t *testing.T) {
	used, usedLog, _ := filled(t)
	for name, start := range map[string]struct {
		dir string
		log changelog
	}{"a new directory": {t.TempDir(), nil}, "one in use": {used, usedLog}} {
		t.Run(name, func(t *testing.T) {
			for writes := int64(0); ; writes++ {
				var room atomic.Int64
				room.Store(writes)
				dir, log := copied(t, start.dir), slices.Clone(start.log)
				err := workUntilFull(fillingDisk(&room), dir, &log)
				if err == nil && room.Load() >= 0 {
					if writes < 30 {
						t.Errorf("the work took only %d writes", writes)
					}
					return
				}
				if !errors.Is(err, syscall.ENOSPC) || errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), "nothing is lost, so free space") {
					t.Fatalf("full after %d writes: got error %v", writes, err)
				}
				if recovered(t, dir, log, listed(log.table(), "")) && start.log != nil {
					t.Fatalf("full after %d writes: the store had to be rebuilt", writes)
				}
			}
		})
	}
}

func TestACommitThatWaitsForAFullDiskIsLetGo(t *testing.T) {
	var room atomic.Int64
	room.Store(math.MaxInt64)
	db := must(openOn(fillingDisk(&room), Options{Dir: t.TempDir(), Memory: 1 << 10, Logger: quiet}))
	s := must(db.Store("s", 0))
	room.Store(0)
	s.Put([]byte("k"), make([]byte, 1<<20))
	for _, err := range []error{must(s.Seal(math.MaxInt)).Commit(1), db.Close()} {
		if !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("got error %v, want ENOSPC", err)
		}
	}
}
