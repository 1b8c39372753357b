package state

import (
	"io"
	"sync"

	"github.com/weirstreams/weir/internal/statehook"
)

func init() { statehook.TakeOver = func(db io.Closer) statehook.Manual { return takeOver(db.(*DB)) } }

// manual implements statehook.Manual.
type manual struct{ *DB }

func takeOver(db *DB) manual {
	db.closing <- struct{}{}
	<-db.stopped
	return manual{db}
}

func (m manual) Maintain(save bool) error { return m.maintain(save) }

func (m manual) Crash() {
	for _, s := range m.allStores() {
		s.Abort()
		s.keys.forget()
	}
	m.unsaved.Store(0)
	m.saved.Store(0)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stores, m.listed = map[string]*Store{}, sync.Once{}
}
