package table

import (
	"encoding/binary"

	"github.com/weirstreams/weir/internal/block"
	"github.com/weirstreams/weir/internal/task"
)

// A mark says that a key has changed and has not been flushed.
type mark struct {
	time     int64
	existed  bool // before the first of those changes
	reported bool // it failed to flush, which was told, and has not changed since
}

// after merges a change into the earlier ones, if there were any.
func (m mark) after(earlier mark, merge bool) mark {
	if merge {
		m.existed, m.reported = earlier.existed, false
	}
	return m
}

// The flags of an entry. The first three are stored.
const (
	flagExisted = 1 << iota
	flagReported
	flagMarked

	flagListed // the store's pages have the key as marked
	flagStale  // it has changed since they were written
	flagOld    // only pages that are to be deleted list it

	storedFlags = flagExisted | flagReported | flagMarked
)

// An entry is what marks holds for a key: flags, and a time.
type entry []byte

const entrySize = 1 + 8

func (e entry) has(flag byte) bool { return e != nil && e[0]&flag != 0 }

func (e entry) mark() mark {
	return mark{time: int64(binary.BigEndian.Uint64(e[1:])), existed: e.has(flagExisted), reported: e.has(flagReported)}
}

func (m mark) flags() (flags byte) {
	if m.existed {
		flags |= flagExisted
	}
	if m.reported {
		flags |= flagReported
	}
	return flags
}

// dirtyKeys holds the marks of a table's keys. Under a backlog there are millions, so
// they lie in one block, where the entries of flushed keys stay until they are many.
type dirtyKeys struct {
	rows    block.Rows
	offsets []uint32
	index   block.Index

	marked int
	stale  bool // some entry is

	next, end int // the offsets that the current round has yet to visit
}

func (t *dirtyKeys) size() int {
	if len(t.offsets) == 0 {
		return 0
	}
	return cap(t.rows) + 4*cap(t.offsets) + t.index.Size()
}

func (t *dirtyKeys) at(i int) (id []byte, e entry) { return t.rows.At(t.offsets[i]) }

// find returns a key's entry, or nil. It lasts until the next is added.
func (t *dirtyKeys) find(id []byte) entry {
	if len(t.offsets) == 0 {
		return nil
	}
	e, _ := t.index.Get(t.rows, id, block.Hash(id))
	return e
}

func (t *dirtyKeys) add(id []byte) entry {
	offset := uint32(len(t.rows))
	t.rows, t.offsets = t.rows.Add(id, make([]byte, entrySize)), append(t.offsets, offset)
	t.index.Add(t.rows, offset)
	return entry(t.rows[len(t.rows)-entrySize:])
}

// set marks a key, given what find returned for it.
func (t *dirtyKeys) set(id []byte, e entry, m mark) {
	switch {
	case e == nil:
		e = t.add(id)
		t.marked++
	case !e.has(flagMarked):
		t.marked++
	case e.mark() == m:
		return
	}
	e[0] = e[0]&flagListed | m.flags() | flagMarked | flagStale
	binary.BigEndian.PutUint64(e[1:], uint64(m.time))
	t.stale = true
}

// take returns a key's mark, if it has one, and removes it.
func (t *dirtyKeys) take(id []byte) (mark, bool) {
	e := t.find(id)
	if !e.has(flagMarked) {
		return mark{}, false
	}
	e[0] = e[0]&^flagMarked | flagStale
	t.marked, t.stale = t.marked-1, true
	return e.mark(), true
}

// beginRound lines up the keys that are marked now, in order. Those that come later
// wait for the next round, so that none starves.
func (t *dirtyKeys) beginRound() {
	t.next, t.end = 0, 0
	for i, offset := range t.offsets {
		if _, e := t.at(i); e.has(flagMarked) {
			t.offsets[i], t.offsets[t.end] = t.offsets[t.end], offset
			t.end++
		}
	}
	t.rows.Sort(t.offsets[:t.end])
}

// dropClean drops the entries of keys that are not marked, of which none may be stale.
func (t *dirtyKeys) dropClean() {
	rows, kept := make(block.Rows, 0, len(t.rows)/len(t.offsets)*t.marked), make([]uint32, 0, t.marked)
	next, end := 0, 0
	for i := range t.offsets {
		id, e := t.at(i)
		if !e.has(flagMarked) {
			continue
		}
		kept, rows = append(kept, uint32(len(rows))), rows.Add(id, e)
		if i < t.next {
			next++
		}
		if i < t.end {
			end++
		}
	}
	*t = dirtyKeys{rows: rows, offsets: kept, index: block.IndexOf(rows, kept), marked: t.marked, next: next, end: end}
}

// head returns the round's next key that is still marked, or nil.
func (t *dirtyKeys) head() []byte {
	for ; t.next < t.end; t.next++ {
		if id, e := t.at(t.next); e.has(flagMarked) {
			return id
		}
	}
	return nil
}

// empty is for when no key is marked. It keeps what room a commit commonly needs.
func (t *dirtyKeys) empty() {
	const kept = 256 << 10
	if t.size() > kept {
		*t = dirtyKeys{}
		return
	}
	t.index.Clear()
	*t = dirtyKeys{rows: t.rows[:0], offsets: t.offsets[:0], index: t.index}
}

// traces holds, for each key that is dirty, the trace of the last change
// that had one. They are not stored: a key that is dirty over a restart is flushed without.
type traces struct {
	byKey map[string][]byte
	bytes int
}

const traceOverhead = 96

// note keeps the trace of the record at hand.
func (t *traces) note(ctx *task.Context, id []byte) {
	trace := ctx.Trace()
	if len(trace) == 0 {
		return
	}
	key := string(id)
	if ctx.Undo.Active() {
		before := t.byKey[key]
		ctx.Undo.Log(func() error {
			t.set(key, before)
			return nil
		})
	}
	t.set(key, task.AppendHeaders(nil, trace))
}

func (t *traces) set(key string, encoded []byte) {
	if before, ok := t.byKey[key]; ok {
		delete(t.byKey, key)
		t.bytes -= traceOverhead + len(key) + cap(before)
	}
	if encoded == nil {
		return
	}
	if t.byKey == nil {
		t.byKey = map[string][]byte{}
	}
	t.byKey[key] = encoded
	t.bytes += traceOverhead + len(key) + cap(encoded)
}

// take returns a key's trace, if it has one, and forgets it.
func (t *traces) take(id []byte) []task.Header {
	encoded := t.byKey[string(id)]
	if encoded == nil {
		return nil
	}
	t.set(string(id), nil)
	if len(t.byKey) == 0 {
		t.byKey = nil // a map never shrinks
	}
	trace, _ := task.ReadHeaders(encoded) // note wrote it
	return trace
}
