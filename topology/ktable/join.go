package ktable

import (
	"cmp"

	"github.com/weirstreams/weir/internal/operator/join"
	"github.com/weirstreams/weir/internal/operator/table"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/topology"
)

// Join has a row for each key that both tables have.
//
// If either table has been through a repartition, as a regrouped one has, weir
// repartitions the other too, and the join is right however its topics were
// written. Otherwise they are joined where they lie. They must then have the
// same partition count, partitioner and key schema id; each record is checked,
// and one that the join would miss stops the app.
func Join[K, L, R, V any](left topology.Table[K, L], right topology.Table[K, R],
	f func(key K, left L, right R) (V, error), opts ...topology.Option,
) topology.Table[K, V] {
	return joinTables(left, right, join.Kind{Op: "Join", NeedsLeft: true, NeedsRight: true}, f != nil, opts, func(key K, l *table.Row[L], r *table.Row[R]) (V, error) {
		return f(key, l.Value, r.Value)
	})
}

// LeftJoin has a row for each key of the left table. Where the right has none,
// f gets the zero value and false. See [Join] for how the rows meet.
func LeftJoin[K, L, R, V any](left topology.Table[K, L], right topology.Table[K, R],
	f func(key K, left L, right R, hasRight bool) (V, error), opts ...topology.Option,
) topology.Table[K, V] {
	return joinTables(left, right, join.Kind{Op: "LeftJoin", NeedsLeft: true}, f != nil, opts, func(key K, l *table.Row[L], r *table.Row[R]) (V, error) {
		return f(key, l.Value, r.Value, r.Present)
	})
}

// OuterJoin has a row for each key that either table has. For the side that has
// none, f gets the zero value and false. See [Join] for how the rows meet.
func OuterJoin[K, L, R, V any](left topology.Table[K, L], right topology.Table[K, R],
	f func(key K, left L, hasLeft bool, right R, hasRight bool) (V, error), opts ...topology.Option,
) topology.Table[K, V] {
	return joinTables(left, right, join.Kind{Op: "OuterJoin"}, f != nil, opts, func(key K, l *table.Row[L], r *table.Row[R]) (V, error) {
		return f(key, l.Value, l.Present, r.Value, r.Present)
	})
}

func joinTables[K, L, R, V any](leftTable topology.Table[K, L], rightTable topology.Table[K, R], kind join.Kind, hasFunc bool,
	opts []topology.Option, f func(K, *table.Row[L], *table.Row[R]) (V, error),
) topology.Table[K, V] {
	left, right := edge(leftTable), edge(rightTable)
	b := cmp.Or(left.Builder, right.Builder)
	n := b.Add(&plan.Node{Op: kind.Op, Kind: plan.Join, Table: true, Parents: []*plan.Node{left.Node, right.Node}})
	if right.Builder != b {
		// Built alone, it would silently lack the join and all after it.
		right.Builder.Errorf(n, plan.MixedBuilders)
	}
	b.Require(n, "the function", hasFunc)
	plan.Options(b, n, opts)
	n.Wire = join.WireTables(kind, f)
	return asTable(plan.Edge[K, V]{Builder: b, Node: n, Keys: left.Keys})
}
