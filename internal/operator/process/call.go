package process

import (
	"fmt"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// A Call is a processor in one task, and the state of the function that it is running.
type Call struct {
	Scope     *plan.Scope
	Clock     interface{ Now() int64 } // one of the next two
	watermark *task.Watermark
	seen      *task.Clock // the latest time of a record, if nothing of its own goes by stream time
	key       recordKey   // nil unless it forwards values only

	// Opened holds the task's side of each store and timer, by its declaration.
	Opened map[any]any

	punctuations []*punctuation

	Time    int64 // for what is forwarded
	Headers []task.Header
	byWall  bool // the call came with the wall clock, and has its time
	NullKey bool // the call is for a record that has none
	Err     error
}

// saw comes before the call for a record.
func (c *Call) saw(time int64) {
	c.byWall = false
	if c.watermark != nil {
		c.watermark.Saw(time)
	} else if time > c.seen.Now() && time <= c.Scope.Task.Time.Present() {
		c.seen.Observe(time)
	}
	for _, p := range c.punctuations {
		p.saw(time)
	}
}

// run calls one of the user's functions. A failure of weir's own goes before the
// function's, which may only be its echo.
func (c *Call) run(time int64, headers []task.Header, f func() error) error {
	c.Time, c.Headers, c.Err = time, headers, nil
	c.Scope.Enter()
	err := task.Catch(f)
	if c.Err != nil {
		return c.Err
	}
	return operator.FromUser(err)
}

// runDue is run for a call that time has brought about. Should the policy leave it
// out, its dead letter has this key, and says what was due and when.
func (c *Call) runDue(key []byte, what string, byWall bool, at int64, f func() error) error {
	c.NullKey, c.byWall = false, byWall
	var letter []byte
	if c.Scope.Task.Failures.Undoes() {
		letter = fmt.Appendf(nil, "%s at %d", what, at)
	}
	return c.Scope.Task.Failures.Guard(key, letter, func() error { return c.run(at, nil, f) })
}

func (c *Call) restoreKey(kept []byte) error {
	if c.key == nil {
		return nil
	}
	return c.key.restore(kept)
}

// Try does work for the user's function, unless some has failed already. It keeps
// a panic too from the function, which might recover and go on.
func (c *Call) Try(work func() error) (ok bool) {
	if c.Err != nil {
		return false
	}
	c.Err = task.Catch(work)
	if c.Err != nil {
		return false
	}
	c.Scope.Enter()
	return true
}

// NewCall returns that of a step.
func NewCall(scope *plan.Scope) *Call {
	if scope.Time != nil {
		watermark := scope.Watermark()
		return &Call{Scope: scope, Clock: watermark, watermark: watermark, Opened: map[any]any{}}
	}
	seen := scope.Task.Time.EventClock(scope.Name)
	return &Call{Scope: scope, Clock: seen, seen: seen, Opened: map[any]any{}}
}

// Listen has f called for each record of the step's stream.
func Listen[K, V any](c *Call, f func(*operator.Message[K, V]) error) {
	key, _ := c.key.(*fixedKey[K])
	operator.Listen(c.Scope, func(m *operator.Message[K, V]) error {
		c.saw(m.Time)
		c.NullKey = m.NullKey
		if key != nil {
			key.value, key.null, key.known = m.Key, m.NullKey, true
		}
		watch := operator.WatchValue(c.Scope, &m.Value)
		return watch.End(c.run(m.Time, m.Headers, func() error { return f(m) }))
	})
}

// Forward sends a message on, as part of the current call.
func Forward[K, V any](c *Call, out *operator.Pipe[K, V], m operator.Message[K, V]) {
	if m.Time != c.Time || c.byWall {
		c.Scope.Redated()
	}
	c.Try(func() error { return out.Give(m) })
}
