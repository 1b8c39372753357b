package join

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/timer"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// waitingRecords keeps a stream's records in the step's store until their time.
type waitingRecords[K, V any] struct {
	scope  *plan.Scope
	keys   *operator.Codec[K]
	values *operator.Codec[V]
	// instant, if set, gives the time that a record waits under in place of its own.
	// Its entry then starts with a stamp.
	instant func() task.Instant

	queue     *timer.Deferral
	releasing int64 // the time of the record that has just left the queue, or task.Never
	entry     []byte
}

func (w *waitingRecords[K, V]) open(number byte, serials *timer.Serials, until func() int64, take func(id []byte, m *operator.Message[K, V]) error) (err error) {
	w.releasing = task.Never
	w.queue, err = timer.NewDeferral(w.scope, number, serials, until, func(time int64, _, entry []byte) (err error) {
		var id, value []byte
		if w.instant != nil {
			time, entry, err = operator.CutRecord(entry, &id, &value)
		} else {
			entry, err = task.CutFields(entry, &id, &value)
		}
		if err != nil {
			return err
		}
		w.releasing = time
		defer func() { w.releasing = task.Never }()
		return w.resume(time, id, value, entry, func(m *operator.Message[K, V]) error { return take(id, m) })
	})
	return err
}

func (w *waitingRecords[K, V]) add(id []byte, m *operator.Message[K, V]) error {
	value, err := w.values.Reuse(m.Value, m.Raw)
	if err != nil {
		return err
	}
	at, entry := m.Time, w.entry[:0]
	if w.instant != nil {
		at, entry = int64(w.instant()), operator.AppendStamp(entry, m.Time)
	}
	w.entry = task.AppendHeaders(task.AppendField(task.AppendField(entry, id), value), m.Headers)
	w.queue.Add(at, w.entry)
	return nil
}

// resume takes up a record that has waited in a store. Should that fail, it is this
// record that the policy leaves out, and not the one that moved the clock.
func (w *waitingRecords[K, V]) resume(time int64, id, value, headers []byte, take func(*operator.Message[K, V]) error) (err error) {
	m, t := operator.Message[K, V]{Time: time}, w.scope.Task
	if m.Headers, err = task.ReadHeaders(headers); err != nil {
		return err
	}
	if m.Key, err = w.keys.Decode(id); err != nil {
		return err
	}
	if m.Value, err = w.values.Decode(value); err != nil {
		return operator.WithKey(t, m.Key, err)
	}
	return t.Failures.Guard(id, value, func() error {
		return operator.WithKey(t, m.Key, task.Catch(func() error { return take(&m) }))
	})
}
