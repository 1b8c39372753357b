package state

import (
	"errors"

	"github.com/cockroachdb/pebble/v2/vfs"
)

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
