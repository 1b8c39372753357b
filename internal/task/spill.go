package task

import (
	"bytes"
	"errors"
	"io"
	"slices"
)

// spillFileSize bounds the disk that envelopes take after they have been read back.
const spillFileSize = 16 << 20

// A SpillFile is a temporary file, which is gone once it is closed.
type SpillFile interface {
	io.WriterAt
	io.ReaderAt
	io.Closer
}

// A spill holds the envelopes that wait for a slower channel: in memory up to a limit,
// and the others in files.
type spill struct {
	create func() (SpillFile, error) // nil if memory must do
	room   int
	files  []*spillFile // the last is being written
}

type spillFile struct {
	SpillFile
	size int64
	live int
}

type heldEnvelope struct {
	offset int64
	rows   []byte // or else
	file   *spillFile
	at     int64
	size   int
}

// hold copies the rows, since they would keep their whole fetch in memory.
func (s *spill) hold(rows []byte, neededNow bool) (heldEnvelope, error) {
	if neededNow || len(rows) <= s.room || s.create == nil {
		s.room -= len(rows)
		return heldEnvelope{rows: bytes.Clone(rows)}, nil
	}
	if len(s.files) == 0 || s.files[len(s.files)-1].size >= spillFileSize {
		file, err := s.create()
		if err != nil {
			return heldEnvelope{}, err
		}
		s.files = append(s.files, &spillFile{SpillFile: file})
	}
	f := s.files[len(s.files)-1]
	held := heldEnvelope{file: f, at: f.size, size: len(rows)}
	f.size, f.live = f.size+int64(len(rows)), f.live+1
	_, err := f.WriteAt(rows, held.at)
	return held, err
}

func (s *spill) release(held heldEnvelope) ([]byte, error) {
	f := held.file
	if f == nil {
		s.room += len(held.rows)
		return held.rows, nil
	}
	rows := make([]byte, held.size)
	_, err := f.ReadAt(rows, held.at)
	f.live--
	if f.live == 0 {
		s.files = slices.DeleteFunc(s.files, func(other *spillFile) bool { return other == f })
		err = errors.Join(err, f.Close())
	}
	return rows, err
}

// Close frees the files of a task that is done with.
func (t *Task) Close() {
	for _, f := range t.spill.files {
		_ = f.Close() // the next start clears what is left
	}
	t.spill.files = nil
}
