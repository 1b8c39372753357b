package state

import (
	"bytes"
	"slices"
)

const (
	smallestIndex = 16
	keptBuffer    = 64 << 10 // a buffer up to this size is never worth giving back
)

// A buffer takes a store's newest writes, in the order of their arrival. They
// are indexed only once a get asks, so a store that is only scanned never pays.
type buffer struct {
	rows    rows
	offsets []uint32

	index   index
	indexed int // how many of the rows
	keys    int // how many slots are taken
}

func (b *buffer) put(key, value []byte) {
	if need := len(key) + len(value) + rowHeader; cap(b.rows)-len(b.rows) < need {
		b.rows = slices.Grow(b.rows, len(b.rows)+need) // append would grow by only a quarter
	}
	b.offsets = append(b.offsets, uint32(len(b.rows)))
	b.rows = b.rows.add(key, value)
}

func (b *buffer) get(key []byte, hash uint32) ([]byte, bool) {
	if len(b.offsets) == 0 {
		return nil, false
	}
	for ; b.indexed < len(b.offsets); b.indexed++ {
		b.addToIndex(b.offsets[b.indexed])
	}
	return b.index.get(b.rows, key, hash)
}

func (b *buffer) addToIndex(offset uint32) {
	if old := b.index; 2*b.keys >= len(old) {
		b.index = make(index, max(smallestIndex, 2*len(old)))
		for _, slot := range old {
			if slot != 0 {
				b.index.insert(slot)
			}
		}
	}
	key := b.rows.keyAt(offset)
	hash := hashOf(key)
	slot := b.index.find(b.rows, key, hash)
	if *slot == 0 {
		b.keys++
	}
	*slot = slotFor(hash, offset)
}

// freeze empties the buffer into a run of the last write to each key.
func (b *buffer) freeze() *run {
	sorted := b.rows.sorted(b.offsets)
	r := newRun(len(sorted), len(b.rows))
	for i, row := range sorted {
		key, value := b.rows.at(row.offset)
		if i+1 == len(sorted) || !bytes.Equal(key, b.rows.keyAt(sorted[i+1].offset)) {
			r.add(key, value)
		}
	}
	r.trim()
	b.empty()
	return r
}

// empty keeps the buffer's room, unless that is far more than it has needed.
func (b *buffer) empty() {
	if cap(b.rows) > max(keptBuffer, 4*len(b.rows)) {
		b.rows, b.offsets = nil, nil
	}
	if len(b.index) > max(smallestIndex, 8*b.keys) {
		b.index = nil
	}
	clear(b.index)
	*b = buffer{rows: b.rows[:0], offsets: b.offsets[:0], index: b.index}
}
