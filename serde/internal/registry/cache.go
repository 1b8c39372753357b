package registry

import (
	"fmt"
	"maps"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/singleflight"
)

// cacheLimit bounds every cache, because records choose the schema ids.
const cacheLimit = 1024

// A Cache remembers answers that never change. It is copied on write, so a hit
// takes no lock. The zero value is ready.
type Cache[K comparable, V any] struct {
	entries atomic.Pointer[map[K]V]
	writing sync.Mutex
	loading singleflight.Group
}

// Get returns the entry for key, if there is one.
func (c *Cache[K, V]) Get(key K) (v V, ok bool) {
	if entries := c.entries.Load(); entries != nil {
		v, ok = (*entries)[key]
	}
	return v, ok
}

// Load returns the entry for key, and calls fetch for a missing one. Concurrent
// callers share one call. An error is not remembered.
func (c *Cache[K, V]) Load(key K, fetch func() (V, error)) (V, error) {
	shared, err, _ := c.loading.Do(fmt.Sprintf("%#v", key), func() (any, error) {
		if v, ok := c.Get(key); ok {
			return v, nil
		}
		v, err := fetch()
		if err == nil {
			c.Put(key, v)
		}
		return v, err
	})
	v, _ := shared.(V)
	return v, err
}

// Put sets the entry for key.
func (c *Cache[K, V]) Put(key K, v V) {
	c.writing.Lock()
	defer c.writing.Unlock()

	next := make(map[K]V)
	// A full cache starts afresh: the few entries in use come back at one
	// request each, and a hit has no bookkeeping to do.
	if old := c.entries.Load(); old != nil && len(*old) < cacheLimit {
		maps.Copy(next, *old)
	}
	next[key] = v
	c.entries.Store(&next)
}
