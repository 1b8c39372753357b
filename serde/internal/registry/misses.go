package registry

import (
	"sync/atomic"
	"time"
)

// misses keeps records whose ids give no schema from costing a wait, or a request, each.
type misses struct {
	byName Cache[name, miss]

	highest atomic.Uint32 // of the ids that gave a schema
	garbage atomic.Bool   // a far id has been waited for in vain
}

// A miss is an id that gave no schema for longer than a replica may lag.
type miss struct {
	err   error
	count int
	at    time.Time // of the latest request
}

// After some answers a miss is believed without a request, though not for long.
const (
	missesBeforeCaching = 8
	missLife            = time.Second
)

// far reports whether an id is beyond any that the registry is about to assign, which
// it does in sequence. Bytes that only happen to start with a zero have such ids, and a
// new one in every record.
func (m *misses) far(id uint32) bool { return id > 1<<20 && id/2 > m.highest.Load() }

// worthWaiting reports whether a replica that lacks the id may only be lagging.
func (m *misses) worthWaiting(n name) bool {
	_, missed := m.byName.Get(n)
	return !missed && (!m.far(n.id) || !m.garbage.Load())
}

// recent returns the error of a miss that is still believed, or nil.
func (m *misses) recent(n name) error {
	last, ok := m.byName.Get(n)
	if ok && last.count >= missesBeforeCaching && time.Since(last.at) < missLife {
		return last.err
	}
	return nil
}

func (m *misses) add(n name, err error) {
	before, _ := m.byName.Get(n)
	m.byName.Put(n, miss{err, before.count + 1, time.Now()})
	if m.far(n.id) {
		m.garbage.Store(true)
	}
}

func (m *misses) found(id uint32) {
	for highest := m.highest.Load(); id > highest && !m.highest.CompareAndSwap(highest, id); {
		highest = m.highest.Load()
	}
}
