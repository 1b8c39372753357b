package process

import (
	"errors"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// A recordKey is the key that a ValueContext forwards under, for a timer to keep.
type recordKey interface {
	appendTo(dst []byte) ([]byte, error)

	// restore takes what appendTo added. That is nothing if there was no record.
	restore(src []byte) error
}

// What a kept key starts with.
const (
	nullKey = iota
	presentKey
)

type fixedKey[K any] struct {
	scope       *plan.Scope
	keys        *operator.Codec[K]
	value       K
	null, known bool
}

// codec waits until it is needed, as a processor with no timer may have no key serde.
func (k *fixedKey[K]) codec() *operator.Codec[K] {
	if k.keys == nil {
		k.keys = operator.Keys[K](k.scope)
	}
	return k.keys
}

func (k *fixedKey[K]) appendTo(dst []byte) ([]byte, error) {
	switch {
	case !k.known:
		return dst, nil
	case k.null:
		return append(dst, nullKey), nil
	}
	return k.codec().Append(append(dst, presentKey), k.value)
}

func (k *fixedKey[K]) restore(src []byte) (err error) {
	k.value, k.null, k.known = *new(K), true, len(src) > 0
	switch {
	case !k.known || src[0] == nullKey:
		return nil
	case src[0] != presentKey:
		return task.ErrMalformed
	}
	k.null = false
	k.value, err = k.codec().Decode(src[1:])
	return err
}

var errNoKey = errors.New("it forwards from a punctuation, or from a timer that one has set, and so has no record's key to keep; use Process, which forwards under any key")

// KeepKeys makes the step give a stream under the keys of the records that it takes, and
// returns the way to forward to it.
func KeepKeys[K, V any](c *Call) func(operator.Message[struct{}, V]) {
	key, out := &fixedKey[K]{scope: c.Scope}, operator.NewPipe[K, V](c.Scope)
	c.key = key
	return func(m operator.Message[struct{}, V]) {
		if !key.known {
			c.Try(func() error { return errNoKey })
		}
		Forward(c, out, operator.Message[K, V]{Key: key.value, NullKey: key.null, Value: m.Value, NullValue: m.NullValue, Time: m.Time, Headers: m.Headers})
	}
}
