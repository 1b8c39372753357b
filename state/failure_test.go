package state

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/sstable"
)

// filled returns a directory whose store was saved in two runs, with its
// changelog and its rows.
func filled(t *testing.T) (dir string, log changelog, rows []string) {
	dir = t.TempDir()
	for run := range 2 {
		db, s := open(dir, 0)
		must(s.Resume(testLog))
		for i := range 20 {
			s.Put(fmt.Append(nil, run*10+i), fmt.Append(nil, "run ", run))
		}
		log.add(t, must(s.Seal(math.MaxInt)))
		check(t, db.Close())
	}
	return dir, log, listed(log.table(), "")
}

// recovered does what an app does: it restores and reads the store, and opens it
// once more if it is found corrupt. Then all must be right.
func recovered(t *testing.T, dir string, log changelog, want []string) (rebuilt bool) {
	t.Helper()
	for try := range 2 {
		db, err := Open(Options{Dir: dir, Logger: quiet})
		check(t, err)
		var from int64
		s, err := db.Store("s", 0)
		if err == nil {
			from, err = s.Resume(testLog)
		}
		if err == nil {
			err = s.Restore(log[from:].records(), int64(len(log)))
		}
		var got []string
		if err == nil {
			err = s.Scan(nil, func(key, value []byte) error {
				got = append(got, string(key)+"="+string(value))
				if !slices.Contains(want, got[len(got)-1]) {
					t.Fatalf("read %q, which was never there", got[len(got)-1])
				}
				return nil
			})
		}
		if err == nil && !slices.Equal(got, want) {
			t.Fatalf("the store holds %q, want %q", got, want)
		}
		if err = errors.Join(err, db.Close()); err == nil {
			return from == 0
		} else if try > 0 || !errors.Is(err, ErrCorrupt) {
			t.Fatalf("try %d: %v", try, err)
		}
	}
	return true
}

func copied(t *testing.T, dir string) string {
	to := t.TempDir()
	check(t, os.CopyFS(to, os.DirFS(dir)))
	return to
}

func TestNoDamageToAnyFileGivesWrongRowsOrARefusal(t *testing.T) {
	dir, log, rows := filled(t)
	rewrite := func(edit func([]byte) []byte) func(string) error {
		return func(path string) error { return os.WriteFile(path, edit(must(os.ReadFile(path))), 0o600) }
	}
	damages := map[string]func(path string) error{
		"missing":   os.Remove,
		"empty":     rewrite(func([]byte) []byte { return nil }),
		"cut short": rewrite(func(b []byte) []byte { return b[:len(b)*2/3] }),
		"zeroed":    rewrite(func(b []byte) []byte { return make([]byte, len(b)) }),
		"garbage":   rewrite(func(b []byte) []byte { return bytes.Repeat([]byte("\xa5[x"), len(b)/3+10) }),
		"renamed":   func(path string) error { return os.Rename(path, path+"9") },
	}
	paths := append(must(filepath.Glob(filepath.Join(dir, "stores", "*"))), filepath.Join(dir, "instance.json"), filepath.Join(dir, "lock"))
	rebuilds := 0
	for _, path := range paths {
		file := must(filepath.Rel(dir, path))
		for name, damage := range damages {
			t.Run(filepath.Base(file)+" "+name, func(t *testing.T) {
				dir := copied(t, dir)
				check(t, damage(filepath.Join(dir, file)))
				if recovered(t, dir, log, rows) {
					rebuilds++
				}
			})
		}
	}
	if rebuilds < 3*len(damages) {
		t.Errorf("only %d rebuilds; want one for each damage to a table, the manifest and the label", rebuilds)
	}
}

func TestNoFlippedBitGivesWrongRowsOrARefusal(t *testing.T) {
	dir, log, rows := filled(t)
	for _, pattern := range []string{"stores/*.sst", "stores/MANIFEST*", "stores/OPTIONS*", "instance.json"} {
		path := slices.Max(must(filepath.Glob(filepath.Join(dir, pattern))))
		content := must(os.ReadFile(path))
		for at := range content {
			const footer = 53 // of a table, which no checksum covers
			if at%61 != 0 && (at < len(content)-footer || !strings.HasSuffix(path, ".sst")) {
				continue
			}
			t.Run(fmt.Sprint(filepath.Base(path), " byte ", at), func(t *testing.T) {
				to, flipped := copied(t, dir), slices.Clone(content)
				flipped[at] ^= 1 << ((len(content) - at) % 2 * 7)
				check(t, os.WriteFile(filepath.Join(to, must(filepath.Rel(dir, path))), flipped, 0o600))
				recovered(t, to, log, rows)
			})
		}
	}
}

func TestAnUnreadablePositionIsRebuilt(t *testing.T) {
	dir, log, rows := filled(t)
	db, s := open(dir, 0)
	check(t, db.ingest(func(table *sstable.Writer) error { return table.Set(s.tagged(tagPosition), []byte("{")) }))
	check(t, db.Close())
	if !recovered(t, dir, log, rows) {
		t.Error("the store was kept")
	}
}

func TestAfterAFailedReadNoStoreCanBeSealed(t *testing.T) {
	dir := t.TempDir()
	db, s := open(dir, 0)
	for i := range 5000 {
		s.Put(fmt.Appendf(nil, "%04d", i), fmt.Append(nil, i*i))
	}
	commit(t, s, 1)
	check(t, db.Close())

	db, s = open(dir, 0)
	other := must(db.Store("other", 0))
	table := must(filepath.Glob(filepath.Join(dir, "stores", "*.sst")))[0]
	file := must(os.OpenFile(table, os.O_WRONLY, 0))
	must(file.WriteAt([]byte("damage"), must(file.Stat()).Size()/3))
	check(t, file.Close())

	scanErr := s.Scan(nil, func(_, _ []byte) error { return nil })
	_, sealErr := other.Seal(math.MaxInt)
	<-db.Failed()
	for _, err := range []error{scanErr, sealErr, db.Close()} {
		if !errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), table) {
			t.Errorf("got error %v, want ErrCorrupt with the file's name", err)
		}
	}
}

func TestAPebbleThatHaltsHoldsNobodyUp(t *testing.T) {
	dir, log, rows := filled(t)
	db, _ := open(dir, 0)
	defer db.pebble.Close()
	stuck := make(chan struct{})
	defer close(stuck)
	err := db.ingest(func(*sstable.Writer) error {
		db.halt(errors.New("a broken invariant"))
		<-stuck
		return errFuseBlown
	})
	if closeErr := db.Close(); !errors.Is(err, ErrCorrupt) || !errors.Is(closeErr, err) {
		t.Errorf("got errors %v and %v, want ErrCorrupt", err, closeErr)
	}
	if !recovered(t, dir, log, rows) {
		t.Error("the store was kept")
	}
}
