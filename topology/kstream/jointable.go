package kstream

import (
	"cmp"
	"time"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/join"
	"github.com/weirstreams/weir/internal/operator/table"
	"github.com/weirstreams/weir/internal/plan"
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
// topic is partitioned as the table's is, and the table is read with no repartition.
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

const latestRows = "LatestRows"

// LatestRows makes [JoinTable] or [LeftJoinTable] read the table to its end first, and
// give each record the latest row, whatever their times. A replay may then give other
// results than the live run did.
func LatestRows() topology.Option { return topology.Option(plan.Hide(plan.Option{Name: latestRows})) }

func joinTable[K, V, T, W any](s topology.Stream[K, V], t topology.Table[K, T], op, name string, left, hasFunc bool,
	opts []topology.Option, f func(K, V, T, bool) (W, error),
) topology.Stream[K, W] {
	in, rows := edge(s), plan.Opaque[plan.Edge[K, T]](t).Reveal()
	rekeyed := in.Rekeyed
	if in.Keys == nil {
		in.Keys = rows.Keys
	}
	if rekeyed {
		in = repartition(in, op, name)
	}
	n := &plan.Node{Op: op, Name: name, Kind: plan.Lookup, EveryUpdate: true, Picks: true, Keys: plan.Framing(operator.KeyHeader[K])}
	b := declareJoin(n, in, rows, hasFunc)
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
	checkLookupGrace(b, n, timing, rows.Node)
	n.Stores = timing.Grace > 0
	if n.Stores && !rekeyed {
		in.RequireValues(n, "kstream")
	}
	n.Wire = func(s *plan.Scope) error { return join.WireStreamTable(s, in.Values, left, f) }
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

func checkLookupGrace(b *plan.Builder, n *plan.Node, timing operator.Timing, rows *plan.Node) {
	switch history, versioned := table.ShortestHistory(rows); {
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

// JoinGlobal joins each record to the row of a global table whose key pick gives.
// A record for which pick returns false, or whose row is absent, gives nothing.
// The result keeps the record's key, time and headers, and nothing is repartitioned.
//
// The row is the one that the instance has at that moment, whatever the record's
// time, and a change to the table gives no result by itself. A record with a null
// value is dropped and counted.
func JoinGlobal[K, V, G, T, W any](s topology.Stream[K, V], t topology.GlobalTable[G, T], pick func(K, V) (G, bool),
	join func(key K, value V, row T) (W, error), opts ...topology.Option,
) topology.Stream[K, W] {
	return joinGlobal(edge(s), t, "JoinGlobal", false, pick, join != nil, opts, func(key K, value V, row T, _ bool) (W, error) { return join(key, value, row) })
}

// LeftJoinGlobal is [JoinGlobal] with a result for a record that has no row too.
func LeftJoinGlobal[K, V, G, T, W any](s topology.Stream[K, V], t topology.GlobalTable[G, T], pick func(K, V) (G, bool),
	join func(key K, value V, row T, hasRow bool) (W, error), opts ...topology.Option,
) topology.Stream[K, W] {
	return joinGlobal(edge(s), t, "LeftJoinGlobal", true, pick, join != nil, opts, join)
}

func joinGlobal[K, V, G, T, W any](in plan.Edge[K, V], t topology.GlobalTable[G, T], op string, left bool, pick func(K, V) (G, bool),
	hasFunc bool, opts []topology.Option, f func(K, V, T, bool) (W, error),
) topology.Stream[K, W] {
	global := plan.Opaque[plan.Edge[G, T]](t).Reveal()
	n := in.Then(&plan.Node{Op: op, Global: global.Node, EveryUpdate: true, Picks: true})
	in.Builder.Require(n, "the global table", global.Node != nil)
	in.Builder.Require(n, "the function that picks the key", pick != nil)
	in.Builder.Require(n, "the join function", hasFunc)
	plan.Options(in.Builder, n, opts)
	n.Wire = func(s *plan.Scope) error { return join.WireGlobal(s, global, left, pick, f) }
	return stream(plan.Edge[K, W]{Builder: in.Builder, Node: n, Keys: in.Keys, Rekeyed: in.Rekeyed})
}
