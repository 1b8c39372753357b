package kstream

import (
	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/internal/flow"
	"github.com/weirstreams/weir/internal/graph"
)

// firstDeferralAgenda is the number of the left side's.
const firstDeferralAgenda = 4

// A deferral keeps the records of a join's side that feeds the other.
type deferral struct {
	flow.Deferral
	entry []byte
}

func openDeferral[K, V any](scope *graph.Scope, side byte, serials *flow.Serials, keys *flow.Codec[K], values *flow.Codec[V],
	take func(id []byte, m *flow.Message[K, V]) error,
) (*deferral, error) {
	own, other := int(side), 1-int(side)
	d := &deferral{Deferral: flow.Deferral{Needed: scope.Deferred(own), Own: scope.Instant(own), Other: scope.Instant(other), Serials: serials}}
	return d, d.Open(scope, firstDeferralAgenda+side, func(_, entry []byte) error {
		time, entry, err := flow.CutStamp(entry)
		if err != nil {
			return err
		}
		id, value, headers, err := cutWaiting(entry)
		if err != nil {
			return err
		}
		return resume(scope, keys, values, time, id, value, headers, func(m *flow.Message[K, V]) error { return take(id, m) })
	})
}

func (d *deferral) hold(id, value []byte, time int64, headers []engine.Header) error {
	d.entry = appendWaiting(flow.AppendStamp(d.entry[:0], time), id, value, headers)
	_, err := d.Put(d.entry)
	return err
}

// appendWaiting adds a record that is to wait in a store, but for its time.
func appendWaiting(dst, id, value []byte, headers []engine.Header) []byte {
	return flow.AppendWaitingHeaders(engine.AppendField(engine.AppendField(dst, id), value), headers)
}

func cutWaiting(stored []byte) (id, value, headers []byte, err error) {
	id, stored, err = engine.CutField(stored)
	if err == nil {
		value, stored, err = engine.CutField(stored)
	}
	return id, value, stored, err
}
