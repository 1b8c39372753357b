package framing

import (
	"fmt"
	"sync/atomic"

	"github.com/weirstreams/weir/serde/internal/registry"
)

// A reader decodes the records of one subject, since the subject decides what an id means.
type reader[T any] struct {
	subject  string
	readings registry.Cache[uint32, reading[T]]

	// foreign says that some reading has had a qualifier.
	foreign atomic.Bool
}

// A reading is how records with one schema id are read, or why they cannot be.
type reading[T any] struct {
	decode    Decoder[T]
	qualifier string // as in a registry.Writer
	err       error
}

func (s *shared[T]) readerFor(subject string) *reader[T] {
	r, ok := s.readers.Get(subject)
	if !ok {
		r, _ = s.readers.Load(subject, func() (*reader[T], error) { return &reader[T]{subject: subject}, nil })
	}
	return r
}

func (r *reader[T]) readingOf(w *registry.Writer, decode Decoder[T], err error) reading[T] {
	if w.Qualifier != "" {
		r.foreign.Store(true)
	}
	return reading[T]{decode, w.Qualifier, err}
}

// fetchReading remembers a schema that cannot be read too, since an id never changes
// its meaning.
func (s *shared[T]) fetchReading(from *reader[T], id uint32) reading[T] {
	r, err := from.readings.Load(id, func() (reading[T], error) {
		writer, err := s.registry.Writer(from.subject, id)
		if err != nil {
			return reading[T]{}, err
		}
		if writer.Type != s.format.Type {
			return reading[T]{err: fmt.Errorf("schema id %d is %v, not %s; use the serde that matches the topic's producer", id, writer.Type, s.format.name())}, nil
		}
		decode, err := s.format.For(writer)
		return from.readingOf(writer, decode, err), nil
	})
	if err != nil {
		return reading[T]{err: err}
	}
	return r
}
