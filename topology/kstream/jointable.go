package kstream

import (
	"cmp"
	"time"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/topology"
)

// JoinTable gives a result for each record whose key has a row in the table, with
// the record's time and headers. A change to the table gives none. A record that finds
// no row, or whose key or value is null, is dropped and counted.
//
// A record sees the row as it was at the record's time, and waits until the table has all
// that was written before the record was. For a table that was loaded after its events,
// give [LatestRows]. For records or rows that are out of order, give [topology.Grace],
// which holds each record back until the stream's watermark is that far past it, and with
// that [topology.MaxTimeJump] and [topology.AdvanceWhenIdle] apply.
//
// The name is that of the store in which records wait out the grace, and of the
// internal topic that they go through if a step has changed their keys. That
// topic is partitioned as the table's is, and the table is read where it lies.
// Each record is checked, and one that the join would miss stops the app.
func JoinTable[K, V, T, W any](s topology.Stream[K, V], t topology.Table[K, T], name string,
	f func(key K, value V, row T) (W, error), opts ...topology.Option,
) topology.Stream[K, W] {
	return joinTable(s, t, "JoinTable", name, false, f != nil, opts, func(key K, value V, row T, _ bool) (W, error) { return f(key, value, row) })
}

// LeftJoinTable is [JoinTable] with a result for every record that has a value.
// Where the table has no row, or the key is null, f gets the zero value and false.
func LeftJoinTable[K, V, T, W any](s topology.Stream[K, V], t topology.Table[K, T], name string,
	f func(key K, value V, row T, hasRow bool) (W, error), opts ...topology.Option,
) topology.Stream[K, W] {
	return joinTable(s, t, "LeftJoinTable", name, true, f != nil, opts, f)
}

const (
	latestRows = "LatestRows"

	// noRow is the reason for which an inner join drops a record that finds none.
	noRow = "no row"
)

// LatestRows makes [JoinTable] or [LeftJoinTable] read the table to its end first, and
// give each record the latest row, whatever their times. A replay may then give other
// results than the live run did.
func LatestRows() topology.Option { return topology.Option(plan.Hide(plan.Option{Name: latestRows})) }

func joinTable[K, V, T, W any](s topology.Stream[K, V], t topology.Table[K, T], op, name string, left, hasFunc bool,
	opts []topology.Option, f func(K, V, T, bool) (W, error),
) topology.Stream[K, W] {
	in, table := edge(s), plan.Opaque[plan.Edge[K, T]](t).Reveal()
	rekeyed := in.Rekeyed
	if in.Keys == nil {
		in.Keys = table.Keys
	}
	if rekeyed {
		in = repartition(in, op, name)
	}
	n := &plan.Node{Op: op, Name: name, Kind: plan.Lookup, EveryUpdate: true, Picks: true, Keys: plan.Framing(operator.KeyHeader[K])}
	b := declareJoin(n, in, table, hasFunc)
	options := plan.Options(b, n, opts, latestRows, operator.Grace, operator.MaxTimeJump, operator.AdvanceWhenIdle)
	timing := operator.TimingOf(b, n, options)
	how := plan.Time{Passive: true}
	if timing.Grace > 0 {
		how = plan.Time{Hold: plan.HoldFor(timing.Grace)}
	}
	n.Reach, n.Time, n.Unstorable = plan.AsOfRecord, timing.Declare(how), in.Values == nil
	if _, latest := options[latestRows]; latest {
		n.Reach, n.Time = plan.LatestRows, nil
	}
	checkLookupGrace(b, n, timing, table.Node)
	n.Stores = timing.Grace > 0
	if n.Stores && !rekeyed {
		in.RequireValues(n, "kstream")
	}
	n.Wire = func(scope *plan.Scope) error {
		j := &tableJoiner[K, V, T, W]{
			scope: scope, keys: operator.Keys[K](scope), table: operator.Table[K, T](scope, 1),
			out: outlet[K, W]{Pipe: operator.NewPipe[K, W](scope)}, left: left, f: f, grace: timing.Grace,
		}
		operator.Listen(scope, j.take)
		if n.Reach == plan.AsOfRecord {
			j.clock = scope.Watermark()
			j.past = operator.PastOf(scope, 1, j.earliest, func() int64 { return scope.Task.Quiet(j.clock.Timelines) })
		}
		if !n.Stores && !scope.Waits {
			return nil
		}
		return j.delay(operator.Values(scope, in.Values, scope.Changelog()))
	}
	return stream(plan.Edge[K, W]{Builder: b, Node: n, Keys: in.Keys})
}

