package kstream

import (
	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/internal/flow"
	"github.com/weirstreams/weir/internal/graph"
)

// firstDeferralAgenda is the number of the left side's.
const firstDeferralAgenda = 4

// A deferral keeps the records of one side of a join until the other has come as far in event
// time. It is for a side that feeds the other through a repartition, and so cannot wait in Kafka.
// Its agenda has them by instant and serial.
type deferral struct {
	needed     bool
	own, other func() engine.Instant
	agenda     *flow.Agenda
	serials    *flow.Serials

	serial, entry []byte
}

// openDeferral opens the agenda even if it is not needed, as it was perhaps in the last release.
func openDeferral[K, V any](scope *graph.Scope, side byte, serials *flow.Serials, keys *flow.Codec[K], values *flow.Codec[V],
	take func(id []byte, m *flow.Message[K, V]) error,
) (d *deferral, err error) {
	d = &deferral{needed: scope.Deferred(int(side)), own: scope.Instant(int(side)), other: scope.Instant(1 - int(side)), serials: serials}
	d.agenda, err = flow.NewAgenda(scope, firstDeferralAgenda+side, d.due, func(_ int64, _, entry []byte) error {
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
	return d, err
}

func (d *deferral) due() int64 {
	if !d.needed {
		return engine.Never
	}
	return int64(d.other())
}

func (d *deferral) mustWait() bool { return d.needed && d.own() > d.other() }

func (d *deferral) put(id, value []byte, time int64, headers []engine.Header) (err error) {
	d.serial, err = d.serials.Append(d.serial[:0])
	if err != nil {
		return err
	}
	d.entry = appendWaiting(flow.AppendStamp(d.entry[:0], time), id, value, headers)
	return d.agenda.Put(int64(d.own()), d.serial, d.entry)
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
