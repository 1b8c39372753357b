package serde

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
)

// A Codec is a serde without types. It has the methods of goka's, so each can be
// given where the other is asked for.
type Codec interface {
	Encode(value any) ([]byte, error)
	Decode(data []byte) (any, error)
}

// FromCodec returns the serde that works through a codec. T is the type that the
// codec's Decode gives, which is often a pointer. The codec is used from many
// goroutines at once.
func FromCodec[T any](c Codec) Serde[T] { return codecSerde[T]{c} }

type codecSerde[T any] struct{ codec Codec }

var errNoCodec = fmt.Errorf("%w: serde.FromCodec got a nil codec; give it one", ErrMisconfigured)

func (s codecSerde[T]) Append(dst []byte, v T) ([]byte, error) {
	if s.codec == nil {
		return dst, errNoCodec
	}
	encoded, err := s.codec.Encode(v)
	if err != nil {
		return dst, fmt.Errorf("encode %v with %T: %w", reflect.TypeFor[T](), s.codec, err)
	}
	return append(dst, encoded...), nil
}

func (s codecSerde[T]) Decode(src []byte) (none T, _ error) {
	if s.codec == nil {
		return none, errNoCodec
	}
	decoded, err := s.codec.Decode(bytes.Clone(src)) // a codec may keep its input
	if err != nil {
		return none, fmt.Errorf("decode with %T: %w", s.codec, err)
	}
	v, ok := decoded.(T)
	switch {
	case decoded == nil:
		return none, fmt.Errorf("decode with %T: it gave nil for a record that is no tombstone", s.codec)
	case !ok:
		return none, fmt.Errorf("%w: %T gives a %T, and not a %v; use serde.FromCodec[%[3]T]", ErrMisconfigured, s.codec, decoded, reflect.TypeFor[T]())
	}
	return v, nil
}

// ToCodec returns the codec that works through a serde, for the values of a topic.
// The topic matters only to a [Binder]. The codec takes a T or a *T, and gives a T.
func ToCodec[T any](s Serde[T], topic string) Codec {
	if binder, ok := s.(Binder[T]); ok {
		s = binder.Bind(Binding{Topic: topic})
	}
	return serdeCodec[T]{s}
}

type serdeCodec[T any] struct{ serde Serde[T] }

func (c serdeCodec[T]) Encode(value any) ([]byte, error) {
	v, ok := value.(T)
	if p, isPointer := value.(*T); !ok && isPointer {
		if p == nil {
			return nil, errors.New("a nil pointer has no encoding; delete the key instead")
		}
		v, ok = *p, true
	}
	if !ok {
		return nil, fmt.Errorf("the codec is for %v, and was given a %T", reflect.TypeFor[T](), value)
	}
	encoded, err := c.serde.Append([]byte{}, v) // nil would be a tombstone
	if err != nil {
		return nil, err
	}
	return encoded, nil
}

func (c serdeCodec[T]) Decode(data []byte) (any, error) {
	v, err := c.serde.Decode(data)
	if err != nil {
		return nil, err
	}
	return v, nil
}
