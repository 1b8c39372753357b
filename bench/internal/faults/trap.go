package faults

import (
	"sync"
	"sync/atomic"
)

// A trap holds up the first message that passes at its moment, on any of the
// proxies where it is set. That stops a commit at a known point for as long as
// a fault needs to land.
type trap struct {
	at     moment
	sprung atomic.Bool
	caught chan *catch
}

func newTrap(at moment) *trap { return &trap{at: at, caught: make(chan *catch, 1)} }

// disarm lets go of a message that nobody has come for.
func (t *trap) disarm() {
	if t.sprung.Swap(true) {
		(<-t.caught).release()
	}
}

// A catch is a message that is held up. Only the first verdict on it counts,
// and a nil catch takes any.
type catch struct {
	proxy           *proxy
	transactionalID string

	// abandoned is closed when the instance hangs up on a reply that is held.
	abandoned <-chan struct{}

	once    sync.Once
	forward chan bool
}

func (c *catch) release() { c.decide(true) }

// drop discards the message, and closes its connection.
func (c *catch) drop() { c.decide(false) }

func (c *catch) decide(forward bool) {
	if c != nil {
		c.once.Do(func() { c.forward <- forward })
	}
}
