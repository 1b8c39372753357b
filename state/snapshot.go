package state

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// A Snapshot is what a store had committed at one moment. It stays as it is whatever
// becomes of the store, and holds up nothing that does. One goroutine at a time may
// use it.
type Snapshot struct {
	reader  Reader
	layers  *layers
	scanner diskReader // a second iterator, as a scan may have to look chunks up
}

// Snapshot takes one, which must be released before the DB is closed. Any goroutine
// may call it, but not while the store is being emptied.
func (s *Store) Snapshot() (p *Snapshot, err error) {
	p = &Snapshot{reader: *s.Reader()}
	if p.layers, err = p.reader.layers(); err != nil {
		p.Release()
		return nil, err
	}
	return p, nil
}

// InFlight returns nil if no key with a prefix is in flight. Otherwise the channel is
// closed once those that now are have been committed or aborted. Any goroutine may
// call it.
func (s *Store) InFlight(prefix []byte) <-chan struct{} {
	for _, r := range slices.Backward(s.layers.Load().inFlight) {
		if rest := r.from(prefix); len(rest) > 0 && bytes.HasPrefix(r.rows.KeyAt(rest[0]), prefix) {
			return r.resolved
		}
	}
	return nil
}

// Get returns the value of key, or nil. It is valid until the next call.
func (p *Snapshot) Get(key []byte) ([]byte, error) {
	if isOwn(key) {
		return nil, nil
	}
	value, err := p.find(key)
	if err == nil && isOwn(value) {
		return p.join(key, value)
	}
	return value, err
}

func (p *Snapshot) find(key []byte) ([]byte, error) { return p.reader.find(p.layers, key) }

// join does not fail the DB, as the snapshot may be of a replay between two chunks.
func (p *Snapshot) join(key, head []byte) ([]byte, error) {
	value, err := p.reader.store.gather(key, head, p.find)
	if value == nil && err == nil {
		err = fmt.Errorf("%w, or caught in a replay: the chunks of key %.200q do not make up its value", ErrCorrupt, key)
	}
	return value, err
}

// Scan is as a [Store]'s.
func (p *Snapshot) Scan(prefix []byte, visit func(key, value []byte) error) error {
	return p.walk(prefix, prefix, func(key, value []byte) (err error) {
		if isOwn(value) {
			if value, err = p.join(key, value); err != nil {
				return err
			}
		}
		return visit(key, value)
	})
}

// Keys is [Store.ScanFrom] without the values.
func (p *Snapshot) Keys(prefix, from []byte, visit func(key []byte) error) error {
	return p.walk(prefix, from, func(key, _ []byte) error { return visit(key) })
}

func (p *Snapshot) walk(prefix, from []byte, visit func(key, value []byte) error) (err error) {
	var m merger
	m.reset(prefix, from)
	if p.layers.whole {
		m.addRuns(p.layers.saved)
	} else {
		if err := p.seek(from); err != nil {
			return err
		}
		m.add(cursor{disk: &p.scanner})
	}
	m.addRuns(p.layers.unsaved)
	for err == nil && m.next() && p.scanner.err == nil && !isOwn(m.key) {
		if m.value != nil {
			err = visit(m.key, m.value)
		}
	}
	if errors.Is(err, ErrStopScan) {
		err = nil
	}
	return cmp.Or(err, p.scanner.err)
}

// seek clones the reader's iterator, since a new one would see a later Pebble.
func (p *Snapshot) seek(from []byte) error {
	if p.scanner.iter == nil {
		p.scanner = p.reader.disk.another()
		iter, err := p.reader.disk.iter.Clone(pebble.CloneOptions{})
		p.scanner.note(err)
		if err != nil {
			return p.scanner.err
		}
		p.scanner.iter, p.scanner.saves = iter, p.layers.saves
	}
	return p.scanner.seek(from, p.layers.saves)
}

// Release lets go of the files that the snapshot holds on to, and ends its use.
func (p *Snapshot) Release() {
	p.scanner.release()
	p.reader.Release()
}
