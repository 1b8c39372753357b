package ktable

import (
	"bytes"
	"slices"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
)

// Grouped is a table's rows sorted into groups, ready to be collected or
// aggregated. A group that loses its last row is deleted from the result.
type Grouped[G, V any] struct{ in plan.Edge[G, V] }

// GroupBy puts each row in the group that f picks, or in none if f returns
// false. The name is that of its internal topic, and of the store in which it
// keeps each row's group: a row leaves the group that it was really sent to,
// whatever f would say of it now.
//
// A row that moves between partitions may for a moment show in both groups, or
// in neither.
func GroupBy[K, V, G any](t topology.Table[K, V], name string, keys serde.Serde[G], f func(K, V) (G, bool), opts ...topology.Option) Grouped[G, V] {
	in := edge(t)
	n := in.Then(&plan.Node{Op: "GroupBy", Name: name, Kind: plan.Shuffle, Table: true, Stores: true, Keys: keys})
	in.Builder.Claim(n)
	in.Builder.Require(n, "the key serde", keys != nil)
	in.Builder.Require(n, "the function", f != nil)
	plan.Options(in.Builder, n, opts)
	n.Send = func(scope *plan.Scope) error {
		newRegrouper(scope, in.Values, f)
		return nil
	}
	n.Wire = func(scope *plan.Scope) error {
		out := &groups{topic: scope.Topic()}
		scope.Provide(out)
		scope.Task.OnEveryRow(out.topic, scope.Label, whyEveryChange, out.send)
		return nil
	}
	return Grouped[G, V]{plan.Edge[G, V]{Builder: in.Builder, Node: n, Keys: keys, Values: in.Values}}
}

const whyEveryChange = "the row will be subtracted from its group when it next changes, so leaving this change out would make the aggregate wrong for good; " +
	"mend the function and start again. To leave rows out, refuse them in a ktable.MapValues or ktable.Filter before the GroupBy"

// groups carries changes to the steps that read a Grouped. In each, Value is set
// if a row is now in the group and Old if it was; both are empty where no step
// reads them.
type groups struct {
	topic  string
	takers []func(*task.Row) error
}

func (g *groups) send(change *task.Row) error {
	if change.Key == nil {
		return task.ErrMalformed
	}
	for _, take := range g.takers {
		if err := take(change); err != nil {
			return err
		}
	}
	return nil
}

// consume declares a table that is built from the changes to the groups.
func consume[G, V any](g Grouped[G, V], n *plan.Node, wire func(scope *plan.Scope, topic string) (func(*task.Row) error, error)) {
	n.Kind, n.Table, n.Stores = plan.Root, true, true
	n.Wire = func(scope *plan.Scope) error {
		in, _ := scope.Parent(0).(*groups)
		take, err := wire(scope, in.topic)
		in.takers = append(in.takers, take)
		return err
	}
	g.in.Builder.Claim(g.in.Then(n))
}

// A regrouper sends each changed row to its group, and takes back what it sent
// for that row before.
type regrouper[K, V, G any] struct {
	scope   *plan.Scope
	settler *operator.Settler[K]
	pick    func(K, V) (G, bool)
	groups  *operator.Codec[G]
	values  *operator.Codec[V] // nil if no step reads the values
	shuffle task.Shuffle

	keyCheck *task.KeyCheck // of a group and a member together

	sendsMember, keepsValue bool
	key, member, stored     []byte
}

// sent is what a regrouper stores for a row.
type sent struct {
	group  []byte
	member []byte // unless the row's key gives it for good
	value  []byte // if a step needs it back
}

func newRegrouper[K, V, G any](scope *plan.Scope, values serde.Serde[V], pick func(K, V) (G, bool)) {
	rows := operator.Table[K, V](scope, 0)
	r := &regrouper[K, V, G]{
		scope: scope, settler: rows.Settler, pick: pick, groups: operator.Keys[G](scope), shuffle: scope.Task.Shuffle(scope.Topic()),
		sendsMember: slices.ContainsFunc(scope.Children, func(s *plan.Step) bool { return s.ReadsRows }),
		keepsValue:  slices.ContainsFunc(scope.Children, func(s *plan.Step) bool { return s.ReadsOld }),
		member:      []byte{},
		keyCheck:    scope.KeyCheck(),
	}
	if r.sendsMember || r.keepsValue {
		r.values = operator.Values(scope, values, scope.Topic())
	}
	rows.OnChange(r.regroup)
	rows.ForgetExpired(scope)
}

func (r *regrouper[K, V, G]) regroup(key K, row *operator.Row[V]) error {
	r.scope.Enter()
	change, err := r.arrival(key, row)
	if err != nil {
		return err
	}
	r.key = operator.RowKey(r.key, r.settler.ID)
	stored, err := r.scope.Store().Get(r.key)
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
		r.member, lasting = appendMember(r.member[:0], &r.settler.Key, r.settler.ID)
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
	if err := r.send(change, before); err != nil {
		return err
	}

	if now.group == nil {
		operator.ProtectRow(r.scope, r.key, stored)
		r.scope.Store().Put(r.key, nil)
		return nil
	}
	r.stored = now.appendTo(r.stored[:0])
	if !bytes.Equal(r.stored, stored) {
		operator.ProtectRow(r.scope, r.key, stored)
		r.scope.Store().Put(r.key, r.stored)
	}
	return nil
}

// arrival returns the change that puts a row in its group. It has no Key if the
// row is in none.
func (r *regrouper[K, V, G]) arrival(key K, row *operator.Row[V]) (change task.Row, err error) {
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

// The stamp has no time, so that an edit within a group changes nothing here.
func (s sent) appendTo(dst []byte) []byte {
	return task.AppendField(task.AppendField(task.AppendField(operator.AppendStamp(dst, 0), s.group), s.member), s.value)
}

func decodeSent(stored []byte) (s sent, err error) {
	if stored == nil {
		return s, nil
	}
	if _, stored, err = operator.CutStamp(stored); err != nil {
		return s, err
	}
	for _, field := range [...]*[]byte{&s.group, &s.member, &s.value} {
		if *field, stored, err = task.CutField(stored); err != nil {
			break
		}
	}
	return s, err
}
