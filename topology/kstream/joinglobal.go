package kstream

import (
	"github.com/weirstreams/weir/internal/operator/join"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/topology"
)

// JoinGlobal joins each record to the row of a global table whose key pick gives.
// A record for which pick returns false, or whose row is absent, gives nothing.
// The result keeps the record's key, time and headers, and nothing is repartitioned.
//
// The row is the one that the instance has at that moment, whatever the record's
// time, and a change to the table gives no result by itself. A record with a null
// value is dropped and counted.
func JoinGlobal[K, V, G, T, W any](s topology.Stream[K, V], t topology.GlobalTable[G, T], pick func(K, V) (G, bool),
	f func(key K, value V, row T) (W, error), opts ...topology.Option,
) topology.Stream[K, W] {
	var either func(K, V, T, bool) (W, error)
	if f != nil {
		either = func(key K, value V, row T, _ bool) (W, error) { return f(key, value, row) }
	}
	return joinGlobal(edge(s), t, "JoinGlobal", false, pick, either, opts)
}

// LeftJoinGlobal is [JoinGlobal] with a result for a record that has no row too.
func LeftJoinGlobal[K, V, G, T, W any](s topology.Stream[K, V], t topology.GlobalTable[G, T], pick func(K, V) (G, bool),
	f func(key K, value V, row T, hasRow bool) (W, error), opts ...topology.Option,
) topology.Stream[K, W] {
	return joinGlobal(edge(s), t, "LeftJoinGlobal", true, pick, f, opts)
}

func joinGlobal[K, V, G, T, W any](in plan.Edge[K, V], t topology.GlobalTable[G, T], op string, left bool, pick func(K, V) (G, bool),
	f func(K, V, T, bool) (W, error), opts []topology.Option,
) topology.Stream[K, W] {
	global := plan.Opaque[plan.Edge[G, T]](t).Reveal()
	n := in.Then(&plan.Node{Op: op, Global: global.Node, EveryUpdate: true, Picks: true})
	in.Builder.Require(n, "the global table", global.Node != nil)
	in.Builder.Require(n, "the function that picks the key", pick != nil)
	in.Builder.Require(n, "the f function", f != nil)
	plan.Options(in.Builder, n, opts)
	n.Wire = join.WireGlobal(global, left, pick, f)
	return stream(plan.Edge[K, W]{Builder: in.Builder, Node: n, Keys: in.Keys, Rekeyed: in.Rekeyed})
}
