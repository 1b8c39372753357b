package state

import "sync"

// A Manual is a DB that does nothing behind its caller's back, so that a
// simulation can choose when it saves and when it crashes. Its unsaved rows must
// stay within its memory, or a commit waits for good.
type Manual struct{ *DB }

// OpenManual is [Open] for a Manual.
func OpenManual(o Options) (Manual, error) {
	db, err := Open(o)
	if err == nil {
		db.closing <- struct{}{}
		<-db.stopped
	}
	return Manual{db}, err
}

// Maintain merges the committed rows in memory, and first writes them to disk if
// save is set.
func (m Manual) Maintain(save bool) error { return m.maintain(save) }

// Crash leaves only what was saved. The stores that the caller holds are useless
// from then on, and [DB.Store] gives new ones.
func (m Manual) Crash() {
	for _, s := range m.allStores() {
		s.Abort()
		s.forgetKeys()
	}
	m.unsaved.Store(0)
	m.saved.Store(0)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stores, m.listed = map[string]*Store{}, sync.Once{}
}
