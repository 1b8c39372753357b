package operator

// mostUncached bounds what is encoded after each record. Without it a test that grows
// one large accumulator would take quadratic time.
const mostUncached = 8 << 10

// Watched implements task.Caching.
func (a *Aggregate[K, A]) Watched() bool { return a.scope.Watched() }

// Uncache implements task.Caching. An app decodes an accumulator only after a restart
// or when memory is short, which is late to learn that its serde drops a field.
func (a *Aggregate[K, A]) Uncache() error {
	if open := a.cache.OpenBytes(); open == 0 || open > mostUncached {
		return nil
	}
	err := a.Keep()
	a.cache = newCache(a.scope.Store(), a.scope.Task.CacheBytes, a.encode, a.decode)
	return err
}
