package join

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/table"
	"github.com/weirstreams/weir/internal/operator/timer"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
)

// noRow is the reason for which an inner join drops a record that finds none.
const noRow = "no row"

// WireStreamTable sets up the join of a stream, the step's first parent, to a table.
func WireStreamTable[K, V, T, W any](scope *plan.Scope, values serde.Serde[V], left bool, f func(K, V, T, bool) (W, error)) error {
	j := &tableJoiner[K, V, T, W]{
		scope: scope, keys: operator.Keys[K](scope), table: table.Parent[K, T](scope, 1), out: operator.NewPipe[K, W](scope), left: left, f: f,
	}
	operator.Listen(scope, j.take)
	if scope.Reach == plan.AsOfRecord {
		j.watermark = scope.Watermark()
		j.past = table.LookupTimesOf(scope, 1, j.earliest, func() int64 { return scope.Task.Time.Quiet(j.watermark.Timelines) })
	}
	if !scope.Stores && !scope.Waits {
		return nil
	}
	serials, err := timer.OpenSerials(scope)
	if err != nil {
		return err
	}
	j.waiting = &waitingRecords[K, V]{scope: scope, keys: j.keys, values: operator.Values(scope, values, scope.Changelog())}
	return j.waiting.open(0, serials, j.due, j.join)
}

type tableJoiner[K, V, T, W any] struct {
	scope *plan.Scope
	keys  *operator.Codec[K]
	table *table.View[K, T]
	past  table.LookupTimes
	out   *operator.Pipe[K, W]
	left  bool
	f     func(K, V, T, bool) (W, error)
	row   table.Row[T]

	watermark *task.Watermark

	waiting *waitingRecords[K, V] // with a grace, or for a table that is derived from them
}

func (j *tableJoiner[K, V, T, W]) take(m *operator.Message[K, V]) error {
	switch {
	case m.NullKey && !j.left:
		j.scope.Drop(operator.NoKey)
		return nil
	case m.NullValue:
		j.scope.Drop(operator.NoValue)
		return nil
	case m.NullKey:
		j.row = table.Row[T]{}
		return j.give(m)
	}
	id, err := j.keys.Encode(m.Key)
	if err != nil {
		return err
	}
	if j.watermark != nil {
		j.watermark.Saw(m.Time)
	}
	if j.waiting != nil && m.Time > j.due() {
		return j.waiting.add(id, m)
	}
	return j.join(id, m)
}

func (j *tableJoiner[K, V, T, W]) join(id []byte, m *operator.Message[K, V]) (err error) {
	j.row, err = j.table.LookupAt(j.past, m.Time, id, m.Key)
	if err != nil {
		return err
	}
	if !j.row.Present && !j.left {
		j.scope.Drop(noRow)
		return nil
	}
	return j.give(m)
}

func (j *tableJoiner[K, V, T, W]) give(m *operator.Message[K, V]) error {
	j.scope.Enter()
	watchValue, watchRow := operator.WatchValue(j.scope, &m.Value), operator.WatchValue(j.scope, &j.row.Value)
	value, err := j.f(m.Key, m.Value, j.row.Value, j.row.Present)
	if err = watchValue.End(watchRow.End(operator.FromUser(err))); err != nil {
		return err
	}
	return j.out.Give(operator.Message[K, W]{Key: m.Key, NullKey: m.NullKey, Value: value, Time: m.Time, Headers: m.Headers})
}

func (j *tableJoiner[K, V, T, W]) due() int64 { return j.watermark.Ago(j.watermark.Grace()) }

// earliest returns the least time that the table may still be asked for.
func (j *tableJoiner[K, V, T, W]) earliest() int64 {
	switch {
	case j.watermark.Now() == task.NoTime:
		return task.Plus(j.watermark.Derive(0), -j.watermark.Grace()) // a partition that gets no records must not keep all its past
	case j.waiting == nil:
		return j.due()
	}
	return min(j.due(), j.waiting.queue.Earliest(), j.waiting.releasing)
}

// WireGlobal sets up the join of a stream to a global table.
func WireGlobal[K, V, G, T, W any](scope *plan.Scope, global plan.Edge[G, T], left bool, pick func(K, V) (G, bool), f func(K, V, T, bool) (W, error)) error {
	rows, out := operator.OpenGlobal(scope, global), operator.NewPipe[K, W](scope)
	take := func(m *operator.Message[K, V]) (err error) {
		var row T
		var found bool
		if key, ok := pick(m.Key, m.Value); ok {
			row, found, err = rows.Lookup(key)
		} else if !left {
			scope.Drop(operator.NoKey)
		}
		if err != nil || !found && !left {
			return err
		}
		value, err := f(m.Key, m.Value, row, found)
		if err != nil {
			return operator.FromUser(err)
		}
		return out.Give(operator.Message[K, W]{Key: m.Key, NullKey: m.NullKey, Value: value, Time: m.Time, Headers: m.Headers})
	}
	operator.Listen(scope, func(m *operator.Message[K, V]) error {
		if m.NullValue {
			scope.Drop(operator.NoValue)
			return nil
		}
		scope.Enter()
		watch := operator.WatchValue(scope, &m.Value)
		return watch.End(take(m))
	})
	return nil
}
