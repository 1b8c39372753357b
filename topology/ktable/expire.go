package ktable

import (
	"time"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/topology"
)

// expiredOnArrival is the reason for which Expire drops an update.
const expiredOnArrival = "expired on arrival"

// Expire deletes each row, with a tombstone, once its watermark is ttl past the
// row's timestamp. An update that is already too old deletes its row, and is counted
// as dropped. The rows are kept in a store with the given name.
//
// Only the result loses rows: an aggregate upstream keeps its accumulator. The
// tables upstream settle after each record, as each dates its row.
//
// It takes the options [topology.MaxTimeJump] and [topology.AdvanceWhenIdle].
func Expire[K, V any](t topology.Table[K, V], name string, ttl time.Duration, opts ...topology.Option) topology.Table[K, V] {
	in := edge(t)
	b, n := in.Builder, in.Then(&plan.Node{Op: "Expire", Name: name, Kind: plan.Root, Table: true, Stores: true, EveryUpdate: true})
	n.Reading = operator.ReadStamped[K](in.Values)
	b.Claim(n)
	in.RequireValues(n, "ktable")
	span := operator.Millis(b, n, "the time to live", ttl, time.Millisecond)
	timing := operator.TimingOf(b, n, plan.Options(b, n, opts, operator.MaxTimeJump, operator.AdvanceWhenIdle))
	n.Time = timing.Declare(plan.Time{Ordered: true, Punctual: true, Hold: plan.HoldFor(0)})
	n.Wire = func(scope *plan.Scope) (err error) {
		parent := operator.Table[K, V](scope, 0)
		e := &expirer[K, V]{ttl: span, clock: scope.Watermark()}
		parent.OnChange(func(key K, row *operator.Row[V]) error { return e.take(parent.Settler.ID, key, row) })
		if e.ages, err = operator.NewAgenda(scope, 0, e.horizon, e.expire); err != nil {
			return err
		}
		return e.open(scope, in.Values)
	}
	return table(in.At(n))
}

type expirer[K, V any] struct {
	copied[K, V]
	ttl   int64
	clock *task.Watermark

	// ages has each row under its own time and not its deadline, so that a release
	// may change the time to live.
	ages *operator.Agenda
}

// horizon returns the latest time of a row that has expired.
func (e *expirer[K, V]) horizon() int64 { return e.clock.Ago(e.ttl) }

func (e *expirer[K, V]) take(id []byte, key K, row *operator.Row[V]) error {
	before, err := e.get(id)
	existed := before.value != nil
	if !existed || row.Time != before.time { // an aggregate keeps its latest time through later updates
		e.clock.Saw(row.Time)
	}
	if existed && err == nil {
		err = e.ages.Remove(before.time, id)
	}
	now := rawRow{time: row.Time}
	switch {
	case err != nil || !row.Present:
	case row.Time <= e.horizon():
		e.scope.Drop(expiredOnArrival)
	default:
		if now.value, err = e.values.Reuse(row.Value, row.Raw); err == nil {
			err = e.ages.Put(row.Time, id, nil)
		}
	}
	if err != nil {
		return err
	}
	return e.set(id, &key, existed, now)
}

func (e *expirer[K, V]) expire(time int64, id, _ []byte) error {
	return e.set(id, nil, true, rawRow{time: task.Plus(time, e.ttl)})
}
