package ktable

import (
	"cmp"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
)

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
	return foreignJoin(edge(left), edge(right), joinKind{"ForeignKeyJoin", true, true}, name, ref, f != nil, opts,
		func(key K, m *match[L, R]) (V, error) { return f(key, m.Left, m.Right) })
}

// ForeignKeyLeftJoin has a row for each left row. Where that refers to nothing, or
// to a key that the right table lacks, f gets the zero value and false. See
// [ForeignKeyJoin] for how the rows meet.
func ForeignKeyLeftJoin[K, L, F, R, V any](left topology.Table[K, L], right topology.Table[F, R], name string,
	ref func(key K, left L) (F, bool), f func(key K, left L, right R, hasRight bool) (V, error), opts ...topology.Option,
) topology.Table[K, V] {
	return foreignJoin(edge(left), edge(right), joinKind{"ForeignKeyLeftJoin", true, false}, name, ref, f != nil, opts,
		func(key K, m *match[L, R]) (V, error) { return f(key, m.Left, m.Right, m.HasRight) })
}

// A match is what a foreign-key join's function is given. Its fields are exported
// for the read-only watch.
type match[L, R any] struct {
	Left     L
	Right    R
	HasRight bool
}

// foreignJoin declares two sub-topologies that feed each other. One has the left
// rows, and subscribes each to the key that it refers to. The other has the right
// rows, and answers a subscription when it comes and whenever its row changes.
//
// Each side is moved by a repartition of the join's own, not by that of its source.
// That costs a source nothing more, leaves the table's other readers where they
// are, and holds for a table whose rows do not lie by their whole keys.
func foreignJoin[K, L, F, R, V any](left plan.Edge[K, L], right plan.Edge[F, R], kind joinKind, name string,
	ref func(K, L) (F, bool), hasFunc bool, opts []topology.Option, f func(K, *match[L, R]) (V, error),
) topology.Table[K, V] {
	b := cmp.Or(left.Builder, right.Builder)
	part := func(suffix string) *plan.Node { return &plan.Node{Op: kind.op, Name: name + suffix} }
	lefts := operator.Repartition(operator.ToStream(left, &plan.Node{Op: "ToStream", Hidden: true}), part("-left"))
	rights := operator.Repartition(operator.ToStream(right, &plan.Node{Op: "ToStream", Hidden: true}), part("-right"))
	rightRows := operator.ToTable(rights, &plan.Node{Op: "Table", Name: rights.Node.Name})

	// The step that subscribes comes last in the graph, as it also takes the answers.
	// This one stands in for it, upstream of the subscriptions.
	subscriber := b.Add(&plan.Node{Op: kind.op, Hidden: true, Parents: []*plan.Node{lefts.Node}, Wire: func(scope *plan.Scope) error {
		scope.Provide(&outbox[F]{})
		return nil
	}})
	subscriptions := b.Add(channel(part("-subscriptions"), subscriber, right.Keys))
	answerer := b.Add(&plan.Node{
		Op: "Subscriptions", Name: subscriptions.Name, Kind: plan.Lookup, Stores: true, StoresKeys: true, Parents: []*plan.Node{subscriptions, rightRows.Node},
		Wire: func(scope *plan.Scope) error { return newAnswerer[K, F](scope, right.Values) },
	})
	answers := b.Add(channel(part("-answers"), answerer, left.Keys))
	n := b.Add(&plan.Node{
		Op: kind.op, Name: name, Kind: plan.Root, Table: true, Stores: true, Requeues: true, Parents: []*plan.Node{lefts.Node, subscriber, answers},
		Wire: func(scope *plan.Scope) error { return newReferrers(scope, kind, left.Values, right.Values, ref) },
	})

	b.ClaimWithParts(n, lefts.Node, rights.Node, subscriptions, answers)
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

	joined := derive(plan.Edge[K, match[L, R]]{Builder: b, Node: n}, kind.op, func(key K, from *operator.Row[match[L, R]], to *operator.Row[V]) (err error) {
		to.Present = true
		to.Value, err = f(key, &from.Value)
		return operator.FromUser(err)
	})
	joined.Name, joined.Hidden = name, true
	return table(plan.Edge[K, V]{Builder: b, Node: joined, Keys: left.Keys})
}

// An outbox is a step's way into the channel that follows it.
type outbox[K any] struct {
	task.Shuffle
	keys     *operator.Codec[K] // as the readers of the channel know them
	keyCheck *task.KeyCheck
}

// channel makes n a repartition of rows that its parent, which provides an outbox,
// writes itself. In each row, Key is the key that it is for and Member the key that
// it is from.
func channel[K any](n, parent *plan.Node, keys serde.Serde[K]) *plan.Node {
	n.Kind, n.Parents, n.Keys = plan.Shuffle, []*plan.Node{parent}, keys
	n.Send = func(scope *plan.Scope) error {
		out, _ := scope.Parent(0).(*outbox[K])
		*out = outbox[K]{scope.Task.Shuffle(scope.Topic()), operator.Keys[K](scope), scope.KeyCheck()}
		return nil
	}
	n.Wire = func(scope *plan.Scope) error {
		in := &groups{topic: scope.Topic()}
		scope.Provide(in)
		scope.Task.OnEveryRow(in.topic, scope.Label, whyEveryAnswer, func(row *task.Row) error {
			if row.Member == nil {
				return task.ErrMalformed
			}
			return in.send(row)
		})
		return nil
	}
	return n
}

const whyEveryAnswer = "a row of the foreign-key join would wait for its partner for good; mend the cause and start again"

// listen has a step take the rows of the channel that is one of its parents.
func listen(scope *plan.Scope, parent int, take func(*task.Row) error) {
	in, _ := scope.Parent(parent).(*groups)
	in.takers = append(in.takers, take)
}
