package ktable

import (
	"cmp"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/join"
	"github.com/weirstreams/weir/internal/operator/table"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/topology"
)

// Join has a row for each key that both tables have.
//
// If either table has been through a repartition, as a regrouped one has, weir
// repartitions the other too, and the join is right however its topics were
// written. Otherwise they must be co-partitioned: they need the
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
	n := b.Add(&plan.Node{Op: kind.Op, Kind: plan.Join, Table: true, LeftKeys: kind.NeedsLeft, Parents: []*plan.Node{left.Node, right.Node}})
	if right.Builder != b {
		// Built alone, it would silently lack the join and all after it.
		right.Builder.Errorf(n, plan.MixedBuilders)
	}
	b.Require(n, "the function", hasFunc)
	plan.Options(b, n, opts)
	n.Wire = func(s *plan.Scope) error { return join.WireTables(s, kind, f) }
	return asTable(plan.Edge[K, V]{Builder: b, Node: n, Keys: left.Keys})
}

// ForeignKeyJoin has a row, under the left key, for each left row that refers to
// a row of the right table. Ref gives the key that a left row refers to, or false
// for none. The name starts those of the join's stores and internal topics.
//
// Both tables are repartitioned, so their partitioners, partition counts and key
// schema ids do not matter, and they may be the same table.
//
// A row that comes to refer to another key keeps its last result until that key's
// row has been fetched. A change to a right row reaches the rows that refer to it
// over as many commits as that takes, and merges with later ones if they come faster.
func ForeignKeyJoin[K, L, F, R, V any](left topology.Table[K, L], right topology.Table[F, R], name string,
	ref func(key K, left L) (F, bool), f func(key K, left L, right R) (V, error), opts ...topology.Option,
) topology.Table[K, V] {
	return foreignJoin(edge(left), edge(right), join.Kind{Op: "ForeignKeyJoin", NeedsLeft: true, NeedsRight: true}, name, ref, f != nil, opts,
		func(key K, m *join.Match[L, R]) (V, error) { return f(key, m.Left, m.Right) })
}

// ForeignKeyLeftJoin has a row for each left row. Where that refers to nothing, or
// to a key that the right table lacks, f gets the zero value and false. See
// [ForeignKeyJoin] for how the rows meet.
func ForeignKeyLeftJoin[K, L, F, R, V any](left topology.Table[K, L], right topology.Table[F, R], name string,
	ref func(key K, left L) (F, bool), f func(key K, left L, right R, hasRight bool) (V, error), opts ...topology.Option,
) topology.Table[K, V] {
	return foreignJoin(edge(left), edge(right), join.Kind{Op: "ForeignKeyLeftJoin", NeedsLeft: true}, name, ref, f != nil, opts,
		func(key K, m *join.Match[L, R]) (V, error) { return f(key, m.Left, m.Right, m.HasRight) })
}

// foreignJoin declares two sub-topologies that feed each other. One has the left
// rows, and subscribes each to the key that it refers to. The other has the right
// rows, and responds to a subscription when it comes and whenever its row changes.
//
// Each side is moved by a repartition of the join's own, not by that of its source.
// That costs a source nothing more, leaves the table's other readers where they
// are, and holds for a table whose rows do not lie by their whole keys.
func foreignJoin[K, L, F, R, V any](left plan.Edge[K, L], right plan.Edge[F, R], kind join.Kind, name string,
	ref func(K, L) (F, bool), hasFunc bool, opts []topology.Option, f func(K, *join.Match[L, R]) (V, error),
) topology.Table[K, V] {
	b := cmp.Or(left.Builder, right.Builder)
	part := func(suffix string) *plan.Node { return &plan.Node{Op: kind.Op, Name: name + suffix} }
	lefts := operator.Repartition(table.ToStream(left, &plan.Node{Op: "ToStream", Hidden: true}), part("-left"))
	rights := operator.Repartition(table.ToStream(right, &plan.Node{Op: "ToStream", Hidden: true}), part("-right"))
	rightRows := table.ToTable(rights, &plan.Node{Op: "Table", Name: rights.Node.Name})

	// The step that subscribes comes last in the graph, as it also takes the responses.
	// This one stands in for it, upstream of the subscriptions.
	subscriber := b.Add(&plan.Node{Op: kind.Op, Hidden: true, Parents: []*plan.Node{lefts.Node}, Wire: join.WireSubscriber[F]})
	subscriptions := b.Add(join.Channel(part("-subscriptions"), subscriber, right.Keys))
	rightHalf := b.Add(&plan.Node{
		Op: "Subscriptions", Name: subscriptions.Name, Kind: plan.Lookup, Stores: true, StoresKeys: true, Parents: []*plan.Node{subscriptions, rightRows.Node},
		Wire: func(s *plan.Scope) error { return join.WireForeignRight[K, F](s, right.Values) },
	})
	responses := b.Add(join.Channel(part("-answers"), rightHalf, left.Keys))
	n := b.Add(&plan.Node{
		Op: kind.Op, Name: name, Kind: plan.Root, Table: true, Stores: true, Requeues: true, Parents: []*plan.Node{lefts.Node, subscriber, responses},
		Wire: func(s *plan.Scope) error { return join.WireForeignLeft(s, kind, left.Values, right.Values, ref) },
	})

	b.ClaimWithParts(n, lefts.Node, rights.Node, subscriptions, responses)
	if right.Builder != b {
		right.Builder.Errorf(n, plan.MixedBuilders)
	}
	if left.Values == nil {
		b.Errorf(n, "its left table's values have no serde; wrap that table in ktable.WithValueSerde")
	}
	if right.Values == nil {
		b.Errorf(n, "its right table's values have no serde; wrap that table in ktable.WithValueSerde")
	}
	b.Require(n, "the function that gives the foreign key", ref != nil)
	b.Require(n, "the function that joins", hasFunc)
	plan.Options(b, n, opts)

	joined := table.Derive(plan.Edge[K, join.Match[L, R]]{Builder: b, Node: n}, kind.Op, func(key K, from *table.Row[join.Match[L, R]], to *table.Row[V]) (err error) {
		to.Present = true
		to.Value, err = f(key, &from.Value)
		return operator.FromUser(err)
	})
	joined.Name, joined.Hidden = name, true
	return asTable(plan.Edge[K, V]{Builder: b, Node: joined, Keys: left.Keys})
}
