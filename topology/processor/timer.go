package processor

import (
	"errors"
	"fmt"
	"time"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/process"
	"github.com/weirstreams/weir/internal/plan"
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
		wire: func(context Scope, own *plan.Scope) (err error) {
			c := context.current()
			c.Opened[t], err = process.NewTimer(c, own, t.keys, t.by == WallClock, func(key K, at time.Time) error { return f(context.(C), key, at) })
			return err
		},
	}.option("OnTimer")
}

// Set makes a key fire at a time, in place of any that it had. Times are cut to
// whole milliseconds. One that has passed fires before the next record.
func (t *Timer[K]) Set(c Scope, key K, at time.Time) {
	t.use(c, key, func(o *process.Timer[K], id []byte) error { return o.Set(id, at.UnixMilli()) })
}

// Cancel keeps a key from firing, if it is set.
func (t *Timer[K]) Cancel(c Scope, key K) {
	t.use(c, key, (*process.Timer[K]).Cancel)
}

// When returns the time that a key is set to, if it is.
func (t *Timer[K]) When(c Scope, key K) (at time.Time, set bool) {
	t.use(c, key, func(o *process.Timer[K], id []byte) (err error) {
		var millis int64
		millis, set, err = o.When(id)
		if set {
			at = time.UnixMilli(millis)
		}
		return err
	})
	return at, set
}

func (t *Timer[K]) use(scope Scope, key K, work func(o *process.Timer[K], id []byte) error) {
	c := scope.current()
	c.Try(func() error {
		o, ok := c.Opened[t].(*process.Timer[K])
		if !ok {
			return errors.New("it uses a timer that it was not given; add the option processor.OnTimer with that timer")
		}
		id, err := o.ID(key)
		if err != nil {
			return err
		}
		return work(o, id)
	})
}
