package serde

import (
	"context"
	"errors"
)

// A Serde turns values into bytes and back. It is used from many goroutines at
// once. Null keys and values never reach it.
type Serde[T any] interface {
	// Append adds the encoding of v to dst and returns the longer slice.
	Append(dst []byte, v T) ([]byte, error)

	// Decode reads one whole value. The result shares no memory with src, and
	// no content of src may cause a panic or an allocation out of proportion
	// to its length.
	Decode(src []byte) (T, error)
}

// A Binding says where a serde's bytes go.
type Binding struct {
	Topic string
	Key   bool // the records' keys, not their values

	// Internal says that the topic is a changelog or a repartition topic, whose
	// records only the app reads.
	Internal bool
}

// A Binder is a serde whose encoding depends on the topic, as a schema's
// registry subject does.
type Binder[T any] interface {
	// Bind returns the serde for one side of one topic. It does no I/O. Every
	// Internal binding of a serde decodes what any other Internal one wrote.
	Bind(b Binding) Serde[T]
}

// A Keeper is a bound serde whose topic's values can be stored and repartitioned
// without being encoded again. Those of any other [Binder] are, since the same bytes
// may mean something else outside their topic.
type Keeper interface {
	// Keep returns a value that Decode has just read, in a form that the serde's
	// Internal bindings read alike. That may be src itself.
	Keep(src []byte) []byte
}

// A Canonical serde has more than one encoding for a key, such as the same Avro
// string under two schema ids, and so names the one that identifies the key in
// stores and in internal topics. It needs neither a binding nor the network.
type Canonical[T any] interface {
	// AppendCanonical adds bytes to dst that are equal exactly when the keys
	// are. Where Append writes a header and then these bytes, joins can tell
	// from the header whether two topics place their keys alike.
	AppendCanonical(dst []byte, key T) ([]byte, error)

	// DecodeCanonical is the inverse of AppendCanonical.
	DecodeCanonical(src []byte) (T, error)
}

// A Checker is a serde that can find out, before any record is read, that it
// will not work. An app checks its bound serdes when it starts.
type Checker interface {
	// Check returns an error that names the fix. It changes nothing.
	Check(ctx context.Context) error
}

// ErrUnavailable is wrapped by the error of a serde whose Schema Registry, or other
// server, is unavailable. It says nothing about the record, so an app waits
// and tries the same record again.
var ErrUnavailable = errors.New("service unavailable")

// ErrMisconfigured is wrapped by the error of a serde that would fail good records
// too, as when a registry refuses its credentials or its schema. An app stops on
// it, whatever its failure policy. A step's function may wrap it to the same end.
var ErrMisconfigured = errors.New("misconfigured")
