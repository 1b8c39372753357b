package timer

import (
	"encoding/binary"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// A Deferral keeps entries until their time. Those of one time leave in their order of arrival.
type Deferral struct {
	queue   *Queue // by time and serial
	serials *Serials
	serial  []byte
}

// NewDeferral opens one. The other arguments are as for NewQueue, with a serial for the id.
func NewDeferral(scope *plan.Scope, number byte, serials *Serials, until func() int64, release func(time int64, serial, entry []byte) error) (*Deferral, error) {
	queue, err := NewQueue(scope, number, until, release)
	return &Deferral{queue: queue, serials: serials}, err
}

// Add keeps an entry. The serial lasts until the next call.
func (d *Deferral) Add(time int64, entry []byte) (serial []byte) {
	d.serial = d.serials.Append(d.serial[:0])
	d.queue.Put(time, d.serial, entry)
	return d.serial
}

// Earliest returns a time before which there is no entry, or task.Never.
func (d *Deferral) Earliest() int64 { return d.queue.Earliest() }

// An Alignment holds one of a step's parents back to the event time of another. It is for
// a parent that feeds the other through a repartition, and so cannot wait in Kafka. Its
// records wait in a Deferral, under their instants. That must be opened even if it is not
// Needed, as it was perhaps in the last release.
type Alignment struct {
	Needed     bool
	Own, Other func() task.Instant
}

// MustWait reports whether the current record is ahead of the other parent.
func (a Alignment) MustWait() bool { return a.Needed && a.Own() > a.Other() }

// Until returns the instant up to which records need wait no longer.
func (a Alignment) Until() int64 {
	if !a.Needed {
		return task.Never
	}
	return int64(a.Other())
}

const tagSerial = 'n'

// Serials numbers the records that a step keeps, so that two with one key and time
// stay apart, and in their order of arrival.
type Serials struct {
	scope  *plan.Scope
	last   int64
	stored []byte
}

// OpenSerials goes on from the last number that the step's store has seen.
func OpenSerials(scope *plan.Scope) (s *Serials, err error) {
	s = &Serials{scope: scope}
	stored, err := scope.Store.Get([]byte{tagSerial})
	if stored != nil && err == nil {
		s.last, _, err = operator.CutStamp(stored)
	}
	return s, err
}

// SerialSize is the length of what Append adds.
const SerialSize = 8

// Append adds the next number, in bytes that sort as numbers do.
func (s *Serials) Append(dst []byte) []byte {
	s.last++
	s.stored = operator.AppendStamp(s.stored[:0], s.last)
	s.scope.Store.Put([]byte{tagSerial}, s.stored)
	return binary.BigEndian.AppendUint64(dst, uint64(s.last))
}
