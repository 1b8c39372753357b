package ktable

import (
	"cmp"

	"github.com/weirstreams/weir/internal/operator"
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
	return join(left, right, joinKind{"Join", true, true}, f != nil, opts, func(key K, l *operator.Row[L], r *operator.Row[R]) (V, error) {
		return f(key, l.Value, r.Value)
	})
}

// LeftJoin has a row for each key of the left table. Where the right has none,
// f gets the zero value and false. See [Join] for how the rows meet.
func LeftJoin[K, L, R, V any](left topology.Table[K, L], right topology.Table[K, R],
	f func(key K, left L, right R, hasRight bool) (V, error), opts ...topology.Option,
) topology.Table[K, V] {
	return join(left, right, joinKind{"LeftJoin", true, false}, f != nil, opts, func(key K, l *operator.Row[L], r *operator.Row[R]) (V, error) {
		return f(key, l.Value, r.Value, r.Present)
	})
}

// OuterJoin has a row for each key that either table has. For the side that has
// none, f gets the zero value and false. See [Join] for how the rows meet.
func OuterJoin[K, L, R, V any](left topology.Table[K, L], right topology.Table[K, R],
	f func(key K, left L, hasLeft bool, right R, hasRight bool) (V, error), opts ...topology.Option,
) topology.Table[K, V] {
	return join(left, right, joinKind{"OuterJoin", false, false}, f != nil, opts, func(key K, l *operator.Row[L], r *operator.Row[R]) (V, error) {
		return f(key, l.Value, l.Present, r.Value, r.Present)
	})
}

type joinKind struct {
	op                    string
	needsLeft, needsRight bool
}

func (k joinKind) hasRow(left, right bool) bool {
	return (left || !k.needsLeft) && (right || !k.needsRight) && (left || right)
}

func join[K, L, R, V any](leftTable topology.Table[K, L], rightTable topology.Table[K, R], kind joinKind, hasFunc bool,
	opts []topology.Option, f func(K, *operator.Row[L], *operator.Row[R]) (V, error),
) topology.Table[K, V] {
	left, right := edge(leftTable), edge(rightTable)
	b := cmp.Or(left.Builder, right.Builder)
	n := b.Add(&plan.Node{Op: kind.op, Kind: plan.Join, Table: true, Parents: []*plan.Node{left.Node, right.Node}})
	if right.Builder != b {
		// Built alone, it would silently lack the join and all after it.
		right.Builder.Errorf(n, plan.MixedBuilders)
	}
	b.Require(n, "the function", hasFunc)
	plan.Options(b, n, opts)
	n.Wire = func(scope *plan.Scope) error {
		j := &joiner[K, L, R, V]{kind, scope, operator.Table[K, L](scope, 0), operator.Table[K, R](scope, 1), f}
		scope.Provide(&operator.Cell[K, V]{Settler: j.left.Settler, Changed: j.changed, Existed: j.existed, Load: j.load})
		return nil
	}
	return table(plan.Edge[K, V]{Builder: b, Node: n, Keys: left.Keys})
}

// A joiner asks for the right side only if the left leaves the answer open.
type joiner[K, L, R, V any] struct {
	joinKind
	scope *plan.Scope
	left  *operator.Cell[K, L]
	right *operator.Cell[K, R]
	f     func(K, *operator.Row[L], *operator.Row[R]) (V, error)
}

func (j *joiner[K, L, R, V]) changed() bool { return j.left.Changed() || j.right.Changed() }

func (j *joiner[K, L, R, V]) existed() (bool, error) {
	left, err := j.left.Had()
	if err != nil || j.hasRow(left, false) == j.hasRow(left, true) {
		return left, err
	}
	right, err := j.right.Had()
	return j.hasRow(left, right), err
}

func (j *joiner[K, L, R, V]) load(row *operator.Row[V]) error {
	left, err := j.left.Row()
	row.Time = left.Time
	if err != nil || !j.hasRow(left.Present, true) {
		return err
	}
	right, err := j.right.Row()
	row.Time = max(left.Time, right.Time)
	if err != nil || !j.hasRow(left.Present, right.Present) {
		return err
	}
	j.scope.Enter()
	row.Present = true
	watchLeft, watchRight := operator.WatchValue(j.scope, &left.Value), operator.WatchValue(j.scope, &right.Value)
	row.Value, err = j.f(j.left.Settler.Key, left, right)
	return watchLeft.End(watchRight.End(operator.FromUser(err)))
}
