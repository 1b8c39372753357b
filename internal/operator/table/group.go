package table

import (
	"bytes"
	"reflect"
	"slices"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
)

// WireRegrouper sets up the writing half of a table's GroupBy.
func WireRegrouper[K, V, G any](scope *plan.Scope, values serde.Serde[V], pick func(K, V) (G, bool)) error {
	rows := Parent[K, V](scope, 0)
	r := &regrouper[K, V, G]{
		scope: scope, pick: pick, groups: operator.Keys[G](scope), shuffle: scope.Task.Outputs.Shuffle(scope.Topic()),
		sendsMember: slices.ContainsFunc(scope.Children, func(s *plan.Step) bool { return s.ReadsRows }),
		keepsValue:  slices.ContainsFunc(scope.Children, func(s *plan.Step) bool { return s.ReadsOld }),
		member:      []byte{},
		keyCheck:    scope.KeyCheck(),
	}
	if r.sendsMember || r.keepsValue {
		r.values = operator.Values(scope, values, scope.Topic())
	}
	if plan, due := scope.Recount(); due {
		r.recount = scope.Task.Stages.Add(plan, task.ScanStore(scope.Task, scope.Store, operator.RowKey(nil, nil), nil, r.countAgain))
	}
	rows.OnChange(scope, r.regroup)
	rows.forgetExpired(scope)
	return nil
}

// A regrouper sends each changed row to its group, and takes back what it sent
// for that row before. In each change, Value is set if the row is now in the group and
// Old if it was; both are empty where no step reads them.
type regrouper[K, V, G any] struct {
	scope   *plan.Scope
	pick    func(K, V) (G, bool)
	groups  *operator.Codec[G]
	values  *operator.Codec[V] // nil if no step reads the values
	shuffle task.Shuffle

	keyCheck *task.KeyCheck // of a group and a member together

	recount *task.Scan // of its own store, if a Count has been added to the groups

	sendsMember, keepsValue bool
	key, member, stored     []byte
}

func (r *regrouper[K, V, G]) regroup(key *Key[K], row *Row[V]) error {
	r.scope.Enter()
	change, err := r.arrival(key.Value, row)
	if err != nil {
		return err
	}
	r.key = operator.RowKey(r.key, key.ID)
	stored, err := r.scope.Store.Get(r.key)
	if err != nil || stored == nil && change.Key == nil {
		return err
	}
	before, err := decodeSent(stored)
	if err != nil {
		return err
	}

	now := sent{group: change.Key, member: before.member}
	if r.keepsValue {
		now.value = change.Value
	}
	change.Member = before.member
	if r.sendsMember && before.member == nil {
		var lasting bool
		r.member, lasting = appendMember(r.member[:0], &key.Value, key.ID)
		if !lasting {
			now.member = r.member
		}
		change.Member = r.member
	}
	if change.Key != nil {
		if err := r.keyCheck.Check(len(change.Key) + len(change.Member)); err != nil {
			return err
		}
	}
	if !r.recount.Passed(r.key) {
		r.scope.Task.Stages.Audience = task.Kept // the scan will count the row where it is by then
		defer func() { r.scope.Task.Stages.Audience = task.Everyone }()
	}
	if err := r.send(change, before); err != nil {
		return err
	}

	if now.group == nil {
		r.scope.Store.Put(r.key, nil)
		return nil
	}
	r.stored = now.appendTo(r.stored[:0])
	if !bytes.Equal(r.stored, stored) {
		r.scope.Store.Put(r.key, r.stored)
	}
	return nil
}

// countAgain tells a new Count of a row that the other steps have had.
func (r *regrouper[K, V, G]) countAgain(key []byte) error {
	stored, err := r.scope.Store.Get(key)
	if err != nil {
		return err
	}
	row, err := decodeSent(stored)
	if row.group == nil || err != nil {
		return err
	}
	r.scope.Task.Stages.Audience = task.Filling
	return r.shuffle.Write(&task.Row{Key: row.group, Value: []byte{}, Time: task.NoTimestamp})
}

