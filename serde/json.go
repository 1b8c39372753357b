package serde

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
)

// JSON returns the serde that writes a T by the rules of [encoding/json].
//
// A record must hold exactly one JSON value. A number that is decoded into an
// interface becomes a [json.Number], because a float64 would round ids above
// 2^53.
func JSON[T any]() Serde[T] { return jsonSerde[T]{} }

type jsonSerde[T any] struct{}

func (jsonSerde[T]) Append(dst []byte, v T) ([]byte, error) {
	buf := bytes.NewBuffer(dst)
	enc := json.NewEncoder(buf)
	// Other clients write <, > and & as they are, and a key's bytes decide its
	// partition.
	enc.SetEscapeHTML(false)
	// A pointer, so that a MarshalJSON on *T is used just as its UnmarshalJSON is.
	if err := enc.Encode(&v); err != nil {
		return dst, fmt.Errorf("encode %v as JSON: %w", reflect.TypeFor[T](), err)
	}
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n")), nil
}

func (jsonSerde[T]) Decode(src []byte) (T, error) {
	var v, zero T
	dec := json.NewDecoder(bytes.NewReader(src))
	dec.UseNumber()
	err := dec.Decode(&v)
	switch {
	case errors.Is(err, io.EOF):
		err = errors.New("the record is empty")
	case err != nil && src[0] == 0:
		err = errors.New("the record starts with a zero byte, as Schema Registry framing does; use avro.Of, protobuf.Of or jsonschema.Of")
	case err == nil:
		if rest := bytes.TrimLeft(src[dec.InputOffset():], " \t\r\n"); len(rest) > 0 {
			err = fmt.Errorf("%d bytes follow the value; a record must hold exactly one", len(rest))
		}
	}
	if err != nil {
		return zero, fmt.Errorf("decode JSON into %v: %w", reflect.TypeFor[T](), err)
	}
	return v, nil
}
