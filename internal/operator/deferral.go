package operator

import (
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// A Deferral keeps what one of a step's parents gives until another has come as far in event
// time. It is for a parent that feeds the other through a repartition, and so cannot wait in Kafka.
type Deferral struct {
	Needed     bool
	Own, Other func() task.Instant
	Serials    *Serials

	agenda *Agenda // by instant and serial
	serial []byte
}

// Open comes first, even if it is not needed, as it was perhaps in the last release. The
// number and the arguments of release are as for NewAgenda.
func (d *Deferral) Open(scope *plan.Scope, number byte, release func(serial, entry []byte) error) (err error) {
	d.agenda, err = NewAgenda(scope, number, d.due, func(_ int64, serial, entry []byte) error { return release(serial, entry) })
	return err
}

func (d *Deferral) due() int64 {
	if !d.Needed {
		return task.Never
	}
	return int64(d.Other())
}

// MustWait reports whether the record at hand is ahead of the other parent.
func (d *Deferral) MustWait() bool { return d.Needed && d.Own() > d.Other() }

// Put keeps an entry for the record at hand. The serial lasts until the next call.
func (d *Deferral) Put(entry []byte) (serial []byte, err error) {
	d.serial, err = d.Serials.Append(d.serial[:0])
	if err != nil {
		return nil, err
	}
	return d.serial, d.agenda.Put(int64(d.Own()), d.serial, entry)
}

// Empty reports whether nothing waits.
func (d *Deferral) Empty() bool { return d.agenda.Earliest() == task.Never }
