package table

import (
	"github.com/weirstreams/weir/internal/operator/timer"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
)

// expiredOnArrival is the reason for which Expire drops an update.
const expiredOnArrival = "expired on arrival"

// WireExpire sets up the table of those of its parent's rows that are younger than ttl milliseconds.
func WireExpire[K, V any](scope *plan.Scope, values serde.Serde[V], ttl int64) (err error) {
	parent := Parent[K, V](scope, 0)
	e := &expirer[K, V]{ttl: ttl, watermark: scope.Watermark()}
	parent.OnChange(scope, e.take)
	if e.ages, err = timer.NewQueue(scope, 0, e.expiredUpTo, e.expire); err != nil {
		return err
	}
	return e.open(scope, values)
}

type expirer[K, V any] struct {
	storedRows[K, V]
	ttl       int64
	watermark *task.Watermark

	// ages has each row under its own time and not its deadline, so that a release
	// may change the time to live.
	ages *timer.Queue
}

// expiredUpTo returns the latest time of a row that has expired.
func (e *expirer[K, V]) expiredUpTo() int64 { return e.watermark.Ago(e.ttl) }

func (e *expirer[K, V]) take(key *Key[K], row *Row[V]) error {
	before, err := e.get(key.ID)
	existed := before.Value != nil
	if !existed || row.Time != before.Time { // an aggregate keeps its latest time through later updates
		e.watermark.Saw(row.Time)
	}
	if existed && err == nil {
		e.ages.Remove(before.Time, key.ID)
	}
	now := RawRow{Time: row.Time}
	switch {
	case err != nil || !row.Present:
	case row.Time <= e.expiredUpTo():
		e.scope.Drop(expiredOnArrival)
	default:
		if now.Value, err = e.values.Reuse(row.Value, row.Raw); err == nil {
			e.ages.Put(row.Time, key.ID, nil)
		}
	}
	if err != nil || now.Value == nil && !existed {
		return err
	}
	return e.set(key.ID, &key.Value, existed, now)
}

func (e *expirer[K, V]) expire(time int64, id, _ []byte) error {
	return e.set(id, nil, true, RawRow{Time: task.Plus(time, e.ttl)})
}
