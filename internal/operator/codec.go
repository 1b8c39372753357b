package operator

import (
	"errors"
	"fmt"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
)

// A Codec is a serde at work in one step. It waits while the Schema Registry is unavailable.
type Codec[T any] struct {
	scope   *plan.Scope
	what    string
	bound   serde.Serde[T]
	append  func([]byte, T) ([]byte, error)
	decode  func([]byte) (T, error)
	keep    func([]byte) []byte // nil if bytes mean the same in every topic
	scratch []byte

	// fault is that of bytes that cannot be decoded. Those that weir itself wrote
	// are blameless: leaving them out would lose what was once accepted.
	fault task.Fault
}

// Bind gives a serde its topic, if it wants one.
func Bind[T any](s serde.Serde[T], to serde.Binding) serde.Serde[T] {
	if binder, ok := s.(serde.Binder[T]); ok {
		return binder.Bind(to)
	}
	return s
}

// AppendCanonical adds a key's canonical bytes, which for most serdes are all that they write.
func AppendCanonical[K any](keys serde.Serde[K], dst []byte, key K) ([]byte, error) {
	if canonical, ok := keys.(serde.Canonical[K]); ok {
		return canonical.AppendCanonical(dst, key)
	}
	return keys.Append(dst, key)
}

// DecodeCanonical reads what AppendCanonical wrote.
func DecodeCanonical[K any](keys serde.Serde[K], id []byte) (K, error) {
	if canonical, ok := keys.(serde.Canonical[K]); ok {
		return canonical.DecodeCanonical(id)
	}
	return keys.Decode(id)
}

func newCodec[T any](scope *plan.Scope, what string, s serde.Serde[T], to serde.Binding) *Codec[T] {
	s = Bind(s, to)
	return &Codec[T]{scope: scope, what: what, bound: s, append: s.Append, decode: s.Decode, scratch: []byte{}}
}

// Values returns the codec for the values of a changelog or a repartition topic.
func Values[T any](scope *plan.Scope, s serde.Serde[T], topic string) *Codec[T] {
	return newCodec(scope, "value", s, serde.Binding{Topic: topic, Internal: true})
}

// topicValues returns the codec for the values of one of the user's topics.
func topicValues[T any](scope *plan.Scope, s serde.Serde[T], topic string) *Codec[T] {
	c := newCodec(scope, "value", s, serde.Binding{Topic: topic})
	if keeper, ok := c.bound.(serde.Keeper); ok {
		c.keep = keeper.Keep
	} else if _, ok := s.(serde.Binder[T]); ok {
		c.keep = func([]byte) []byte { return nil }
	}
	return c
}

// topicKeys returns the codec for the keys of one of the user's topics.
func topicKeys[T any](scope *plan.Scope, s serde.Serde[T], topic string) *Codec[T] {
	return newCodec(scope, "key", s, serde.Binding{Topic: topic, Key: true})
}

// Keys returns the codec between the keys that leave a step and their canonical
// bytes.
func Keys[T any](scope *plan.Scope) *Codec[T] {
	keys, topic := scope.KeySerde()
	return canonicalKeys(scope, As[serde.Serde[T]](keys), topic)
}

func canonicalKeys[T any](scope *plan.Scope, s serde.Serde[T], topic string) *Codec[T] {
	codec := topicKeys(scope, s, topic)
	if canonical, ok := codec.bound.(serde.Canonical[T]); ok {
		codec.append, codec.decode = canonical.AppendCanonical, canonical.DecodeCanonical
	}
	return codec
}

// As gives back the type that the graph forgot. The operators' signatures make
// sure that it is the right one.
func As[T any](v any) T {
	typed, _ := v.(T)
	return typed
}

// Encode returns v's bytes, which are not nil and last until the next call.
func (c *Codec[T]) Encode(v T) ([]byte, error) {
	encoded, err := c.Append(c.scratch[:0], v)
	if encoded != nil {
		c.scratch = encoded
		return encoded, err
	}
	return c.scratch[:0], err
}

// Reuse is Encode for a value whose bytes may be known already. Those are passed on as
// they are, with any fields that this release's type lacks. The test driver passes them
// on too, once it has checked that the serde could have encoded the value.
func (c *Codec[T]) Reuse(v T, raw []byte) ([]byte, error) {
	if raw == nil {
		return c.Encode(v)
	}
	if c.scope.UnderTest() {
		_, err := c.Encode(v)
		return raw, err
	}
	return raw, nil
}

// Append adds v's bytes to dst.
func (c *Codec[T]) Append(dst []byte, v T) ([]byte, error) {
	c.scope.Enter()
	for tries := 1; ; tries++ {
		encoded, err := c.append(dst, v)
		if err == nil {
			return encoded, nil
		}
		if err = c.await(task.UserError, err, tries); err != nil {
			return nil, fmt.Errorf("cannot encode the %s: %w", c.what, err)
		}
	}
}

// Decode reads a value.
func (c *Codec[T]) Decode(src []byte) (T, error) {
	c.scope.Enter()
	for tries := 1; ; tries++ {
		c.scope.Task.Failures.PanicFault = c.fault
		v, err := c.decode(src)
		c.scope.Task.Failures.PanicFault = task.UserError
		if err == nil {
			return v, nil
		}
		if err = c.await(c.fault, err, tries); err != nil {
			return v, fmt.Errorf("cannot decode the %s: %w", c.what, err)
		}
	}
}

// raw returns a value that has just been decoded as a Message's Raw.
func (c *Codec[T]) raw(src []byte) []byte {
	if c.keep == nil {
		return src
	}
	return c.keep(src)
}

// Copy returns a value equal to v that shares no memory with it.
func (c *Codec[T]) Copy(v T, raw []byte) (T, error) {
	encoded, err := c.Reuse(v, raw)
	if err != nil {
		return v, err
	}
	return c.Decode(encoded)
}

// CopyKey is Copy for a key with a serde of its own.
func CopyKey[K any](scope *plan.Scope, keys serde.Serde[K], key K) (K, error) {
	return canonicalKeys(scope, keys, scope.Changelog()).Copy(key, nil)
}

func (c *Codec[T]) await(fault task.Fault, err error, tries int) error {
	if errors.Is(err, serde.ErrUnavailable) {
		return c.scope.Task.Wait(err, tries)
	}
	return task.Blame(fault, err)
}

// FromUser marks an error, or nil, as one that a user's function returned. The
// failure policy applies to no error of a step that is not so marked.
func FromUser(err error) error { return task.Blame(task.UserError, err) }

// WithKey adds to an error the key that it is about, unless it has one.
func WithKey[K any](t *task.Context, key K, err error) error {
	if err == nil || errors.As(err, new(*task.KeyError)) {
		return err
	}
	text, ok := any(key).([]byte)
	if !ok {
		text = fmt.Appendf(nil, "%+v", key)
	}
	return &task.KeyError{Step: t.Failures.Step, Key: task.Quote(text), Err: err}
}
