package framing

import (
	"context"
	"encoding/binary"
	"fmt"
	"reflect"
	"sync/atomic"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/internal/registry"
	"github.com/weirstreams/weir/serde/schemaregistry"
)

const (
	magic      = 0
	headerSize = 5 // the magic byte and the schema id
)

// A reading is how records with one schema id are read, or why they cannot be.
type reading[T any] struct {
	decode Decoder[T]
	err    error
}

// shared is what all bindings of a serde have in common.
type shared[T any] struct {
	err      error // why the serde cannot work; if set, nothing else is
	registry *registry.Registry
	format   Format[T]
	readings registry.Cache[uint32, reading[T]]
}

// A Serde writes with one schema, and reads what any was written with.
type Serde[T any] struct {
	*shared[T]
	to      serde.Binding
	subject string
	header  atomic.Pointer[[]byte] // with the format's path; nil until the first Append
}

var (
	_ serde.Binder[string]    = (*Serde[string])(nil)
	_ serde.Canonical[string] = (*Serde[string])(nil)
	_ serde.Checker           = (*Serde[string])(nil)
)

// Broken returns a serde whose every use fails.
func Broken[T any](err error) *Serde[T] {
	return &Serde[T]{shared: &shared[T]{err: registry.Misconfigured(err)}}
}

// New returns the serde for a format. It does no I/O.
func New[T any](client *schemaregistry.Client, format Format[T]) *Serde[T] {
	r := (*registry.Registry)(client)
	if err := r.Err(); err != nil {
		return Broken[T](err)
	}
	if format.KeyErr != nil {
		format.KeyErr = registry.Misconfigured(format.KeyErr)
	}
	if format.Subjects == nil {
		format.Subjects = schemaregistry.TopicName
	}
	return &Serde[T]{shared: &shared[T]{registry: r, format: format}}
}

// Bind implements [serde.Binder].
func (s *Serde[T]) Bind(to serde.Binding) serde.Serde[T] {
	bound := &Serde[T]{shared: s.shared, to: to}
	if s.err == nil && to.Topic != "" {
		bound.subject = s.format.Subjects(to, s.format.Record)
	}
	return bound
}

// Check implements [serde.Checker]. It does not ask whether the schema is
// registered, which matters only to a serde that writes.
func (s *Serde[T]) Check(ctx context.Context) error {
	if err := s.unusable(); err != nil {
		return err
	}
	return s.registry.Ping(ctx, s.subject)
}

func (s *Serde[T]) unusable() error {
	switch {
	case s.err != nil:
		return s.err
	case s.to.Topic != "" && s.subject == "":
		return registry.Misconfigured(fmt.Errorf("the subject strategy names no subject for %v on topic %q; "+
			"one that goes by record names needs an Avro record, or a JSON Schema with a title", reflect.TypeFor[T](), s.to.Topic))
	case s.to.Key:
		return s.format.KeyErr
	}
	return nil
}

// Append implements [serde.Serde].
func (s *Serde[T]) Append(dst []byte, v T) ([]byte, error) {
	header := s.header.Load()
	if header == nil {
		var err error
		if header, err = s.fetchHeader(); err != nil {
			return dst, err
		}
	}
	out, err := s.format.Append(append(dst, *header...), v)
	if err != nil {
		return dst, err
	}
	return out, nil
}

func (s *Serde[T]) fetchHeader() (*[]byte, error) {
	if err := s.unusable(); err != nil {
		return nil, err
	}
	if s.subject == "" {
		return nil, registry.Misconfigured(fmt.Errorf("the %s serde for %v has no topic, so no subject to write under; pass it to topology.NewTopic, "+
			`or bind it with s.(serde.Binder[T]).Bind(serde.Binding{Topic: "name"})`, s.format.name(), reflect.TypeFor[T]()))
	}
	id, err := s.format.id(s.registry, s.subject)
	if err != nil {
		return nil, err
	}
	// What this serde writes, it can then read with the registry away.
	s.readings.Put(id, reading[T]{decode: s.format.Own})

	header := append(binary.BigEndian.AppendUint32([]byte{magic}, id), s.format.Path...)
	s.header.Store(&header)
	return &header, nil
}

// Decode implements [serde.Serde].
func (s *Serde[T]) Decode(src []byte) (T, error) {
	var zero T
	if s.err != nil {
		return zero, s.err
	}
	if len(src) < headerSize || src[0] != magic {
		return zero, headerError(src)
	}
	id := binary.BigEndian.Uint32(src[1:])
	r, ok := s.readings.Get(id)
	if !ok {
		r = s.fetchReading(id)
	}
	if r.err != nil {
		return zero, r.err
	}
	v, err := r.decode(src[headerSize:])
	if err != nil {
		return zero, fmt.Errorf("decode %s with schema id %d into %v: %w; check that the producer wrote it with that schema of this registry",
			s.format.name(), id, reflect.TypeFor[T](), err)
	}
	return v, nil
}

func headerError(src []byte) error {
	const fix = "use the serde that matches the topic's producer, such as serde.String or serde.JSON"
	if len(src) > 0 && src[0] != magic {
		return fmt.Errorf("the record is not in Schema Registry framing: it starts with 0x%02x, not the magic byte 0; %s", src[0], fix)
	}
	return fmt.Errorf("the record is truncated or not in Schema Registry framing: it has %d of the header's %d bytes; %s", len(src), headerSize, fix)
}

// fetchReading remembers a schema that cannot be read too, since an id never changes
// its meaning.
func (s *shared[T]) fetchReading(id uint32) reading[T] {
	r, err := s.readings.Load(id, func() (r reading[T], _ error) {
		writer, err := s.registry.Writer(id)
		if err != nil {
			return r, err
		}
		if writer.Type == s.format.Type {
			r.decode, r.err = s.format.For(writer)
		} else {
			r.err = fmt.Errorf("schema id %d is %v, not %s; use the serde that matches the topic's producer", id, writer.Type, s.format.name())
		}
		return r, nil
	})
	if err != nil {
		return reading[T]{err: err}
	}
	return r
}

// AppendCanonical implements [serde.Canonical].
func (s *Serde[T]) AppendCanonical(dst []byte, key T) ([]byte, error) {
	switch {
	case s.err != nil:
		return dst, s.err
	case s.format.KeyErr != nil:
		return dst, s.format.KeyErr
	}
	return s.format.Append(dst, key)
}

// DecodeCanonical implements [serde.Canonical].
func (s *Serde[T]) DecodeCanonical(src []byte) (T, error) {
	var zero T
	if s.err != nil {
		return zero, s.err
	}
	key, err := s.format.DecodeBody(src)
	if err != nil {
		return zero, fmt.Errorf("decode a stored key into %v: %w; if the key's schema has changed, change it back or reset the app",
			reflect.TypeFor[T](), err)
	}
	return key, nil
}

// WeirEncoding tells an app what its stored keys look like, so that it can refuse
// a release that would no longer find them. The words go into the manifest and
// must never change.
func (s *Serde[T]) WeirEncoding() (family, layout string) { return s.format.Family, s.format.Layout }
