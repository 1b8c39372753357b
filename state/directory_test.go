package state

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func wantOpenError(t *testing.T, dir, words string) {
	t.Helper()
	if _, err := Open(Options{Dir: dir}); err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("Open: %v, want an error with %q", err, words)
	}
}

func TestALockedDirectoryIsRefusedEvenThroughASymlink(t *testing.T) {
	dir, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	check(t, os.Symlink(dir, link))
	db, _ := open(dir, 0)
	wantOpenError(t, link, "give each instance its own state directory")
	identity := db.Identity()
	check(t, db.Close())

	db, _ = open(link, 0)
	if db.Identity() != identity {
		t.Errorf("the identity changed from %s to %s", identity, db.Identity())
	}
	check(t, db.Close())
}

func TestANewerFormatIsRefusedByName(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "instance.json"), []byte(`{"format":2}`), 0o600))
	wantOpenError(t, dir, "it has format 2")
}

func TestACorruptTableIsNeverReadAsEmptyAndIsRebuilt(t *testing.T) {
	dir := t.TempDir()
	db, s := open(dir, 0)
	must(s.Resume(testLog))
	s.Put([]byte("k"), []byte("v"))
	commit(t, s, 1)
	check(t, db.Close())

	table := must(filepath.Glob(filepath.Join(dir, "stores", "*.sst")))[0]
	content := must(os.ReadFile(table))
	content[10] ^= 0xff
	check(t, os.WriteFile(table, content, 0o600))

	db = must(Open(Options{Dir: dir}))
	if _, err := db.Store("s", 0); err == nil || !strings.Contains(err.Error(), "is corrupt") {
		t.Errorf("Store: %v, want a report of corruption", err)
	}
	if err := db.Close(); err == nil {
		t.Error("Close hid the corruption")
	}

	db, s = open(dir, 0)
	if from := must(s.Resume(testLog)); from != 0 {
		t.Errorf("resumed at %d, want a rebuild from 0", from)
	}
	check(t, db.Close())
}
