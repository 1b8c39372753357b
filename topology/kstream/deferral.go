package kstream

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// firstDeferralAgenda is the number of the left side's.
const firstDeferralAgenda = 4

// A deferral keeps the records of a join's side that feeds the other.
type deferral struct {
	operator.Deferral
	entry []byte
}

func openDeferral[K, V any](scope *plan.Scope, side byte, serials *operator.Serials, keys *operator.Codec[K], values *operator.Codec[V],
	take func(id []byte, m *operator.Message[K, V]) error,
) (*deferral, error) {
	own, other := int(side), 1-int(side)
	d := &deferral{Deferral: operator.Deferral{Needed: scope.Deferred(own), Own: scope.Instant(own), Other: scope.Instant(other), Serials: serials}}
	return d, d.Open(scope, firstDeferralAgenda+side, func(_, entry []byte) error {
		time, entry, err := operator.CutStamp(entry)
		if err != nil {
			return err
		}
		id, value, headers, err := cutWaiting(entry)
		if err != nil {
			return err
		}
		return resume(scope, keys, values, time, id, value, headers, func(m *operator.Message[K, V]) error { return take(id, m) })
	})
}

func (d *deferral) hold(id, value []byte, time int64, headers []task.Header) error {
	d.entry = appendWaiting(operator.AppendStamp(d.entry[:0], time), id, value, headers)
	_, err := d.Put(d.entry)
	return err
}

// appendWaiting adds a record that is to wait in a store, but for its time.
func appendWaiting(dst, id, value []byte, headers []task.Header) []byte {
	return operator.AppendWaitingHeaders(task.AppendField(task.AppendField(dst, id), value), headers)
}

func cutWaiting(stored []byte) (id, value, headers []byte, err error) {
	id, stored, err = task.CutField(stored)
	if err == nil {
		value, stored, err = task.CutField(stored)
	}
	return id, value, stored, err
}
