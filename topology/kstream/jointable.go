package kstream

import (
	"cmp"
	"time"

	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/internal/flow"
	"github.com/weirstreams/weir/internal/graph"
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
func LatestRows() topology.Option { return topology.Option(graph.Hide(graph.Option{Name: latestRows})) }

func joinTable[K, V, T, W any](s topology.Stream[K, V], t topology.Table[K, T], op, name string, left, hasFunc bool,
	opts []topology.Option, f func(K, V, T, bool) (W, error),
) topology.Stream[K, W] {
	in, table := edge(s), graph.Opaque[graph.Edge[K, T]](t).Reveal()
	rekeyed := in.Rekeyed
	if in.Keys == nil {
		in.Keys = table.Keys
	}
	if rekeyed {
		in = repartition(in, op, name)
	}
	n := &graph.Node{Op: op, Name: name, Kind: graph.Lookup, EveryUpdate: true, Picks: true, Keys: graph.Framing(flow.KeyHeader[K])}
	b := declareJoin(n, in, table, hasFunc)
	options := graph.Options(b, n, opts, latestRows, flow.Grace, flow.MaxTimeJump, flow.AdvanceWhenIdle)
	timing := flow.TimingOf(b, n, options)
	how := graph.Time{Passive: true}
	if timing.Grace > 0 {
		how = graph.Time{Hold: graph.HoldFor(timing.Grace)}
	}
	n.Reach, n.Time, n.Unstorable = graph.AsOfRecord, timing.Declare(how), in.Values == nil
	if _, latest := options[latestRows]; latest {
		n.Reach, n.Time = graph.LatestRows, nil
	}
	checkLookupGrace(b, n, timing, table.Node)
	n.Stores = timing.Grace > 0
	if n.Stores && !rekeyed {
		in.RequireValues(n, "kstream")
	}
	n.Wire = func(scope *graph.Scope) error {
		j := &tableJoiner[K, V, T, W]{
			scope: scope, keys: flow.Keys[K](scope), table: flow.Table[K, T](scope, 1),
			out: outlet[K, W]{Pipe: flow.NewPipe[K, W](scope)}, left: left, f: f, grace: timing.Grace,
		}
		flow.Listen(scope, j.take)
		if n.Reach == graph.AsOfRecord {
			j.clock = scope.Watermark()
			j.past = flow.PastOf(scope, 1, j.earliest, func() int64 { return scope.Task.Quiet(j.clock.Timelines) })
		}
		if !n.Stores && !scope.Waits {
			return nil
		}
		return j.delay(flow.Values(scope, in.Values, scope.Changelog()))
	}
	return stream(graph.Edge[K, W]{Builder: b, Node: n, Keys: in.Keys})
}

// declareJoin adds a named step with two inputs.
func declareJoin[K, L, R any](n *graph.Node, left graph.Edge[K, L], right graph.Edge[K, R], hasFunc bool) *graph.Builder {
	b := cmp.Or(left.Builder, right.Builder)
	n.Parents, left.Builder = []*graph.Node{right.Node}, b
	left.Then(n)
	if right.Builder != b {
		// Built alone, it would silently lack the join and all after it.
		right.Builder.Errorf(n, graph.MixedBuilders)
	}
	b.Claim(n)
	b.Require(n, "the function", hasFunc)
	return b
}

func checkLookupGrace(b *graph.Builder, n *graph.Node, timing flow.Timing, table *graph.Node) {
	switch history, versioned := flow.ShortestHistory(table); {
	case timing.Grace == 0 && timing != flow.Timing{}:
		b.Errorf(n, "it takes the options MaxTimeJump and AdvanceWhenIdle only together with Grace")
	case timing.Grace == 0:
	case n.Reach == graph.LatestRows:
		b.Errorf(n, "with LatestRows it does not go by time, and has no use for a Grace; leave one of them out")
	case versioned && history < timing.Grace:
		b.Errorf(n, "its Grace of %v outlasts the table's history of %v; give topology.Versioned at least as much",
			time.Duration(timing.Grace)*time.Millisecond, time.Duration(history)*time.Millisecond)
	}
}

type tableJoiner[K, V, T, W any] struct {
	scope *graph.Scope
	keys  *flow.Codec[K]
	table *flow.Cell[K, T]
	past  flow.Past
	out   outlet[K, W]
	left  bool
	f     func(K, V, T, bool) (W, error)
	row   flow.Row[T]

	clock *engine.Watermark
	grace int64

	// Records wait by time and serial, with a grace or for a table that is derived from them.
	waiting        *flow.Agenda
	releasing      int64 // the time of the record that has just come off the agenda, or engine.Never
	serials        *flow.Serials
	values         *flow.Codec[V]
	serial, stored []byte
}

func (j *tableJoiner[K, V, T, W]) take(m *flow.Message[K, V]) error {
	switch {
	case m.NullKey && !j.left:
		j.scope.Drop(flow.NoKey)
		return nil
	case m.NullValue:
		j.scope.Drop(flow.NoValue)
		return nil
	case m.NullKey:
		j.row = flow.Row[T]{}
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

func (j *tableJoiner[K, V, T, W]) join(id []byte, m *flow.Message[K, V]) (err error) {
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

func (j *tableJoiner[K, V, T, W]) give(m *flow.Message[K, V]) error {
	j.scope.Enter()
	watchValue, watchRow := flow.WatchValue(j.scope, &m.Value), flow.WatchValue(j.scope, &j.row.Value)
	value, err := j.f(m.Key, m.Value, j.row.Value, j.row.Present)
	if err = watchValue.End(watchRow.End(flow.FromUser(err))); err != nil {
		return err
	}
	return j.out.give(flow.Message[K, W]{Key: m.Key, NullKey: m.NullKey, Value: value, Time: m.Time, Headers: m.Headers})
}

func (j *tableJoiner[K, V, T, W]) delay(values *flow.Codec[V]) (err error) {
	j.values, j.releasing = values, engine.Never
	if j.serials, err = flow.OpenSerials(j.scope); err == nil {
		j.waiting, err = flow.NewAgenda(j.scope, 0, j.due, j.release)
	}
	return err
}

func (j *tableJoiner[K, V, T, W]) due() int64 { return j.clock.Ago(j.grace) }

// earliest returns the least time that the table may still be asked for.
func (j *tableJoiner[K, V, T, W]) earliest() int64 {
	switch {
	case j.clock.Now() == engine.NoTime:
		return engine.Plus(j.clock.Derive(0), -j.grace) // a partition that gets no records must not keep all its past
	case j.waiting == nil:
		return j.due()
	}
	return min(j.due(), j.waiting.Earliest(), j.releasing)
}

func (j *tableJoiner[K, V, T, W]) hold(id []byte, m *flow.Message[K, V]) error {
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
	defer func() { j.releasing = engine.Never }()
	return resume(j.scope, j.keys, j.values, time, id, value, headers, func(m *flow.Message[K, V]) error { return j.join(id, m) })
}

// resume takes up a record that has waited in a store. Should that fail, it is this
// record that the policy leaves out, and not the one that moved the clock.
func resume[K, V any](scope *graph.Scope, keys *flow.Codec[K], values *flow.Codec[V], time int64, id, value, headers []byte,
	take func(*flow.Message[K, V]) error,
) (err error) {
	m := flow.Message[K, V]{Time: time}
	if m.Headers, err = flow.WaitingHeaders(headers); err != nil {
		return err
	}
	if m.Key, err = keys.Decode(id); err != nil {
		return err
	}
	if m.Value, err = values.Decode(value); err != nil {
		return flow.WithKey(scope.Task, m.Key, err)
	}
	return scope.Task.Forgo(id, value, func() error {
		return flow.WithKey(scope.Task, m.Key, engine.Catch(func() error { return take(&m) }))
	})
}