// arrival returns the change that puts a row in its group. It has no Key if the
// row is in none.
func (r *regrouper[K, V, G]) arrival(key K, row *Row[V]) (change task.Row, err error) {
	change.Time, change.Headers = row.Time, r.scope.Task.Trace()
	if !row.Present {
		return change, nil
	}
	watch := operator.WatchValue(r.scope, &row.Value)
	group, ok := r.pick(key, row.Value)
	if err := watch.End(nil); err != nil || !ok {
		return change, err
	}
	change.Value = []byte{}
	change.Key, err = r.groups.Encode(group)
	if err == nil && r.values != nil {
		change.Value, err = r.values.Reuse(row.Value, row.Raw)
	}
	return change, err
}

// send writes one change if the row stays in its group, so that no total is ever
// seen without it, and otherwise one for each group.
func (r *regrouper[K, V, G]) send(change task.Row, before sent) error {
	old := before.value
	if old == nil {
		old = []byte{}
	}
	switch {
	case before.group == nil:
	case change.Key != nil && bytes.Equal(before.group, change.Key):
		change.Old = old
	default:
		leaving := task.Row{Key: before.group, Member: change.Member, Old: old, Time: change.Time, Headers: change.Headers}
		if err := r.shuffle.Write(&leaving); err != nil || change.Key == nil {
			return err
		}
	}
	return r.shuffle.Write(&change)
}

// sent is what a regrouper stores for a row.
type sent struct {
	group  []byte
	member []byte // unless the row's key gives it for good
	value  []byte // if a step needs it back
}

// The stamp has no time, so that an edit within a group changes nothing here.
func (s sent) appendTo(dst []byte) []byte {
	return task.AppendField(task.AppendField(task.AppendField(operator.AppendStamp(dst, 0), s.group), s.member), s.value)
}

func decodeSent(stored []byte) (s sent, err error) {
	if stored != nil {
		_, _, err = operator.CutRecord(stored, &s.group, &s.member, &s.value)
	}
	return s, err
}

// appendMember adds the bytes that identify a row within its group. They sort as
// the keys do, so a store gives a group's rows in order with nothing to decode
// or sort. Lasting says that they depend on the key alone, and not on how a
// later release lays out its type.
func appendMember[K any](dst []byte, key *K, canonical []byte) (member []byte, lasting bool) {
	switch v := reflect.ValueOf(key).Elem(); {
	case v.Kind() == reflect.String:
		return append(dst, v.String()...), true
	case v.CanInt():
		return operator.AppendOrdered(dst, v), true
	default:
		return append(operator.AppendOrdered(dst, v), canonical...), false
	}
}

// WireCount sets up the table of each group's number of rows.
func WireCount[G any](scope *plan.Scope) error {
	_, err := foldGroups(scope, serde.Int64(), func(_ G, _ *task.Row, rows int64, acc *Accumulator[int64]) error {
		acc.Value = rows
		return nil
	})
	return err
}

// WireGroupAggregate sets up the table of each group's accumulator.
func WireGroupAggregate[G, V, A any](scope *plan.Scope, valueSerde serde.Serde[V], accumulators serde.Serde[A], initial func() A, add, subtract func(G, V, A) (A, error)) error {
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
	topic, err := foldGroups(scope, accumulators, func(key G, change *task.Row, _ int64, acc *Accumulator[A]) error {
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

// foldGroups applies each change to its group's accumulator, and returns the changes' topic.
// Apply is also told how many rows the group then has.
func foldGroups[G, A any](scope *plan.Scope, accumulators serde.Serde[A], apply func(G, *task.Row, int64, *Accumulator[A]) error) (topic string, err error) {
	aggregate, err := NewAggregate[G](scope, accumulators)
	keys := operator.Keys[G](scope)
	var key G
	var change *task.Row
	r := &Addition[G, A]{Key: &key, Fold: func(acc *Accumulator[A]) error {
		rows := acc.Rows
		if change.Value != nil {
			rows++
		}
		if change.Old != nil {
			rows--
		}
		err := apply(key, change, rows, acc)
		acc.Rows = rows
		return err
	}}
	return operator.ListenToRows(scope, 0, func(row *task.Row) (err error) {
		change, r.Time, r.Size = row, row.Time, len(row.Value)
		if key, err = keys.Decode(row.Key); err == nil {
			_, err = aggregate.Add(row.Key, r)
		}
		return err
	}), err
}
