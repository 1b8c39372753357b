package faults

import (
	"sync"
	"sync/atomic"
)

// A breakpoint pauses the first message that passes at its point, on any of the
// proxies where it is set. That stops a commit at a known point for as long as
// a fault needs to land.
type breakpoint struct {
	at     commitPoint
	hit    atomic.Bool
	paused chan *pausedMessage
}

func newBreakpoint(at commitPoint) *breakpoint {
	return &breakpoint{at: at, paused: make(chan *pausedMessage, 1)}
}

// disarm lets go of a message that nobody has come for.
func (t *breakpoint) disarm() {
	if t.hit.Swap(true) {
		(<-t.paused).release()
	}
}

// A pausedMessage is a message that waits at a breakpoint. Only the first decision on it counts,
// and a nil one takes any.
type pausedMessage struct {
	proxy           *proxy
	transactionalID string

	// abandoned is closed when the instance hangs up on a reply that is paused.
	abandoned <-chan struct{}

	once    sync.Once
	forward chan bool
}

func (c *pausedMessage) release() { c.decide(true) }

// drop discards the message, and closes its connection.
func (c *pausedMessage) drop() { c.decide(false) }

func (c *pausedMessage) decide(forward bool) {
	if c != nil {
		c.once.Do(func() { c.forward <- forward })
	}
}
