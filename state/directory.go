package state

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/gofrs/flock"
)

// directoryFormat is the version of the directory's layout and of the keys in
// Pebble.
const directoryFormat = 1

// A directory is a locked state directory.
type directory struct {
	path     string
	fs       vfs.FS
	lock     *flock.Flock // nil in memory
	identity string
}

// label is the content of instance.json.
type label struct {
	Format   int    `json:"format"`
	Identity string `json:"identity"`
}

func openDirectory(path string) (*directory, error) {
	d := &directory{path: path, fs: vfs.Default, identity: strings.ToLower(rand.Text())}
	if path == "" {
		d.fs = vfs.NewMem()
		return d, d.clearStaging()
	}

	// Pebble's own lock misses a second open through a symlink in one process.
	d.lock = flock.New(filepath.Join(path, "lock"))
	locked, err := false, os.MkdirAll(path, 0o700)
	if err == nil {
		locked, err = d.lock.TryLock()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use state directory %s: %w; choose one that this user may write to", path, err)
	}
	if !locked {
		return nil, fmt.Errorf("state directory %s is locked by a running instance; stop that one, or give each instance its own state directory", path)
	}
	if err = d.readLabel(); err == nil {
		err = d.clearStaging()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot use state directory %s: %w", path, err), d.close())
	}
	return d, nil
}

func (d *directory) readLabel() error {
	path := filepath.Join(d.path, "instance.json")
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return d.writeLabel(path)
	} else if err != nil {
		return err
	}
	var l label
	if err := json.Unmarshal(text, &l); l.Format > directoryFormat {
		return fmt.Errorf("it has format %d, and this release knows formats up to %d; run a newer release", l.Format, directoryFormat)
	} else if err != nil || l.Identity == "" {
		return errors.New("its instance.json is damaged; deleting the directory is safe, as the stores are rebuilt from Kafka")
	}
	d.identity = l.Identity
	return nil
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

func (d *directory) markCorrupt() error { return d.fs.MkdirAll(d.corruptMark(), 0o700) }

func (d *directory) markedCorrupt() bool {
	_, err := d.fs.Stat(d.corruptMark())
	return err == nil
}

func (d *directory) removeStores() error {
	if err := d.fs.RemoveAll(d.stores()); err != nil {
		return err
	}
	return d.fs.RemoveAll(d.corruptMark())
}

func (d *directory) close() error {
	if d.lock == nil {
		return nil
	}
	return d.lock.Unlock()
}