// declareJoin adds a named step with two inputs.
func declareJoin[K, L, R any](n *plan.Node, left plan.Edge[K, L], right plan.Edge[K, R], hasFunc bool) *plan.Builder {
	b := cmp.Or(left.Builder, right.Builder)
	n.Parents, left.Builder = []*plan.Node{right.Node}, b
	left.Then(n)
	if right.Builder != b {
		// Built alone, it would silently lack the join and all after it.
		right.Builder.Errorf(n, plan.MixedBuilders)
	}
	b.Claim(n)
	b.Require(n, "the function", hasFunc)
	return b
}

func checkLookupGrace(b *plan.Builder, n *plan.Node, timing operator.Timing, table *plan.Node) {
	switch history, versioned := operator.ShortestHistory(table); {
	case timing.Grace == 0 && timing != operator.Timing{}:
		b.Errorf(n, "it takes the options MaxTimeJump and AdvanceWhenIdle only together with Grace")
	case timing.Grace == 0:
	case n.Reach == plan.LatestRows:
		b.Errorf(n, "with LatestRows it does not go by time, and has no use for a Grace; leave one of them out")
	case versioned && history < timing.Grace:
		b.Errorf(n, "its Grace of %v outlasts the table's history of %v; give topology.Versioned at least as much",
			time.Duration(timing.Grace)*time.Millisecond, time.Duration(history)*time.Millisecond)
	}
}

type tableJoiner[K, V, T, W any] struct {
	scope *plan.Scope
	keys  *operator.Codec[K]
	table *operator.Cell[K, T]
	past  operator.Past
	out   outlet[K, W]
	left  bool
	f     func(K, V, T, bool) (W, error)
	row   operator.Row[T]

	clock *task.Watermark
	grace int64

	// Records wait by time and serial, with a grace or for a table that is derived from them.
	waiting        *operator.Agenda
	releasing      int64 // the time of the record that has just come off the agenda, or task.Never
	serials        *operator.Serials
	values         *operator.Codec[V]
	serial, stored []byte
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
		j.row = operator.Row[T]{}
		return j.give(m)
	}
	id, err := j.keys.Encode(m.Key)
	if err != nil {
		return err
	}
	if j.clock != nil {
		j.clock.Saw(m.Time)
	}
	if j.waiting != nil && m.Time > j.due() {
		return j.hold(id, m)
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
	return j.out.give(operator.Message[K, W]{Key: m.Key, NullKey: m.NullKey, Value: value, Time: m.Time, Headers: m.Headers})
}

func (j *tableJoiner[K, V, T, W]) delay(values *operator.Codec[V]) (err error) {
	j.values, j.releasing = values, task.Never
	if j.serials, err = operator.OpenSerials(j.scope); err == nil {
		j.waiting, err = operator.NewAgenda(j.scope, 0, j.due, j.release)
	}
	return err
}

func (j *tableJoiner[K, V, T, W]) due() int64 { return j.clock.Ago(j.grace) }

// earliest returns the least time that the table may still be asked for.
func (j *tableJoiner[K, V, T, W]) earliest() int64 {
	switch {
	case j.clock.Now() == task.NoTime:
		return task.Plus(j.clock.Derive(0), -j.grace) // a partition that gets no records must not keep all its past
	case j.waiting == nil:
		return j.due()
	}
	return min(j.due(), j.waiting.Earliest(), j.releasing)
}

func (j *tableJoiner[K, V, T, W]) hold(id []byte, m *operator.Message[K, V]) error {
	value, err := j.values.Reuse(m.Value, m.Raw)
	if err == nil {
		j.serial, err = j.serials.Append(j.serial[:0])
	}
	if err != nil {
		return err
	}
	j.stored = appendWaiting(j.stored[:0], id, value, m.Headers)
	return j.waiting.Put(m.Time, j.serial, j.stored)
}

func (j *tableJoiner[K, V, T, W]) release(time int64, _, stored []byte) error {
	id, value, headers, err := cutWaiting(stored)
	if err != nil {
		return err
	}
	j.releasing = time
	defer func() { j.releasing = task.Never }()
	return resume(j.scope, j.keys, j.values, time, id, value, headers, func(m *operator.Message[K, V]) error { return j.join(id, m) })
}

// resume takes up a record that has waited in a store. Should that fail, it is this
// record that the policy leaves out, and not the one that moved the clock.
func resume[K, V any](scope *plan.Scope, keys *operator.Codec[K], values *operator.Codec[V], time int64, id, value, headers []byte,
	take func(*operator.Message[K, V]) error,
) (err error) {
	m := operator.Message[K, V]{Time: time}
	if m.Headers, err = operator.WaitingHeaders(headers); err != nil {
		return err
	}
	if m.Key, err = keys.Decode(id); err != nil {
		return err
	}
	if m.Value, err = values.Decode(value); err != nil {
		return operator.WithKey(scope.Task, m.Key, err)
	}
	return scope.Task.Forgo(id, value, func() error {
		return operator.WithKey(scope.Task, m.Key, task.Catch(func() error { return take(&m) }))
	})
}
