package upload

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/weirstreams/weir/apps/weir/internal/jsonline"
)

// A spool is a copy of the input on disk. Standard input can be read only once, and a
// file might change between the check and the writing.
type spool struct {
	file    *os.File
	lines   int64
	options *Options
}

func newSpool(o *Options) (*spool, error) {
	file, err := os.CreateTemp("", "weir-produce-")
	if err != nil {
		return nil, fmt.Errorf("cannot keep a copy of the input: %w; set TMPDIR to a directory with room for it", err)
	}
	_ = os.Remove(file.Name()) // where an open file can be removed, not even a kill leaves it behind
	return &spool{file: file, options: o}, nil
}

func (s *spool) close() {
	_ = s.file.Close()
	_ = os.Remove(s.file.Name())
}

// fill copies the input, and visits its lines as they come.
func (s *spool) fill(ctx context.Context, input io.Reader, visit func(entry) error) error {
	// A read of a terminal or a pipe cannot be interrupted, so it is left behind.
	from, to := io.Pipe()
	defer from.Close()
	defer context.AfterFunc(ctx, func() { to.CloseWithError(ctx.Err()) })()
	go func() {
		_, err := io.Copy(io.MultiWriter(s.file, to), input)
		to.CloseWithError(err)
	}()
	return s.visitAll(ctx, from, "reading", -1, func(e entry) error {
		s.lines++
		return visit(e)
	})
}

// each visits the lines again.
func (s *spool) each(ctx context.Context, stage string, visit func(entry) error) error {
	if _, err := s.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return s.visitAll(ctx, s.file, stage, s.lines, visit)
}

func (s *spool) visitAll(ctx context.Context, file io.Reader, stage string, lines int64, visit func(entry) error) error {
	progress := s.options.Progress(stage, lines)
	defer func() { _ = progress.Finish() }() // a bar that cannot be drawn is no reason to stop
	return jsonline.Each(file, func(number int, line *jsonline.Value) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		e, err := s.options.split(line)
		if err != nil {
			return err
		}
		e.line = number
		_ = progress.Add(1)
		return visit(e)
	})
}
