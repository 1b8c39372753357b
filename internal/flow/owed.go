package flow

import (
	"encoding/binary"
	"fmt"

	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/state"
)

// pageSize is where a page ends, after the entry that reaches it.
const pageSize = 32 << 10

// owed lists the keys that did not settle in the store, and so in the changelog, so
// that whoever runs the task next settles them. A changelog record for each would
// cost as much as the change itself, so they go in numbered pages, of which a later
// one overrules an earlier. A page is a stamp, then each key and its entry.
type owed struct {
	pages   uint32
	entries int // in all pages

	key, page []byte
}

// record brings the pages up to date: by adding to them, or once they are mostly
// outdated by writing them anew.
func (o *owed) record(store *state.Store, t *marks) {
	if !t.stale && !t.sifted {
		return
	}
	anew, before := t.sifted || t.marked == 0 || o.entries > 2*t.marked, o.pages
	if anew {
		o.pages, o.entries = 0, 0
	}
	for i := 0; i < len(t.offsets) && t.marked > 0; i++ {
		id, e := t.at(i)
		if anew && e.has(flagMarked) || !anew && e.has(flagStale) && e.has(flagMarked|flagListed) {
			o.add(store, id, e)
		}
		if e[0] &= storedFlags; e.has(flagMarked) {
			e[0] |= flagListed
		}
	}
	o.endPage(store)
	for n := o.pages; n < before; n++ {
		store.Put(o.pageKey(n), nil)
	}
	if t.stale, t.sifted = false, false; t.marked == 0 {
		t.empty()
	}
}

func (o *owed) add(store *state.Store, id []byte, e entry) {
	if len(o.page) == 0 {
		o.page = AppendStamp(o.page, 0)
	}
	o.page = append(append(engine.AppendField(o.page, id), e[0]&storedFlags), e[1:]...)
	if o.entries++; len(o.page) >= pageSize {
		o.endPage(store)
	}
}

func (o *owed) endPage(store *state.Store) {
	if len(o.page) > 0 {
		store.Put(o.pageKey(o.pages), o.page)
		o.pages, o.page = o.pages+1, o.page[:0]
	}
}

func (o *owed) pageKey(n uint32) []byte {
	o.key = binary.BigEndian.AppendUint32(append(o.key[:0], tagOwed), n)
	return o.key
}

// load marks the keys that the pages list.
func (o *owed) load(store *state.Store, t *marks) error {
	err := store.Scan([]byte{tagOwed}, func(key, page []byte) error {
		o.pages++
		if err := o.read(page, t); err != nil {
			return fmt.Errorf("key %s: %w", engine.Quote(key), err)
		}
		return nil
	})
	t.sifted = o.pages > 0 // no entry knows that it is listed
	return err
}

func (o *owed) read(page []byte, t *marks) error {
	_, page, err := CutStamp(page)
	for err == nil && len(page) > 0 {
		var id []byte
		if id, page, err = engine.CutField(page); err != nil || len(page) < entrySize {
			return engine.ErrMalformed
		}
		if e := entry(page[:entrySize]); e.has(flagMarked) {
			t.set(id, t.find(id), e.mark())
		} else {
			t.take(id)
		}
		o.entries, page = o.entries+1, page[entrySize:]
	}
	return err
}
