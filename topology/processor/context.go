package processor

import (
	"errors"
	"time"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/topology"
)

// A Context is given to the functions of a [Process] that forwards keys K and values
// V. It may be used only on the goroutine of that call, and until it returns.
type Context[K, V any] struct {
	*call
	out     *operator.Pipe[K, V]
	message operator.Message[K, V]

	isZero func(*K) bool // whether a key is the zero key of the processor's input
}

// Forward runs a record through the steps that follow. It gets the time and headers
// of the record being processed, or the time that a timer or punctuation was given.
// The value is read-only from then on. If the record being processed has a null key,
// its Key, handed back, is null again.
func (c *Context[K, V]) Forward(key K, value V) {
	c.message.Key = key // where it can be pointed to with no allocation
	c.send(operator.Message[K, V]{Key: key, NullKey: c.nullKey && c.isZero(&c.message.Key), Value: value, Time: c.time, Headers: c.headers})
}

// ForwardRecord is Forward for a whole record, with its nulls and only its own
// headers. With the zero Time, it gets the one that Forward would give it.
func (c *Context[K, V]) ForwardRecord(r topology.Record[K, V]) {
	c.send(operator.Message[K, V]{
		Key: r.Key, Value: r.Value, NullKey: r.NullKey, NullValue: r.NullValue,
		Time: c.timeOr(r.Time), Headers: task.ConvertHeaders[task.Header](r.Headers),
	})
}

func (c *Context[K, V]) send(m operator.Message[K, V]) {
	if m.Time != c.time || c.byWall {
		c.scope.Redated()
	}
	c.message = m
	c.try(func() error { return c.out.Send(&c.message) })
}

// A ValueContext is the [Context] of a [ProcessValues]. It forwards under the key
// of the record being processed, or from a timer under that of the record that set
// the timer. A punctuation has no key, and fails if it forwards.
type ValueContext[V any] struct {
	*call
	send func(operator.Message[struct{}, V])
}

// A ValueRecord is a [topology.Record] without its key.
type ValueRecord[V any] struct {
	Value     V
	NullValue bool
	Time      time.Time
	Headers   []topology.Header
}

// Forward is [Context.Forward] under the current key.
func (c *ValueContext[V]) Forward(value V) {
	c.send(operator.Message[struct{}, V]{Value: value, Time: c.time, Headers: c.headers})
}

// ForwardRecord is [Context.ForwardRecord] under the current key.
func (c *ValueContext[V]) ForwardRecord(v ValueRecord[V]) {
	c.send(operator.Message[struct{}, V]{Value: v.Value, NullValue: v.NullValue, Time: c.timeOr(v.Time), Headers: task.ConvertHeaders[task.Header](v.Headers)})
}

func (c *call) timeOr(own time.Time) int64 {
	if own.IsZero() {
		return c.time
	}
	return own.UnixMilli()
}

var errNoKey = errors.New("it forwards from a punctuation, or from a timer that one has set, and so has no record's key to keep; use Process, which forwards under any key")

func newValueContext[K, V any](c *call) *ValueContext[V] {
	key, keyed := &fixedKey[K]{scope: c.scope}, &Context[K, V]{call: c, out: operator.NewPipe[K, V](c.scope)}
	c.key = key
	return &ValueContext[V]{call: c, send: func(m operator.Message[struct{}, V]) {
		if !key.known {
			c.try(func() error { return errNoKey })
		}
		keyed.send(operator.Message[K, V]{Key: key.value, NullKey: key.null, Value: m.Value, NullValue: m.NullValue, Time: m.Time, Headers: m.Headers})
	}}
}

func (*ValueContext[V]) keepsKeys() {}
