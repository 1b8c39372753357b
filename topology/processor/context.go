package processor

import (
	"time"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/process"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/topology"
)

// A Context is given to the functions of a [Process] that forwards keys K and values
// V. It may be used only on the goroutine of that call, and until it returns.
type Context[K, V any] struct {
	call
	out *operator.Pipe[K, V]

	isZero func(K) bool // whether a key is the zero key of the processor's input
}

// Forward runs a record through the steps that follow. It gets the time and headers
// of the record being processed, or the time that a timer or punctuation was given.
// The value is read-only from then on. If the record being processed has a null key,
// its Key, handed back, is null again.
func (c *Context[K, V]) Forward(key K, value V) {
	process.Forward(c.now, c.out, operator.Message[K, V]{Key: key, NullKey: c.now.NullKey && c.isZero(key), Value: value, Time: c.now.Time, Headers: c.now.Headers})
}

// ForwardRecord is Forward for a whole record, with its nulls and only its own
// headers. With the zero Time, it gets the one that Forward would give it.
func (c *Context[K, V]) ForwardRecord(r topology.Record[K, V]) {
	process.Forward(c.now, c.out, operator.Message[K, V]{
		Key: r.Key, Value: r.Value, NullKey: r.NullKey, NullValue: r.NullValue,
		Time: c.timeOr(r.Time), Headers: task.ConvertHeaders[task.Header](r.Headers),
	})
}

// A ValueContext is the [Context] of a [ProcessValues]. It forwards under the key
// of the record being processed, or from a timer under that of the record that set
// the timer. A punctuation has no key, and fails if it forwards.
type ValueContext[V any] struct {
	call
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
	c.send(operator.Message[struct{}, V]{Value: value, Time: c.now.Time, Headers: c.now.Headers})
}

// ForwardRecord is [Context.ForwardRecord] under the current key.
func (c *ValueContext[V]) ForwardRecord(v ValueRecord[V]) {
	c.send(operator.Message[struct{}, V]{Value: v.Value, NullValue: v.NullValue, Time: c.timeOr(v.Time), Headers: task.ConvertHeaders[task.Header](v.Headers)})
}

func (*ValueContext[V]) keepsKeys() {}

// A Scope is a [*Context] or a [*ValueContext]. It tells a store or a timer which
// partition is meant.
type Scope interface{ current() *process.Call }

// call has the methods that both contexts share.
type call struct{ now *process.Call }

func (c call) current() *process.Call { return c.now }

// Err returns the first failure of a store, a timer or a later step in this call.
// A function need not ask, but can give up early if it does.
func (c call) Err() error { return c.now.Err }

// Partition returns the partition whose records, stores and timers this call has.
func (c call) Partition() int32 { return c.now.Scope.Task.Partition }

// Source returns where the record that led to this call was read, which may be an
// internal topic. A call that came with time, as a timer's does, has none.
func (c call) Source() (topic string, offset int64, ok bool) { return c.now.Scope.Task.Inputs.Origin() }

// StreamTime returns the processor's watermark, if it has a timer or a punctuation that
// goes by that. Otherwise it is the latest event time that the processor has seen in this
// partition, the current record's included. Before there is one it is the zero Time.
func (c call) StreamTime() time.Time {
	if now := c.now.Clock.Now(); now != task.NoTime {
		return time.UnixMilli(now)
	}
	return time.Time{}
}

// WallTime returns the time of day, as read before this run of records. Unlike
// [time.Now], it follows the test driver's clock.
func (c call) WallTime() time.Time { return time.UnixMilli(c.now.Scope.Task.Timers.Wall()) }

func (c call) timeOr(own time.Time) int64 {
	if own.IsZero() {
		return c.now.Time
	}
	return own.UnixMilli()
}
