package join

import (
	"bytes"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/timer"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// tagQueued starts the store key of a left key that has changes in the queue.
const tagQueued = 'u'

// A leftQueue keeps the changes to a foreign-key join's left rows until the answers have come
// as far in event time. The result then changes in time order, as a step downstream that goes
// by time needs. The subscriptions go out at once, or the answers would never come that far.
//
// An entry holds the key and the row as it is with no partner.
type leftQueue struct {
	timer.Alignment
	changes *timer.Deferral
	scope   *plan.Scope

	key, value []byte
}

func openLeftQueue(scope *plan.Scope, apply func(id []byte, now referrer) error) (*leftQueue, error) {
	serials, err := timer.OpenSerials(scope)
	if err != nil {
		return nil, err
	}
	q := &leftQueue{scope: scope, Alignment: timer.Alignment{Needed: scope.Timed(), Own: scope.Instant(0), Other: scope.Instant(2)}}
	scope.Task.Buffers.CountPending(func() task.Pending {
		if q.changes.Earliest() == task.Never {
			return task.Pending{}
		}
		return task.Pending{Keys: 1} // it would take a scan to count them
	})
	q.changes, err = timer.NewDeferral(scope, 0, serials, q.Until, func(_ int64, serial, entry []byte) error {
		id, now, err := q.leave(serial, entry)
		if err != nil {
			return err
		}
		return apply(id, now)
	})
	return q, err
}

// last returns the serial of a key's last change in the queue, or nil, and the key that it refers to.
func (q *leftQueue) last(id []byte) (serial, ref []byte, err error) {
	q.key = append(append(q.key[:0], tagQueued), id...)
	stored, err := q.scope.Store.Get(q.key)
	if stored == nil || err != nil {
		return nil, nil, err
	}
	_, stored, err = operator.CutStamp(bytes.Clone(stored))
	if err == nil {
		serial, stored, err = task.CutField(stored)
	}
	if err == nil {
		ref, _, err = task.CutField(stored)
	}
	return serial, ref, err
}

func (q *leftQueue) hold(id []byte, now referrer) {
	q.value = now.appendTo(task.AppendField(q.value[:0], id))
	serial := q.changes.Add(int64(q.Own()), q.value)
	q.key = append(append(q.key[:0], tagQueued), id...)
	q.value = task.AppendField(task.AppendField(operator.AppendStamp(q.value[:0], 0), serial), now.ref)
	q.scope.Store.Put(q.key, q.value)
}

func (q *leftQueue) leave(serial, entry []byte) (id []byte, now referrer, err error) {
	id, entry, err = task.CutField(entry)
	if err != nil {
		return nil, now, err
	}
	last, _, err := q.last(id)
	if err != nil {
		return nil, now, err
	}
	if bytes.Equal(last, serial) {
		q.scope.Store.Put(q.key, nil)
	}
	now, err = decodeReferrer(entry)
	return id, now, err
}
