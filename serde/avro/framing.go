package avro

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"

	tavro "github.com/twmb/avro"

	"github.com/weirstreams/weir/serde"
)

const (
	magic      = 0
	headerSize = 5 // the magic byte and the schema id
)

// A codec maps values of T to Avro's binary encoding under one reader's schema.
type codec[T any] interface {
	append(dst []byte, v T) ([]byte, error)

	// decoder returns the decoder for what writer wrote. The resolved schema
	// is nil if those bytes are laid out as the reader's are.
	decoder(writer *schema, resolved *tavro.Schema) decoder[T]
}

// A decoder reads one whole value that has no header.
type decoder[T any] func(src []byte) (T, error)

// A reading is how records with one schema id are read, or why they cannot be.
type reading[T any] struct {
	decode decoder[T]
	err    error
}

// A format is what all bindings of a serde share.
type format[T any] struct {
	err      error // why the serde cannot work; if set, nothing else is
	registry *Registry
	reader   *schema
	codec    codec[T]
	own      decoder[T] // for bytes in the reader's schema
	keyErr   error      // why the schema cannot be a key's
	readings cache[uint32, reading[T]]
}

// framed is the serde that Of and Generic return.
type framed[T any] struct {
	*format[T]
	subject string // "" until bound
	key     bool
	header  atomic.Pointer[[headerSize]byte] // nil until the first Append
}

var (
	_ serde.Binder[string]    = (*framed[string])(nil)
	_ serde.Canonical[string] = (*framed[string])(nil)
	_ serde.Checker           = (*framed[string])(nil)
)

func broken[T any](err error) *framed[T] { return &framed[T]{format: &format[T]{err: setupError{err}}} }

func newFramed[T any](registry *Registry, reader *schema, c codec[T]) *framed[T] {
	switch {
	case registry == nil || registry.client == nil && registry.err == nil:
		return broken[T](errors.New("the Avro serde has no registry; make one with avro.Connect or avro.NewRegistry"))
	case registry.err != nil:
		return broken[T](registry.err)
	}
	f := &format[T]{registry: registry, reader: reader, codec: c}
	f.own = f.decoder(reader, nil)
	if reader.has(kindMap) {
		f.keyErr = setupError{fmt.Errorf("%v cannot be a key: its Avro schema has a map, whose entries have no fixed order, "+
			"so equal keys would get different bytes; use a record or a sorted array", reflect.TypeFor[T]())}
	}
	return &framed[T]{format: f}
}

// Bind implements [serde.Binder].
func (f *framed[T]) Bind(b serde.Binding) serde.Serde[T] {
	bound := &framed[T]{format: f.format, key: b.Key}
	switch {
	case b.Topic == "":
	case b.Key:
		bound.subject = b.Topic + "-key"
	default:
		bound.subject = b.Topic + "-value"
	}
	return bound
}

// Check implements [serde.Checker]. It does not ask whether the schema is
// registered, which matters only to a serde that writes.
func (f *framed[T]) Check(ctx context.Context) error {
	if err := f.unusable(); err != nil {
		return err
	}
	return f.registry.ping(ctx, f.subject)
}

func (f *framed[T]) unusable() error {
	if f.err == nil && f.key {
		return f.keyErr
	}
	return f.err
}

// Append implements [serde.Serde].
func (f *framed[T]) Append(dst []byte, v T) ([]byte, error) {
	header := f.header.Load()
	if header == nil {
		var err error
		if header, err = f.fetchHeader(); err != nil {
			return dst, err
		}
	}
	out, err := f.appendBody(append(dst, header[:]...), v)
	if err != nil {
		return dst, err
	}
	return out, nil
}

