package processor

import (
	"fmt"
	"time"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// A Scope is a [*Context] or a [*ValueContext]. It tells a store or a timer which
// partition is meant.
type Scope interface{ current() *call }

// A call is a processor in one task, and the state of the function that it is running.
type call struct {
	scope     *plan.Scope
	clock     interface{ Now() int64 } // one of the next two
	watermark *task.Watermark
	seen      *task.Clock // the latest time of a record, if nothing of its own goes by stream time
	key       recordKey   // nil unless it forwards values only

	// opened holds the task's side of each store and timer, by its declaration.
	opened map[any]any

	punctuations []*punctuation

	time    int64 // for what is forwarded
	headers []task.Header
	byWall  bool // the call came with the wall clock, and has its time
	nullKey bool // the call is for a record that has none
	err     error
}

func newCall(scope *plan.Scope) *call {
	if scope.Time != nil {
		watermark := scope.Watermark()
		return &call{scope: scope, clock: watermark, watermark: watermark}
	}
	seen := scope.Task.EventClock(scope.Name)
	return &call{scope: scope, clock: seen, seen: seen}
}

// saw comes before the call for a record.
func (c *call) saw(time int64) {
	c.byWall = false
	if c.watermark != nil {
		c.watermark.Saw(time)
	} else if time > c.seen.Now() && time <= c.scope.Task.Present() {
		c.seen.Observe(time)
	}
	for _, p := range c.punctuations {
		p.saw(time)
	}
}

func (c *call) current() *call { return c }

// run calls one of the user's functions. A failure of weir's own goes before the
// function's, which may only be its echo.
func (c *call) run(time int64, headers []task.Header, f func() error) error {
	c.time, c.headers, c.err = time, headers, nil
	c.scope.Enter()
	err := task.Catch(f)
	if c.err != nil {
		return c.err
	}
	return operator.FromUser(err)
}

// runDue is run for a call that time has brought about. Should the policy leave it
// out, its dead letter has this key, and says what was due and when.
func (c *call) runDue(key []byte, what string, by Clock, at int64, f func() error) error {
	c.nullKey, c.byWall = false, by == WallClock
	var letter []byte
	if c.scope.Task.Undoes() {
		letter = fmt.Appendf(nil, "%s at %d", what, at)
	}
	return c.scope.Task.Forgo(key, letter, func() error { return c.run(at, nil, f) })
}

func (c *call) restoreKey(kept []byte) error {
	if c.key == nil {
		return nil
	}
	return c.key.restore(kept)
}

// try does work for the user's function, unless some has failed already. It keeps
// a panic too from the function, which might recover and go on.
func (c *call) try(work func() error) (ok bool) {
	if c.err != nil {
		return false
	}
	c.err = task.Catch(work)
	if c.err != nil {
		return false
	}
	c.scope.Enter()
	return true
}

func (c *call) open(declaration, opened any) {
	if c.opened == nil {
		c.opened = map[any]any{}
	}
	c.opened[declaration] = opened
}

// Err returns the first failure of a store, a timer or a later step in this call.
// A function need not ask, but can give up early if it does.
func (c *call) Err() error { return c.err }

// Partition returns the partition whose records, stores and timers this call has.
func (c *call) Partition() int32 { return c.scope.Task.Partition }

// Source returns where the record that led to this call was read, which may be an
// internal topic. A call that came with time, as a timer's does, has none.
func (c *call) Source() (topic string, offset int64, ok bool) { return c.scope.Task.Origin() }

// StreamTime returns the processor's watermark, if it has a timer or a punctuation that
// goes by that. Otherwise it is the latest event time that the processor has seen in this
// partition, the current record's included. Before there is one it is the zero Time.
func (c *call) StreamTime() time.Time {
	if now := c.clock.Now(); now != task.NoTime {
		return time.UnixMilli(now)
	}
	return time.Time{}
}

// WallTime returns the time of day, as read before this run of records. Unlike
// [time.Now], it follows the test driver's clock.
func (c *call) WallTime() time.Time { return time.UnixMilli(c.scope.Task.Wall()) }
