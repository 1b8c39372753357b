package table

import (
	"encoding/binary"
	"fmt"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/state"
)

const tagDirtyPage = 'o' // starts the store key of a page

// pageSize is where a page ends, after the entry that reaches it.
const pageSize = 32 << 10

// dirtyPages lists the keys that a seal left dirty in the store, and so in the changelog, so
// that whoever runs the task next flushes them. A changelog record for each would
// cost as much as the change itself, so they go in numbered pages, of which a later
// one overrules an earlier. A page is a stamp, then each key and its entry.
//
// Once the pages are mostly outdated, what still holds in them is copied to new ones
// and they are deleted. That is spread over commits, since it may be too much for one.
type dirtyPages struct {
	first, next uint64 // the numbers of the pages
	fresh       uint64 // those below are old, and being copied
	entries     int    // in the pages that are not old

	key, page []byte
}

// record brings the pages up to date.
func (o *dirtyPages) record(store *state.Store, t *dirtyKeys) {
	switch {
	case !t.stale:
		return
	case t.marked == 0:
		o.deleteBelow(store, o.next)
		*o = dirtyPages{key: o.key, page: o.page}
		t.empty()
		return
	}
	var age byte
	if o.first == o.fresh && o.entries > 2*t.marked {
		o.fresh, o.entries, age = o.next, 0, flagOld
	}
	written := 0
	for i := range t.offsets {
		switch id, e := t.at(i); {
		case !e.has(flagStale):
			e[0] |= age
		case e.has(flagMarked | flagListed):
			written += o.add(store, id, e)
		default:
			e[0] &= storedFlags
		}
	}
	t.stale = false
	if o.first < o.fresh && o.copyOld(store, t, pageSize+2*written) {
		o.deleteBelow(store, o.fresh)
	}
	o.endPage(store)
	if t.marked < len(t.offsets)/2 {
		t.dropClean()
	}
}

// copyOld writes about that many bytes, and reports whether no old entry is left.
func (o *dirtyPages) copyOld(store *state.Store, t *dirtyKeys, bytes int) (done bool) {
	for i := range t.offsets {
		if id, e := t.at(i); e.has(flagOld) && e.has(flagMarked) {
			if bytes <= 0 {
				return false
			}
			bytes -= o.add(store, id, e)
		}
	}
	return true
}

func (o *dirtyPages) deleteBelow(store *state.Store, end uint64) {
	for ; o.first < end; o.first++ {
		store.Put(o.pageKey(o.first), nil)
	}
}

// add writes an entry, and returns its size.
func (o *dirtyPages) add(store *state.Store, id []byte, e entry) (size int) {
	if len(o.page) == 0 {
		o.page = operator.AppendStamp(o.page, 0)
	}
	e[0] &= storedFlags
	o.page = append(task.AppendField(o.page, id), e...)
	if e.has(flagMarked) {
		e[0] |= flagListed
	}
	o.entries++
	if len(o.page) >= pageSize {
		o.endPage(store)
	}
	return len(id) + entrySize
}

func (o *dirtyPages) endPage(store *state.Store) {
	if len(o.page) > 0 {
		store.Put(o.pageKey(o.next), o.page)
		o.next, o.page = o.next+1, o.page[:0]
	}
}

func (o *dirtyPages) pageKey(n uint64) []byte {
	o.key = binary.BigEndian.AppendUint64(append(o.key[:0], tagDirtyPage), n)
	return o.key
}

// load marks the keys that the pages list.
func (o *dirtyPages) load(store *state.Store, t *dirtyKeys) error {
	err := store.Scan([]byte{tagDirtyPage}, func(key, page []byte) error {
		if err := o.read(key[1:], page, t); err != nil {
			return fmt.Errorf("key %s: %w", task.Quote(key), err)
		}
		return nil
	})
	for i := range t.offsets {
		_, e := t.at(i)
		e[0] &= storedFlags
		if e.has(flagMarked) {
			e[0] |= flagListed
		}
	}
	return err
}

func (o *dirtyPages) read(number, page []byte, t *dirtyKeys) error {
	if len(number) != 8 {
		return task.ErrMalformed
	}
	n := binary.BigEndian.Uint64(number)
	if o.next == 0 {
		o.first, o.fresh = n, n
	}
	o.next = n + 1
	_, page, err := operator.CutStamp(page)
	for err == nil && len(page) > 0 {
		var id []byte
		id, page, err = task.CutField(page)
		if err != nil || len(page) < entrySize {
			return task.ErrMalformed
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
