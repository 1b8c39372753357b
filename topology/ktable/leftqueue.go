package ktable

import (
	"bytes"

	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/internal/flow"
	"github.com/weirstreams/weir/internal/graph"
)

// tagQueued starts the store key of a left key that has changes in the queue.
const tagQueued = 'u'

// A leftQueue keeps the changes to a foreign-key join's left rows until the answers have come
// as far in event time. The result then changes in time order, as a step downstream that goes
// by time needs. The subscriptions go out at once, or the answers would never come that far.
//
// An entry holds the key and the row as it is with no partner, under its instant and a serial.
type leftQueue struct {
	scope          *graph.Scope
	timed          bool
	lefts, answers func() engine.Instant
	agenda         *flow.Agenda
	serials        *flow.Serials

	key, serial, value []byte
}

func openLeftQueue(scope *graph.Scope, apply func(id []byte, now referrer) error) (q *leftQueue, err error) {
	q = &leftQueue{scope: scope, timed: scope.Timed(), lefts: scope.Instant(0), answers: scope.Instant(2)}
	q.serials, err = flow.OpenSerials(scope)
	if err != nil {
		return nil, err
	}
	q.agenda, err = flow.NewAgenda(scope, 0, q.due, func(_ int64, serial, entry []byte) error {
		id, now, err := q.leave(serial, entry)
		if err != nil {
			return err
		}
		return apply(id, now)
	})
	scope.Task.CountPending(func() engine.Pending {
		if q.agenda.Earliest() == engine.Never {
			return engine.Pending{}
		}
		return engine.Pending{Keys: 1} // it would take a scan to count them
	})
	return q, err
}

func (q *leftQueue) due() int64 {
	if !q.timed {
		return engine.Never
	}
	return int64(q.answers())
}

// mustWait reports whether the left row at hand is ahead of the answers.
func (q *leftQueue) mustWait() bool { return int64(q.lefts()) > q.due() }

// last returns the serial of a key's last change in the queue, or nil, and the key that it refers to.
func (q *leftQueue) last(id []byte) (serial, ref []byte, err error) {
	q.key = append(append(q.key[:0], tagQueued), id...)
	stored, err := q.scope.Store().Get(q.key)
	if stored == nil || err != nil {
		return nil, nil, err
	}
	_, stored, err = flow.CutStamp(bytes.Clone(stored))
	if err == nil {
		serial, stored, err = engine.CutField(stored)
	}
	if err == nil {
		ref, _, err = engine.CutField(stored)
	}
	return serial, ref, err
}

func (q *leftQueue) put(id []byte, now referrer) (err error) {
	q.serial, err = q.serials.Append(q.serial[:0])
	if err != nil {
		return err
	}
	q.value = now.appendTo(engine.AppendField(q.value[:0], id))
	if err := q.agenda.Put(int64(q.lefts()), q.serial, q.value); err != nil {
		return err
	}
	q.key = append(append(q.key[:0], tagQueued), id...)
	q.value = engine.AppendField(engine.AppendField(flow.AppendStamp(q.value[:0], 0), q.serial), now.ref)
	return flow.PutRow(q.scope, q.key, q.value)
}

func (q *leftQueue) leave(serial, entry []byte) (id []byte, now referrer, err error) {
	id, entry, err = engine.CutField(entry)
	if err != nil {
		return nil, now, err
	}
	last, _, err := q.last(id)
	if err != nil {
		return nil, now, err
	}
	if bytes.Equal(last, serial) {
		q.scope.Store().Put(q.key, nil)
	}
	now, err = decodeReferrer(entry)
	return id, now, err
}