func (f *framed[T]) fetchHeader() (*[headerSize]byte, error) {
	if err := f.unusable(); err != nil {
		return nil, err
	}
	if f.subject == "" {
		return nil, setupError{fmt.Errorf("the Avro serde for %v has no topic, so no subject to write under; pass it to topology.NewTopic, "+
			`or bind it with s.(serde.Binder[T]).Bind(serde.Binding{Topic: "name"})`, reflect.TypeFor[T]())}
	}
	id, err := f.registry.id(f.subject, f.reader.parsed.String())
	if err != nil {
		return nil, err
	}
	// What this serde writes, it can then read with the registry away.
	f.readings.put(id, reading[T]{decode: f.own})

	header := &[headerSize]byte{magic}
	binary.BigEndian.PutUint32(header[1:], id)
	f.header.Store(header)
	return header, nil
}

// Decode implements [serde.Serde].
func (f *framed[T]) Decode(src []byte) (T, error) {
	var zero T
	if f.err != nil {
		return zero, f.err
	}
	if len(src) < headerSize || src[0] != magic {
		return zero, headerError(src)
	}
	id := binary.BigEndian.Uint32(src[1:])
	r, ok := f.readings.get(id)
	if !ok {
		r = f.fetchReading(id)
	}
	if r.err != nil {
		return zero, r.err
	}
	v, err := r.decode(src[headerSize:])
	if err != nil {
		return zero, fmt.Errorf("decode Avro with schema id %d into %v: %w; check that the producer wrote it with that schema of this registry",
			id, reflect.TypeFor[T](), err)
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

// fetchReading remembers an incompatible schema too, since an id never changes
// its meaning.
func (f *format[T]) fetchReading(id uint32) reading[T] {
	r, err := f.readings.load(id, func() (reading[T], error) {
		writer, err := f.registry.writer(id)
		if err != nil {
			return reading[T]{}, err
		}
		resolved, err := resolve(writer, f.reader)
		if err != nil {
			return reading[T]{err: fmt.Errorf("schema id %d is incompatible with the schema of %v: %w", id, reflect.TypeFor[T](), err)}, nil
		}
		if resolved == f.reader.parsed {
			return reading[T]{decode: f.own}, nil
		}
		return reading[T]{decode: f.decoder(writer, resolved)}, nil
	})
	if err != nil {
		return reading[T]{err: err}
	}
	return r
}

// AppendCanonical implements [serde.Canonical].
func (f *format[T]) AppendCanonical(dst []byte, key T) ([]byte, error) {
	switch {
	case f.err != nil:
		return dst, f.err
	case f.keyErr != nil:
		return dst, f.keyErr
	}
	return f.appendBody(dst, key)
}

// DecodeCanonical implements [serde.Canonical].
func (f *format[T]) DecodeCanonical(src []byte) (T, error) {
	var zero T
	if f.err != nil {
		return zero, f.err
	}
	key, err := f.own(src)
	if err != nil {
		return zero, fmt.Errorf("decode a stored key into %v: %w; if the key's schema has changed, change it back or reset the app",
			reflect.TypeFor[T](), err)
	}
	return key, nil
}

// appendBody writes what follows the header. That is the Avro encoding, except
// that the framing omits the length of a value whose whole schema is "bytes".
func (f *format[T]) appendBody(dst []byte, v T) ([]byte, error) {
	out, err := f.codec.append(dst, v)
	if err != nil {
		return dst, fmt.Errorf("encode %v as Avro: %s; give it a value that its schema allows", reflect.TypeFor[T](), cause(err))
	}
	if f.reader.root.kind == kindBytes {
		_, n := binary.Varint(out[len(dst):])
		out = slices.Delete(out, len(dst), len(dst)+n)
	}
	return out, nil
}

// decoder returns the inverse of the writer's appendBody.
func (f *format[T]) decoder(writer *schema, resolved *tavro.Schema) decoder[T] {
	decode := f.codec.decoder(writer, resolved)
	if writer.root.kind != kindBytes {
		return decode
	}
	return func(src []byte) (T, error) {
		return decode(append(binary.AppendVarint(nil, int64(len(src))), src...))
	}
}
