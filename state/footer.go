package state

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// pebbleFormat is the last one whose tables hold rows, which are read faster than
// columns.
const pebbleFormat = pebble.FormatFlushableIngestExcises

// A footerCheck refuses to open a table that does not end in the format that it
// was written in. No checksum covers those bytes, and with one bit flipped Pebble
// would panic, on a goroutine of its own.
type footerCheck struct{ vfs.FS }

func (c footerCheck) Open(name string, opts ...vfs.OpenOption) (vfs.File, error) {
	file, err := c.FS.Open(name, opts...)
	if err != nil || !strings.HasSuffix(name, ".sst") {
		return file, err
	}
	magic, version := pebbleFormat.MaxTableFormat().AsTuple()
	want := append(binary.LittleEndian.AppendUint32(nil, version), magic...)
	got := make([]byte, len(want))
	info, err := file.Stat()
	if err == nil && info.Size() >= int64(len(got)) {
		_, err = file.ReadAt(got, info.Size()-int64(len(got)))
	}
	if err == nil && string(got) != string(want) {
		err = fmt.Errorf("%s ends in %x, and not as a table does", name, got)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
