package join

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/table"
	"github.com/weirstreams/weir/internal/plan"
)

// A Kind says which sides a row of a join of tables needs.
type Kind struct {
	Op                    string
	NeedsLeft, NeedsRight bool
}

func (k Kind) hasRow(left, right bool) bool {
	return (left || !k.NeedsLeft) && (right || !k.NeedsRight) && (left || right)
}

// WireTables sets up the join of two tables by their keys.
func WireTables[K, L, R, V any](scope *plan.Scope, kind Kind, f func(K, *table.Row[L], *table.Row[R]) (V, error)) error {
	j := &joiner[K, L, R, V]{kind, scope, table.Parent[K, L](scope, 0), table.Parent[K, R](scope, 1), f}
	scope.Provide(&table.View[K, V]{Flusher: j.left.Flusher, Changed: j.changed, Existed: j.existed, Load: j.load})
	return nil
}

// A joiner asks for the right side only if the left leaves the result open.
type joiner[K, L, R, V any] struct {
	Kind
	scope *plan.Scope
	left  *table.View[K, L]
	right *table.View[K, R]
	f     func(K, *table.Row[L], *table.Row[R]) (V, error)
}

func (j *joiner[K, L, R, V]) changed(key *table.Key[K]) bool {
	return j.left.Changed(key) || j.right.Changed(key)
}

func (j *joiner[K, L, R, V]) existed(key *table.Key[K]) (bool, error) {
	left, err := j.left.Had(key)
	if err != nil || j.hasRow(left, false) == j.hasRow(left, true) {
		return left, err
	}
	right, err := j.right.Had(key)
	return j.hasRow(left, right), err
}

func (j *joiner[K, L, R, V]) load(key *table.Key[K], row *table.Row[V]) error {
	left, err := j.left.Row(key)
	row.Time = left.Time
	if err != nil || !j.hasRow(left.Present, true) {
		return err
	}
	right, err := j.right.Row(key)
	row.Time = max(left.Time, right.Time)
	if err != nil || !j.hasRow(left.Present, right.Present) {
		return err
	}
	j.scope.Enter()
	row.Present = true
	watchLeft, watchRight := operator.WatchValue(j.scope, &left.Value), operator.WatchValue(j.scope, &right.Value)
	row.Value, err = j.f(key.Value, left, right)
	return watchLeft.End(watchRight.End(operator.FromUser(err)))
}
