package state

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/gofrs/flock"
)

// directoryFormat is the version of the directory's layout and of the keys in
// Pebble.
const directoryFormat = 1

// A directory is a locked state directory.
type directory struct {
	path          string
	fs            vfs.FS
	lock          *flock.Flock // nil in memory
	identity      string
	discardReason error // why the stores that it had when it was opened must go
}

// label is the content of instance.json.
type label struct {
	Format   int    `json:"format"`
	Identity string `json:"identity"`
}

var identityForm = regexp.MustCompile(`^[a-z2-7]{26,}$`)

func openDirectory(files vfs.FS, path string) (*directory, error) {
	d := &directory{path: path, fs: files, identity: strings.ToLower(rand.Text())}
	if path == "" {
		return d, d.clearStaging()
	}

	// Pebble's own lock misses a second open through a symlink in one process.
	d.lock = flock.New(filepath.Join(path, "lock"))
	locked, err := false, os.MkdirAll(path, 0o700)
	if err == nil {
		locked, err = d.lock.TryLock()
	}
	if err != nil {
		return nil, d.unusable(err)
	}
	if !locked {
		return nil, fmt.Errorf("state directory %s is locked by a running instance; stop that one, or give each instance its own state directory", path)
	}
	if d.exists(d.corruptMark()) {
		d.discardReason = fmt.Errorf("%w, as was found when they were last in use", ErrCorrupt)
	}
	if err = d.readLabel(); err == nil {
		err = d.unusable(d.clearStaging())
	}
	if err != nil {
		return nil, errors.Join(err, d.close())
	}
	return d, nil
}

// Remove deletes a state directory. It reports false, and does nothing, if there is none or it is open.
func Remove(dir string) (removed bool, err error) {
	d := &directory{path: dir, fs: vfs.Default, lock: flock.New(filepath.Join(dir, "lock"))}
	if !d.exists(filepath.Join(dir, "instance.json")) {
		return false, nil
	}
	if locked, err := d.lock.TryLock(); !locked {
		return false, err
	}
	// The label goes first, so that what a crash leaves of the stores is never opened.
	if err = os.Remove(filepath.Join(dir, "instance.json")); err == nil {
		err = os.RemoveAll(dir)
	}
	return true, errors.Join(err, d.close())
}

// unusable explains an error of the file system, if there is one.
func (d *directory) unusable(err error) error {
	var fix string
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), errors.Is(err, syscall.EFBIG):
		fix = "free space on its disk or allow it more"
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		fix = "raise the limit on open files"
	default:
		fix = "choose one that this user may write to, on a sound disk"
	}
	return fmt.Errorf("cannot use state directory %s: %w; nothing is lost, so %s, and start again", d.path, err, fix)
}

// readLabel replaces a label that is missing or damaged. The stores then go too,
// as nothing says what format they have.
func (d *directory) readLabel() error {
	path := filepath.Join(d.path, "instance.json")
	text, err := os.ReadFile(path)
	if outlastsRebuild(err) {
		return d.unusable(err)
	}
	var l label
	switch err := json.Unmarshal(text, &l); {
	case l.Format > directoryFormat:
		return fmt.Errorf("cannot use state directory %s: it has format %d, and this release knows formats up to %d; run a newer release",
			d.path, l.Format, directoryFormat)
	case err == nil && l.Format > 0 && identityForm.MatchString(l.Identity):
		d.identity = l.Identity
		return nil
	case d.exists(d.stores()):
		d.discardReason = fmt.Errorf("%w: instance.json is missing or damaged", ErrCorrupt)
		d.markCorrupt()
	}
	return d.unusable(d.writeLabel(path))
}

func (d *directory) writeLabel(path string) error {
	file, err := os.Create(path + ".new")
	if err != nil {
		return err
	}
	err = json.NewEncoder(file).Encode(label{Format: directoryFormat, Identity: d.identity})
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func (d *directory) stores() string      { return d.fs.PathJoin(d.path, "stores") }
func (d *directory) staging() string     { return d.fs.PathJoin(d.path, "staging") }
func (d *directory) corruptMark() string { return d.fs.PathJoin(d.path, "corrupt") }

// clearStaging removes what a crash left, which may be links to live tables.
func (d *directory) clearStaging() error {
	if err := d.fs.RemoveAll(d.staging()); err != nil {
		return err
	}
	return d.fs.MkdirAll(d.staging(), 0o700)
}

// markCorrupt has the next Open remove the stores. Should the mark fail, that run
// finds the damage for itself.
func (d *directory) markCorrupt() { _ = d.fs.MkdirAll(d.corruptMark(), 0o700) }

func (d *directory) exists(path string) bool {
	_, err := d.fs.Stat(path)
	return err == nil
}

func (d *directory) removeStores() error {
	if err := d.fs.RemoveAll(d.stores()); err != nil {
		return d.unusable(err)
	}
	return d.unusable(d.fs.RemoveAll(d.corruptMark()))
}

func (d *directory) close() error {
	if d.lock == nil {
		return nil
	}
	return d.lock.Unlock()
}

// A TempFile lies in the state directory until it is closed, or the directory is next opened.
type TempFile struct {
	dir  *directory
	path string
	file vfs.File
}

// WriteAt implements io.WriterAt.
func (f *TempFile) WriteAt(p []byte, at int64) (int, error) {
	n, err := f.file.WriteAt(p, at)
	return n, f.dir.unusable(err)
}

// ReadAt implements io.ReaderAt.
func (f *TempFile) ReadAt(p []byte, at int64) (int, error) {
	n, err := f.file.ReadAt(p, at)
	return n, f.dir.unusable(err)
}

// Close removes the file.
func (f *TempFile) Close() error {
	return f.dir.unusable(errors.Join(f.file.Close(), f.dir.fs.Remove(f.path)))
}
