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
