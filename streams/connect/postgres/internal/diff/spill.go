package diff

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
)

// A spill is buckets of entries, which it gives back in any order. A full buffer goes to a
// temporary file as a block that names its bucket's last, so memory does not grow with the entries.
type spill struct {
	blockSize int
	buckets   []bucket
	file      *os.File
	size      int64
}

type bucket struct {
	buffer []byte
	last   block
}

// A block is a part of the file. It ends with the place of the one before it.
type block struct{ at, size int64 }

const trailerSize = 16

// add appends whole entries to a bucket.
func (s *spill) add(i int, entry []byte) error {
	for len(s.buckets) <= i {
		s.buckets = append(s.buckets, bucket{})
	}
	b := &s.buckets[i]
	b.buffer = append(b.buffer, entry...)
	if len(b.buffer) < s.blockSize {
		return nil
	}
	return diskError(s.flush(b))
}

func (s *spill) flush(b *bucket) (err error) {
	if s.file == nil {
		s.file, err = os.CreateTemp("", "weir-reload-")
		if err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // so that a crash leaves nothing; where that is refused, close removes it
	}
	data := binary.LittleEndian.AppendUint64(b.buffer, uint64(b.last.at))
	data = binary.LittleEndian.AppendUint64(data, uint64(b.last.size))
	_, err = s.file.Write(data)
	b.buffer, b.last = data[:0], block{s.size, int64(len(data))}
	s.size += b.last.size
	return err
}

// read gives a bucket's entries to visit, some at a time.
func (s *spill) read(i int, visit func(entries []byte) error) error {
	if i >= len(s.buckets) {
		return nil
	}
	b := s.buckets[i]
	s.buckets[i] = bucket{}
	err := visit(b.buffer)
	for next, data := b.last, b.buffer; err == nil && next.size > 0; {
		data = append(data[:0], make([]byte, next.size)...)
		_, err = s.file.ReadAt(data, next.at)
		if err != nil {
			return diskError(err)
		}
		entries, trailer := data[:len(data)-trailerSize], data[len(data)-trailerSize:]
		next = block{int64(binary.LittleEndian.Uint64(trailer)), int64(binary.LittleEndian.Uint64(trailer[8:]))}
		err = visit(entries)
	}
	return err
}

func (s *spill) close() {
	if s.file != nil {
		_ = errors.Join(s.file.Close(), os.Remove(s.file.Name())) // nothing in it is needed
	}
}

func diskError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot use a temporary file to compare it with its topic: %w; set TMPDIR to a directory with room for its keys", err)
}
