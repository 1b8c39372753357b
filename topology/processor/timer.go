package processor

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
)

// A Timer holds at most one time for each key, and calls a function when that time
// has come. It has a changelog, so it fires exactly once across crashes and moves.
// The value is only a declaration; [OnTimer] gives it to a processor.
type Timer[K any] struct {
	name string
	by   Clock
	keys serde.Serde[K]
}

// NewTimer declares a timer. Its name is that of its changelog.
func NewTimer[K any](name string, by Clock, keys serde.Serde[K]) *Timer[K] {
	return &Timer[K]{name, by, keys}
}

// OnTimer gives a processor a timer, and the function to call with each key that
// falls due and the time that it was set to. Keys fire between records, earliest
// first; by stream time, before the records of their own time or later.
//
// C is the context that the processor's own function takes.
func OnTimer[C Scope, K any](t *Timer[K], f func(c C, key K, at time.Time) error) topology.Option {
	if t == nil {
		return missing("the timer of OnTimer")
	}
	return part{
		by: t.by,
		node: func(then func(*plan.Node) *plan.Node, b *plan.Builder) *plan.Node {
			settings := fmt.Sprintf("by %v, %s", t.by, operator.KeyedBy(t.keys))
			if _, fixed := any(*new(C)).(interface{ keepsKeys() }); fixed {
				settings += ", with its records' keys"
			}
			n := storeNode(then, b, "Timer", t.name, settings)
			b.Require(n, "the key serde", t.keys != nil)
			t.by.check(b, n)
			return n
		},
		check: func(b *plan.Builder, n *plan.Node, context Scope) {
			checkCallback[C](b, n, "OnTimer", f != nil, context)
		},
		wire: func(context Scope, own *plan.Scope) error {
			return t.open(context.current(), own, func(key K, at time.Time) error { return f(context.(C), key, at) })
		},
	}.option("OnTimer")
}

// Set makes a key fire at a time, in place of any that it had. Times are cut to
// whole milliseconds. One that has passed fires before the next record.
func (t *Timer[K]) Set(c Scope, key K, at time.Time) {
	t.use(c, key, func(o *openTimer[K], id []byte) error { return o.set(id, at.UnixMilli()) })
}

// Cancel keeps a key from firing, if it is set.
func (t *Timer[K]) Cancel(c Scope, key K) {
	t.use(c, key, (*openTimer[K]).cancel)
}

// When returns the time that a key is set to, if it is.
func (t *Timer[K]) When(c Scope, key K) (at time.Time, set bool) {
	t.use(c, key, func(o *openTimer[K], id []byte) (err error) {
		var millis int64
		millis, set, err = o.when(id)
		if set {
			at = time.UnixMilli(millis)
		}
		return err
	})
	return at, set
}

func (t *Timer[K]) use(scope Scope, key K, work func(o *openTimer[K], id []byte) error) {
	c := scope.current()
	c.try(func() error {
		o, ok := c.opened[t].(*openTimer[K])
		if !ok {
			return errors.New("it uses a timer that it was not given; add the option processor.OnTimer with that timer")
		}
		id, err := o.keys.Encode(key)
		if err != nil {
			return err
		}
		return work(o, id)
	})
}

// An openTimer is a timer in one task. A key that is set has an entry in the agenda,
// and a row that says at which time to find it.
type openTimer[K any] struct {
	*call
	own      *plan.Scope
	by       Clock
	keys     *operator.StoreKeys[K]
	keyCheck *task.KeyCheck
	agenda   *operator.Agenda
	f        func(K, time.Time) error

	firing   []byte // the key whose function is running, or nil
	firingAt int64

	row, value []byte
}

func (t *Timer[K]) open(c *call, own *plan.Scope, f func(K, time.Time) error) (err error) {
	o := &openTimer[K]{call: c, own: own, by: t.by, keys: operator.NewStoreKeys(own, t.keys), keyCheck: keyCheckOf(own), f: f}
	c.open(t, o)
	operator.Expose(own, o.decodeRow)
	var until func() int64
	if t.by == StreamTime {
		until = c.clock.Now
	}
	o.agenda, err = operator.NewAgenda(own, 0, until, o.fire)
	return err
}

func (o *openTimer[K]) decodeRow(id, stored []byte) (key K, at time.Time, err error) {
	millis, _, err := operator.CutStamp(stored)
	if err == nil {
		key, err = o.keys.Decode(id)
	}
	return key, time.UnixMilli(millis), err
}

func (o *openTimer[K]) when(id []byte) (at int64, set bool, err error) {
	o.row = operator.RowKey(o.row, id)
	stored, err := o.own.Store().Get(o.row)
	if stored == nil || err != nil {
		return 0, false, err
	}
	at, _, err = operator.CutStamp(stored)
	return at, err == nil, err
}

func (o *openTimer[K]) cancel(id []byte) error {
	at, set, err := o.when(id)
	if !set {
		return err
	}
	return errors.Join(o.agenda.Remove(at, id), operator.PutRow(o.own, o.row, nil))
}

func (o *openTimer[K]) set(id []byte, at int64) (err error) {
	if o.firing != nil && at <= o.firingAt && bytes.Equal(id, o.firing) {
		return operator.FromUser(fmt.Errorf("it was set again to %d ms while it fired for %d ms, and so would fire without end; set it to a later time", at, o.firingAt))
	}
	if err := o.keyCheck.Check(len(id)); err != nil {
		return err
	}
	if err := o.cancel(id); err != nil {
		return err
	}
	o.value = operator.AppendStamp(o.value[:0], at)
	if err := operator.PutRow(o.own, o.row, o.value); err != nil {
		return err
	}
	o.value = o.value[:0]
	if o.key != nil {
		if o.value, err = o.key.appendTo(o.value); err != nil {
			return err
		}
	}
	return o.agenda.Put(at, id, o.value)
}

// fire clears the key outside of what the policy may undo, so that a call that is
// left out does not leave it set.
func (o *openTimer[K]) fire(at int64, id, recordKey []byte) error {
	o.row = operator.RowKey(o.row, id)
	o.own.Store().Put(o.row, nil)
	key, err := o.keys.Decode(id)
	if err == nil {
		err = o.restoreKey(recordKey)
	}
	if err != nil {
		return &task.KeyError{Step: o.own.Label, Key: task.Quote(id), Err: err}
	}
	o.firing, o.firingAt = id, at
	err = o.runDue(o.keys.Canonical(id), o.own.Label, o.by, at, func() error { return o.f(key, time.UnixMilli(at)) })
	o.firing = nil
	return operator.WithKey(o.scope.Task, key, err)
}
