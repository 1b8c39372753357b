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

type bufferedEnvelope struct {
	offset int64
	rows   []byte // or else
	file   *spillFile
	at     int64
	size   int
}

// put copies the rows, since they would keep their whole fetch in memory.
func (s *spill) put(rows []byte, neededNow bool) (bufferedEnvelope, error) {
	if neededNow || len(rows) <= s.room || s.create == nil {
		s.room -= len(rows)
		return bufferedEnvelope{rows: bytes.Clone(rows)}, nil
	}
	if len(s.files) == 0 || s.files[len(s.files)-1].size >= spillFileSize {
		file, err := s.create()
		if err != nil {
			return bufferedEnvelope{}, err
		}
		s.files = append(s.files, &spillFile{SpillFile: file})
	}
	f := s.files[len(s.files)-1]
	buffered := bufferedEnvelope{file: f, at: f.size, size: len(rows)}
	f.size, f.live = f.size+int64(len(rows)), f.live+1
	_, err := f.WriteAt(rows, buffered.at)
	return buffered, err
}

func (s *spill) take(buffered bufferedEnvelope) ([]byte, error) {
	f := buffered.file
	if f == nil {
		s.room += len(buffered.rows)
		return buffered.rows, nil
	}
	rows := make([]byte, buffered.size)
	_, err := f.ReadAt(rows, buffered.at)
	f.live--
	if f.live == 0 {
		s.files = slices.DeleteFunc(s.files, func(other *spillFile) bool { return other == f })
		err = errors.Join(err, f.Close())
	}
	return rows, err
}

func (s *spill) close() {
	for _, f := range s.files {
		_ = f.Close() // the next start clears what is left
	}
	s.files = nil
}
