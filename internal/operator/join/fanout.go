package join

import (
	"sync/atomic"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/timer"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// fanOuts queues the right keys whose change has not been told to all their subscribers.
//
// One change may take a million answers, so changes can come faster than their answers
// are read. The queue therefore stands still under backpressure, and a key's changes
// merge in it. It goes in rounds, which are the times on its agenda: a key that changes
// part way through its subscribers goes on to their end, and starts again in the next
// round. So no key and no subscriber starves, and a key has two entries at most.
//
// An entry holds the change's time and the next subscriber, or none if it has not begun.
type fanOuts struct {
	task         *task.Context
	agenda       *timer.Agenda
	backpressure *atomic.Bool
	entries      int64
	value        []byte
}

// A fanOut is one entry.
type fanOut struct {
	round, time int64
	id, from    []byte
}

// openFanOuts has resume called with each entry in its turn, which is then off the queue.
func openFanOuts(scope *plan.Scope, resume func(fanOut) error) (q *fanOuts, err error) {
	q = &fanOuts{task: scope.Task, backpressure: scope.Backpressure()}
	if !scope.MayMerge() {
		// The changes then wait in the task's input, where each is one row. But readers that
		// go by time may be waiting for this very task's watermark.
		if !scope.Children[0].Timed() {
			scope.Task.Inputs.PauseWhile(q.backpressure)
		}
		q.backpressure = new(atomic.Bool)
	}
	q.agenda, err = timer.NewAgenda(scope, 0, q.lastDueRound, func(round int64, id, stored []byte) error {
		q.entries--
		time, from, err := operator.CutStamp(stored)
		if err != nil {
			return err
		}
		return resume(fanOut{round, time, id, from})
	})
	if err != nil {
		return nil, err
	}
	scope.Task.Buffers.CountPending(func() task.Pending { return task.Pending{Keys: q.entries} })
	return q, q.agenda.Each(func(int64, []byte) error {
		q.entries++
		return nil
	})
}

func (q *fanOuts) lastDueRound() int64 {
	if q.backpressure.Load() {
		return task.NoTime
	}
	return task.Never
}

func (q *fanOuts) nextRound() int64 {
	if q.entries == 0 {
		return 0
	}
	return q.agenda.Earliest() + 1
}

// postpone queues a change, unless it can be told at once.
func (q *fanOuts) postpone(id []byte, time int64) (queued bool, err error) {
	change := fanOut{round: q.nextRound(), time: time, id: id}
	if q.entries == 0 && !q.backpressure.Load() {
		return false, nil
	}
	current, inCurrent, err := q.take(change.round-1, id)
	if inCurrent && err == nil {
		current.time = time
		q.put(current)
	}
	if err != nil || inCurrent && len(current.from) == 0 {
		return true, err
	}
	_, inNext, err := q.take(change.round, id)
	if err != nil || !inCurrent && !inNext && !q.backpressure.Load() {
		return false, err
	}
	q.put(change)
	return true, nil
}

func (q *fanOuts) take(round int64, id []byte) (f fanOut, found bool, err error) {
	stored, err := q.agenda.Withdraw(round, id)
	if stored == nil || err != nil {
		return f, false, err
	}
	q.count(-1)
	f = fanOut{round: round, id: id}
	f.time, f.from, err = operator.CutStamp(stored)
	return f, true, err
}

// put adds an entry that is not there.
func (q *fanOuts) put(f fanOut) {
	q.count(1)
	q.value = append(operator.AppendStamp(q.value[:0], f.time), f.from...)
	q.agenda.Put(f.round, f.id, q.value)
}

func (q *fanOuts) count(change int64) {
	task.Save(&q.task.Undo, &q.entries)
	q.entries += change
}
