package verify

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"os"

	"github.com/weirstreams/weir/apps/weir/internal/scalar"
)

const fileBuffer = 64 << 10

// A disk is a temporary directory of runs. Its first failure, or the end of its context,
// ends every cursor early, so what was computed counts only if err is nil afterwards.
type disk struct {
	ctx     context.Context
	dir     string
	failure error
	buffer  sortBuffer

	used, peak int64
}

// A run is a file of entries, each a key and a value, in the order of their keys.
type run struct {
	path          string
	entries, size int64
}

// An adder copies an entry.
type adder func(key scalar.Key, value []byte)

func openDisk(ctx context.Context, parent string, sortBytes int) (*disk, error) {
	d := &disk{ctx: ctx, buffer: sortBuffer{limit: sortBytes}}
	var err error
	d.dir, err = os.MkdirTemp(parent, "weir-verify-")
	d.check(err)
	return d, d.failure
}

func (d *disk) close() error { return os.RemoveAll(d.dir) }

func (d *disk) check(err error) (ok bool) {
	if err != nil && d.failure == nil {
		d.failure = fmt.Errorf("cannot use the temporary files: %w; give --temp-dir a directory with room for about three times the topics, uncompressed", err)
	}
	return err == nil
}

func (d *disk) err() error {
	if d.failure != nil {
		return d.failure
	}
	return d.ctx.Err()
}

// write makes a run of entries that are already in order.
func (d *disk) write(fill func(adder)) (r run) {
	file, err := os.CreateTemp(d.dir, "")
	if !d.check(err) {
		return r
	}
	out := bufio.NewWriterSize(file, fileBuffer)
	var head []byte
	fill(func(key scalar.Key, value []byte) {
		head = binary.AppendUvarint(appendChunk(head[:0], key), uint64(len(value)))
		_, _ = out.Write(head) // the next write repeats its error
		_, err := out.Write(value)
		d.check(err)
		r.entries, r.size = r.entries+1, r.size+int64(len(head)+len(value))
	})
	d.check(out.Flush())
	d.check(file.Close())
	r.path, d.used = file.Name(), d.used+r.size
	d.peak = max(d.peak, d.used)
	return r
}

func (d *disk) remove(runs ...run) {
	for _, r := range runs {
		d.check(os.Remove(r.path))
		d.used -= r.size
	}
}

// A cursor is at an entry of a run while ok holds. The entry's memory is never reused.
type cursor struct {
	ok    bool
	key   scalar.Key
	value []byte

	disk *disk
	file *os.File
	in   *bufio.Reader
	left int64
}

func (d *disk) open(r run) *cursor {
	file, err := os.Open(r.path)
	d.check(err)
	c := &cursor{disk: d, file: file, in: bufio.NewReaderSize(file, fileBuffer), left: r.entries}
	c.next()
	return c
}

func (c *cursor) close() { _ = c.file.Close() } // it was only read

func (c *cursor) next() {
	c.ok = c.left > 0 && c.disk.err() == nil
	if c.ok {
		c.key, c.value, c.left = scalar.Key(c.chunk()), c.chunk(), c.left-1
		c.ok = c.disk.failure == nil
	}
}

func (c *cursor) chunk() []byte {
	size, err := binary.ReadUvarint(c.in)
	if !c.disk.check(err) {
		return nil
	}
	content := make([]byte, size)
	_, err = io.ReadFull(c.in, content)
	c.disk.check(err)
	return content
}

func (c *cursor) at(key scalar.Key) bool { return c.ok && c.key == key }

func (d *disk) each(r run, visit func(key scalar.Key, value []byte)) {
	c := d.open(r)
	defer c.close()
	for ; c.ok; c.next() {
		visit(c.key, c.value)
	}
}

// A chunk is some bytes after their count.
func appendChunk[T ~string | ~[]byte](dst []byte, content T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(content))), content...)
}

func cutChunk(src []byte) (content, rest []byte) {
	size, n := binary.Uvarint(src)
	return src[n:][:size:size], src[n:][size:]
}
