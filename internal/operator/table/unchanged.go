package table

import (
	"bytes"
	"reflect"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/serde"
)

// WireSkipUnchanged sets up the table that changes only when its parent's values do.
func WireSkipUnchanged[K, V any](scope *plan.Scope, values serde.Serde[V]) error {
	parent, s := Parent[K, V](scope, 0), &skipper[K, V]{}
	parent.OnChange(scope, s.take)
	parent.forgetExpired(scope)
	return s.open(scope, values)
}

type skipper[K, V any] struct{ storedRows[K, V] }

func (s *skipper[K, V]) take(key *Key[K], row *Row[V]) error {
	before, err := s.get(key.ID)
	now := RawRow{Time: row.Time}
	if row.Present && err == nil {
		// Not the row's own bytes, which another producer may have laid out otherwise.
		now.Value, err = s.values.Encode(row.Value)
	}
	if err != nil {
		return err
	}
	if same, err := s.same(before.Value, now.Value); same || err != nil {
		return err
	}
	return s.set(key.ID, &key.Value, before.Value != nil, now)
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
