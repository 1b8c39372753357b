package framing

import (
	"fmt"
	"sync/atomic"

	"github.com/weirstreams/weir/serde/internal/registry"
)

// A reader decodes the records of one subject, since the subject decides what an id means.
type reader[T any] struct {
	subject  string
	decoders registry.Cache[uint32, schemaDecoder[T]]

	// foreign says that some schema has had a qualifier.
	foreign atomic.Bool
}

// A schemaDecoder is how records with one schema id are read, or why they cannot be.
type schemaDecoder[T any] struct {
	decode    Decoder[T]
	qualifier string // as in a registry.Writer
	err       error
}

func (s *shared[T]) readerFor(subject string) *reader[T] {
	r, _ := s.readers.Load(subject, func() (*reader[T], error) { return &reader[T]{subject: subject}, nil })
	return r
}

func (r *reader[T]) newDecoder(w *registry.Writer, decode Decoder[T], err error) schemaDecoder[T] {
	if w.Qualifier != "" {
		r.foreign.Store(true)
	}
	return schemaDecoder[T]{decode, w.Qualifier, err}
}

// fetchDecoder remembers a schema that cannot be read too, since an id never changes
// its meaning.
func (s *shared[T]) fetchDecoder(from *reader[T], id uint32) schemaDecoder[T] {
	r, err := from.decoders.Load(id, func() (schemaDecoder[T], error) {
		writer, err := s.registry.Writer(from.subject, id)
		if err != nil {
			return schemaDecoder[T]{}, err
		}
		if writer.Type != s.format.Type {
			return schemaDecoder[T]{err: fmt.Errorf("schema id %d is %v, not %s; use the serde that matches the topic's producer", id, writer.Type, s.format.name())}, nil
		}
		decode, err := s.format.For(writer)
		return from.newDecoder(writer, decode, err), nil
	})
	if err != nil {
		return schemaDecoder[T]{err: err}
	}
	return r
}
