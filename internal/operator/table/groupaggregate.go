package table

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
)

// WireCount sets up the table of each group's number of rows.
func WireCount[G any](scope *plan.Scope) error {
	_, err := foldGroups(scope, serde.Int64(), func(_ G, change *task.Row, acc *Accumulator[int64]) error {
		acc.Value = acc.Rows + growth(change)
		return nil
	})
	return err
}

// WireGroupAggregate sets up the table of each group's accumulator.
func WireGroupAggregate[G, V, A any](valueSerde serde.Serde[V], accumulators serde.Serde[A], initial func() A, add, subtract func(G, V, A) (A, error)) func(*plan.Scope) error {
	return func(scope *plan.Scope) error {
		var values *operator.Codec[V]
		apply := func(f func(G, V, A) (A, error), key G, encoded []byte, acc *A) error {
			if encoded == nil {
				return nil
			}
			value, err := values.Decode(encoded)
			if err != nil {
				return err
			}
			*acc, err = f(key, value, *acc)
			return operator.FromUser(err)
		}
		topic, err := foldGroups(scope, accumulators, func(key G, change *task.Row, acc *Accumulator[A]) error {
			if acc.Rows == 0 {
				acc.Value = initial()
			}
			if err := apply(subtract, key, change.Old, &acc.Value); err != nil {
				return err
			}
			return apply(add, key, change.Value, &acc.Value)
		})
		values = operator.Values(scope, valueSerde, topic)
		return err
	}
}

// foldGroups applies each change to its group's accumulator, and returns the changes' topic.
func foldGroups[G, A any](scope *plan.Scope, accumulators serde.Serde[A], apply func(G, *task.Row, *Accumulator[A]) error) (topic string, err error) {
	aggregate, err := NewAggregate[G](scope, accumulators)
	keys := operator.Keys[G](scope)
	var key G
	return operator.ListenToRows(scope, 0, func(change *task.Row) (err error) {
		if key, err = keys.Decode(change.Key); err != nil {
			return err
		}
		return aggregate.Update(change.Key, &key, change.Time, len(change.Value), func(acc *Accumulator[A]) error {
			err := apply(key, change, acc)
			acc.Rows += growth(change)
			return err
		})
	}), err
}

// growth returns the number of rows that a change adds to its group.
func growth(change *task.Row) (rows int64) {
	if change.Value != nil {
		rows++
	}
	if change.Old != nil {
		rows--
	}
	return rows
}
