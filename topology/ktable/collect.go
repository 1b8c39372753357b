package ktable

import (
	"slices"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/state"
	"github.com/weirstreams/weir/topology"
)

// Collect gives the list of each group's values. Its store, which has the given
// name, holds a row for each value, so adding one costs the same however many
// the group has.
//
// A list is in the order of the keys that its rows had before [GroupBy]: strings
// bytewise, numbers by value, structs field by field. The option [OrderBy] gives
// another order.
//
// The lists carry a serde made from that of the values, so they can be regrouped
// and collected in their turn.
func Collect[G, V any](g Grouped[G, V], name string, opts ...topology.Option) topology.Table[G, []V] {
	b, n := g.in.Builder, &plan.Node{Op: "Collect", Name: name, ReadsRows: true}
	var compare func(a, b V) int
	consume(g, n, func(scope *plan.Scope, topic string) (take func(*task.Row) error, err error) {
		c := &collector[G, V]{store: scope.Store(), values: operator.Values(scope, g.in.Values, topic), compare: compare}
		c.root, err = operator.NewRoot[G](scope, c.load)
		return c.take, err
	})
	g.in.RequireValues(n, "ktable")
	if order, ok := plan.Options(b, n, opts, orderBy)[orderBy]; ok {
		compare, _ = order.(func(a, b V) int)
		if compare == nil {
			b.Errorf(n, "OrderBy needs a %T that is not nil, and was given a %T", compare, order)
		}
	}
	n.Reading = operator.NewReading[G, []V](sortedList[V]{operator.ListSerde[V]{Items: g.in.Values}, compare}, readGroup)
	n.Reading.Grouped, n.Reading.Items = true, readItems
	return table(plan.Edge[G, []V]{Builder: b, Node: n, Keys: g.in.Keys, Values: operator.ListSerde[V]{Items: g.in.Values}})
}

const orderBy = "OrderBy"

// OrderBy makes [Collect] sort each list by compare. Values that it finds equal
// stay in the order of their keys.
func OrderBy[V any](compare func(a, b V) int) topology.Option {
	return topology.Option(plan.Hide(plan.Option{Name: orderBy, Value: compare}))
}

type collector[G, V any] struct {
	store   *state.Store
	root    *operator.Root[G]
	values  *operator.Codec[V]
	compare func(a, b V) int

	key, value []byte
	list       []V
}

// take stores a value's bytes as they came; they are decoded only for a list.
func (c *collector[G, V]) take(change *task.Row) error {
	c.key = append(operator.GroupKey(c.key, change.Key), change.Member...)
	if err := c.root.History.Before(c.key, change.Time); err != nil {
		return err
	}
	const existed = true // to learn whether the group was empty would take a scan
	if change.Value == nil {
		c.store.Put(c.key, nil)
		return c.root.Touch(change.Key, nil, existed, change.Time)
	}
	c.value = append(operator.AppendStamp(c.value[:0], change.Time), change.Value...)
	c.store.Put(c.key, c.value)
	// The row has the time, so a group that is owed already need not be recorded again.
	return c.root.Touch(change.Key, nil, existed, 0)
}

func (c *collector[G, V]) load(id []byte, row *operator.Row[[]V]) error {
	c.key = operator.GroupKey(c.key, id)
	err := c.root.History.Scan(c.key, func(_, stored []byte) error {
		time, encoded, err := operator.CutStamp(stored)
		if err != nil {
			return err
		}
		value, err := c.values.Decode(encoded)
		c.list, row.Time = append(c.list, value), max(row.Time, time)
		return err
	})
	row.Present = len(c.list) > 0
	if row.Present {
		row.Value = slices.Clip(slices.Clone(c.list)) // clipped, so that joiners may append to it
	}
	clear(c.list)
	c.list = c.list[:0]
	if c.compare != nil && err == nil {
		slices.SortStableFunc(row.Value, c.compare)
	}
	return err
}

// readGroup is load for a query. It gives the values as an operator.ListSerde writes them.
func readGroup(p *state.Snapshot, key []byte, large int) (list []byte, latest int64, err error) {
	err = p.Scan(key, func(_, stored []byte) error {
		time, encoded, err := operator.CutStamp(stored)
		if len(list)+len(encoded) > large {
			list = nil
			return plan.ErrLargeGroup
		}
		if list == nil {
			list = []byte{operator.ListFormat}
		}
		list, latest = task.AppendField(list, encoded), max(latest, time)
		return err
	})
	return list, latest, err
}

func readItems(p *state.Snapshot, key []byte, visit func(item []byte) error) error {
	return p.Scan(key, func(_, stored []byte) error {
		_, encoded, err := operator.CutStamp(stored)
		if err != nil {
			return err
		}
		return visit(encoded)
	})
}
