package process

import (
	"bytes"
	"fmt"
	"time"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/timer"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
)

// A Timer is a timer in one task. A key that is set has an entry in the timer queue,
// and a row that says at which time to find it.
type Timer[K any] struct {
	*Call
	own      *plan.Scope
	wall     bool // it goes by the wall clock, and not by stream time
	keys     *operator.StoreKeys[K]
	keyCheck *task.KeyCheck
	queue    *timer.Queue
	f        func(K, time.Time) error

	firing   []byte // the key whose function is running, or nil
	firingAt int64

	row, value []byte
}

func (o *Timer[K]) decodeRow(id, stored []byte) (key K, at time.Time, err error) {
	millis, _, err := operator.CutStamp(stored)
	if err == nil {
		key, err = o.keys.Decode(id)
	}
	return key, time.UnixMilli(millis), err
}

// ID returns the bytes by which the other methods know a key, until the next call.
func (o *Timer[K]) ID(key K) ([]byte, error) { return o.keys.Encode(key) }

// When returns the time that a key is set to, if it is.
func (o *Timer[K]) When(id []byte) (at int64, set bool, err error) {
	o.row = operator.RowKey(o.row, id)
	stored, err := o.own.Store.Get(o.row)
	if stored == nil || err != nil {
		return 0, false, err
	}
	at, _, err = operator.CutStamp(stored)
	return at, err == nil, err
}

// Cancel keeps a key from firing.
func (o *Timer[K]) Cancel(id []byte) error {
	at, set, err := o.When(id)
	if set {
		o.queue.Remove(at, id)
		o.own.Store.Put(o.row, nil)
	}
	return err
}

// Set makes a key fire at a time, in place of any that it had.
func (o *Timer[K]) Set(id []byte, at int64) (err error) {
	if o.firing != nil && at <= o.firingAt && bytes.Equal(id, o.firing) {
		return operator.FromUser(fmt.Errorf("it was set again to %d ms while it fired for %d ms, and so would fire without end; set it to a later time", at, o.firingAt))
	}
	if err := o.keyCheck.Check(len(id)); err != nil {
		return err
	}
	if err := o.Cancel(id); err != nil {
		return err
	}
	o.value = operator.AppendStamp(o.value[:0], at)
	o.own.Store.Put(o.row, o.value)
	o.value = o.value[:0]
	if o.key != nil {
		if o.value, err = o.key.appendTo(o.value); err != nil {
			return err
		}
	}
	o.queue.Put(at, id, o.value)
	return nil
}

// fire clears the key outside of what the policy may undo, so that a call that is
// left out does not leave it set.
func (o *Timer[K]) fire(at int64, id, recordKey []byte) error {
	o.row = operator.RowKey(o.row, id)
	o.own.Store.Put(o.row, nil)
	key, err := o.keys.Decode(id)
	if err == nil {
		err = o.restoreKey(recordKey)
	}
	if err != nil {
		return &task.KeyError{Step: o.own.Label, Key: task.Quote(id), Err: err}
	}
	o.firing, o.firingAt = id, at
	err = o.runDue(o.keys.Canonical(id), o.own.Label, o.wall, at, func() error { return o.f(key, time.UnixMilli(at)) })
	o.firing = nil
	return operator.WithKey(o.Scope.Task, key, err)
}

// NewTimer opens the timer whose store is that of a step, and has it call f.
func NewTimer[K any](c *Call, own *plan.Scope, keys serde.Serde[K], wall bool, f func(K, time.Time) error) (o *Timer[K], err error) {
	o = &Timer[K]{Call: c, own: own, wall: wall, keys: operator.NewStoreKeys(own, keys), keyCheck: keyCheckOf(own), f: f}
	operator.Expose(own, o.decodeRow)
	var until func() int64
	if !wall {
		until = c.Clock.Now
	}
	o.queue, err = timer.NewQueue(own, 0, until, o.fire)
	return o, err
}
