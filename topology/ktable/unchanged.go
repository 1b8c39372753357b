package ktable

import (
	"bytes"
	"reflect"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/topology"
)

// SkipUnchanged passes on only the changes that give a row another value than it
// last passed on, which it keeps in a store with the given name. A row whose update
// is skipped keeps its earlier timestamp.
//
// Values are compared as their serde keeps them: fields that it does not write
// play no part, nor does the order in which it writes a map.
func SkipUnchanged[K, V any](t topology.Table[K, V], name string, opts ...topology.Option) topology.Table[K, V] {
	in := edge(t)
	// The node is a Join so that the table upstream has a store. One without replaces
	// a key's outputs when the key changes again in a commit, and an update that was
	// skipped would replace them with nothing.
	changes := in.Then(&plan.Node{Op: "SkipUnchanged", Kind: plan.Join, Table: true, Hidden: true, Wire: func(scope *plan.Scope) error {
		scope.Provide(scope.Parent(0))
		return nil
	}})
	n := in.At(changes).Then(&plan.Node{Op: "SkipUnchanged", Name: name, Kind: plan.Root, Table: true, Stores: true, Follows: true})
	n.Reading = operator.ReadStamped[K](in.Values)
	in.Builder.Claim(n)
	in.RequireValues(n, "ktable")
	plan.Options(in.Builder, n, opts)
	n.Wire = func(scope *plan.Scope) error {
		parent, s := operator.Table[K, V](scope, 0), &skipper[K, V]{}
		parent.OnChange(func(key K, row *operator.Row[V]) error { return s.take(parent.Settler.ID, key, row) })
		parent.ForgetExpired(scope)
		return s.open(scope, in.Values)
	}
	return table(in.At(n))
}

type skipper[K, V any] struct{ copied[K, V] }

func (s *skipper[K, V]) take(id []byte, key K, row *operator.Row[V]) error {
	before, err := s.get(id)
	now := rawRow{time: row.Time}
	if row.Present && err == nil {
		// Not the row's own bytes, which another producer may have laid out otherwise.
		now.value, err = s.values.Encode(row.Value)
	}
	if err != nil {
		return err
	}
	if same, err := s.same(before.value, now.value); same || err != nil {
		return err
	}
	return s.set(id, &key, before.value != nil, now)
}

// same decodes only values of one length: the order of a map's entries changes
// the bytes, but not their number.
func (s *skipper[K, V]) same(before, now []byte) (bool, error) {
	if before == nil || now == nil || len(before) != len(now) {
		return before == nil && now == nil, nil
	}
	if bytes.Equal(before, now) {
		return true, nil
	}
	a, err := s.values.Decode(before)
	if err != nil {
		return false, err
	}
	b, err := s.values.Decode(now)
	return err == nil && reflect.DeepEqual(a, b), err
}
