package operator

import (
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

const (
	// quietStream is how long a stream may be silent, in milliseconds, before a table keeps
	// no more than that much of its past for it.
	quietStream = 60 * 60 * 1000

	// jitter is how far behind its watermark a record still sees the rows of its own time,
	// with no grace. Several producers never write one partition in perfect order.
	jitter = 60 * 1000
)

// A dial turns a table back to the time of a stream's record, and knows who may do so.
type dial struct {
	asOf    int64
	readers []reading
	margin  int64 // that a History keeps beyond the horizon
}

// A reading is a join that looks a table up as of its records' times.
type reading struct {
	earliest func() int64 // time that it may still ask for
	quiet    func() int64
}

// horizon returns a time such that no reader will ask for an earlier one.
func (d *dial) horizon(tableTime int64) int64 {
	least := int64(task.Never)
	for _, r := range d.readers {
		earliest := r.earliest()
		if bound := task.Plus(tableTime, -quietStream); earliest < bound && r.quiet() >= quietStream {
			earliest = bound
		}
		least = min(least, earliest)
	}
	return least
}

// A Past is the tables from which one that a stream looks up is derived.
type Past []*dial

// PastOf finds those for one of the step's parents, and has them keep all that the step may
// still look up: what held from the earliest time on.
func PastOf(scope *plan.Scope, parent int, earliest, quiet func() int64) (past Past) {
	for _, port := range scope.Roots(parent) {
		d := as[interface{ pastDial() *dial }](port).pastDial()
		d.readers, past = append(d.readers, reading{earliest, quiet}), append(past, d)
		if !scope.ReadsOwnTable() {
			d.margin = jitter
		}
	}
	return past
}

func (c *Cell[K, V]) pastDial() *dial { return c.dial }

// LookupAt is Lookup with the tables as they were at some time.
func (c *Cell[K, V]) LookupAt(past Past, time int64, id []byte, key K) (Row[V], error) {
	past.turnTo(time)
	defer past.turnTo(task.Never)
	return c.Lookup(id, key)
}

func (p Past) turnTo(time int64) {
	for _, d := range p {
		d.asOf = time
	}
}
