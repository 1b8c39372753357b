package table

import "github.com/weirstreams/weir/state"

// cacheEntryOverhead and decodedFactor estimate what a decoded value costs from the
// length of its encoding.
const (
	cacheEntryOverhead = 128
	decodedFactor      = 3
)

// A cache keeps values of a store decoded. A value that changes many times
// between two seals is encoded once, by Flush. After an abort the cache must
// be dropped.
type cache[V any] struct {
	store  *state.Store
	encode func(dst []byte, v V) ([]byte, error)
	decode func(src []byte) (V, error)

	entries     map[string]*cacheEntry[V]
	changed     []*cacheEntry[V]
	limit, kept int // bytes of unchanged entries
	open        int // bytes of changed entries
	scratch     []byte
}

type cacheEntry[V any] struct {
	key              string
	value            V
	size             int
	present, changed bool
}

// newCache returns a cache that keeps about limit bytes of unchanged values.
func newCache[V any](s *state.Store, limit int, encode func([]byte, V) ([]byte, error), decode func([]byte) (V, error)) *cache[V] {
	return &cache[V]{store: s, encode: encode, decode: decode, entries: map[string]*cacheEntry[V]{}, limit: limit, scratch: []byte{}}
}

// Get returns the value of key, and whether there is one.
func (c *cache[V]) Get(key []byte) (value V, present bool, err error) {
	if e := c.entries[string(key)]; e != nil {
		return e.value, e.present, nil
	}
	encoded, err := c.store.Get(key)
	if encoded == nil || err != nil {
		return value, false, err
	}
	if value, err = c.decode(encoded); err != nil {
		return value, false, err
	}
	c.trim()
	e := &cacheEntry[V]{key: string(key), value: value, present: true}
	c.entries[e.key] = e
	c.keep(e, len(encoded))
	return value, true, nil
}

// Put sets the value of key. Growth is a guess at the bytes by which its
// encoding has grown.
func (c *cache[V]) Put(key []byte, value V, growth int) {
	e := c.change(key)
	e.value, e.present = value, true
	c.open += decodedFactor * growth
}

// Delete removes key.
func (c *cache[V]) Delete(key []byte) {
	var zero V
	e := c.change(key)
	e.value, e.present = zero, false
}

func (c *cache[V]) change(key []byte) *cacheEntry[V] {
	e := c.entries[string(key)]
	if e == nil {
		e = &cacheEntry[V]{key: string(key)}
		c.entries[e.key] = e
	}
	if !e.changed {
		c.store.ExpectWrites()
		e.changed = true
		c.changed = append(c.changed, e)
		c.kept -= e.size
		c.open += max(e.size, cacheEntryOverhead)
	}
	return e
}

// OpenBytes estimates the memory of the values that Flush has yet to write.
func (c *cache[V]) OpenBytes() int { return c.open }

// Flush writes the changed values to the store's open layer. With an error it
// returns the key that it could not write.
func (c *cache[V]) Flush() (failed []byte, err error) {
	var key []byte
	for _, e := range c.changed {
		key = append(key[:0], e.key...)
		e.changed = false
		if !e.present {
			if err := c.erase(key, e); err != nil {
				return key, err
			}
			continue
		}
		if c.scratch, err = c.encode(c.scratch[:0], e.value); err != nil {
			return key, err
		}
		c.store.Put(key, c.scratch)
		c.keep(e, len(c.scratch))
	}
	c.changed, c.open = nil, 0
	c.trim()
	return nil, nil
}

// erase writes no deletion for a value that came and went between two flushes, as a
// session does with each record that extends it.
func (c *cache[V]) erase(key []byte, e *cacheEntry[V]) error {
	delete(c.entries, e.key)
	if e.size == 0 { // it was neither read from the store nor written to it
		if stored, err := c.store.Get(key); stored == nil || err != nil {
			return err
		}
	}
	c.store.Put(key, nil)
	return nil
}

func (c *cache[V]) keep(e *cacheEntry[V], encodedSize int) {
	e.size = cacheEntryOverhead + len(e.key) + decodedFactor*encodedSize
	c.kept += e.size
}

// trim drops unchanged entries at random. Tables are flushed in key order, a pattern
// under which dropping the least recently used would never score a hit.
func (c *cache[V]) trim() {
	if c.kept <= c.limit+cacheEntryOverhead*len(c.changed)/8 { // the slack pays for walking past changed entries
		return
	}
	for key, e := range c.entries {
		if c.kept <= c.limit*3/4 {
			return
		}
		if !e.changed {
			delete(c.entries, key)
			c.kept -= e.size
		}
	}
}
