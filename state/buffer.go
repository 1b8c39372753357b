package state

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
)

const (
	smallestIndex = 16
	keptBuffer    = 64 << 10 // a buffer up to this size is never worth giving back
)

// A buffer takes a store's newest writes, in the order of their arrival.
type buffer struct {
	rows  rows
	index index
	keys  int
}

func (b *buffer) get(key []byte, hash uint32) ([]byte, bool) {
	if b.keys == 0 {
		return nil, false
	}
	return b.index.get(b.rows, key, hash)
}

func (b *buffer) put(key, value []byte) {
	if 2*b.keys >= len(b.index) {
		b.grow()
	}
	hash := hashOf(key)
	slot := b.index.find(b.rows, key, hash)
	if *slot == 0 {
		b.keys++
	}
	*slot = slotFor(hash, uint32(len(b.rows)))
	if need := len(key) + len(value) + 2*binary.MaxVarintLen32; cap(b.rows)-len(b.rows) < need {
		b.rows = slices.Grow(b.rows, len(b.rows)+need) // append would grow by only a quarter
	}
	b.rows = b.rows.add(key, value)
}

func (b *buffer) grow() {
	old := b.index
	b.index = make(index, max(smallestIndex, 2*len(old)))
	for _, slot := range old {
		if slot != 0 {
			b.index.insert(slot)
		}
	}
}

// freeze empties the buffer into a run.
func (b *buffer) freeze() *run {
	sorted, size := b.sorted()
	r := newRun(len(sorted), size)
	for _, row := range sorted {
		r.add(b.rows.at(row.offset))
	}
	if cap(b.rows) > max(keptBuffer, 4*len(b.rows)) {
		b.rows = nil
	}
	if len(b.index) > max(smallestIndex, 8*b.keys) {
		b.index = nil
	}
	clear(b.index)
	b.rows, b.keys = b.rows[:0], 0
	return r
}

// A sortKey stands in for a row while sorting. Its lead is the first eight
// bytes in which the buffer's keys differ, so few comparisons touch the rows.
type sortKey struct {
	lead   uint64
	offset uint32
}

// sorted lists the last write to each key in key order, and their total size.
func (b *buffer) sorted() (keys []sortKey, size int) {
	keys = make([]sortKey, 0, b.keys)
	shared := b.rows.keyAt(0)
	for _, slot := range b.index {
		if slot == 0 {
			continue
		}
		key, value := b.rows.at(offsetIn(slot))
		for !bytes.HasPrefix(key, shared) {
			shared = shared[:len(shared)-1]
		}
		size += uvarintLen(len(key)) + uvarintLen(len(value)+1) + len(key) + len(value)
		keys = append(keys, sortKey{offset: offsetIn(slot)})
	}
	for i := range keys {
		var lead [8]byte
		copy(lead[:], b.rows.keyAt(keys[i].offset)[len(shared):])
		keys[i].lead = binary.BigEndian.Uint64(lead[:])
	}
	slices.SortFunc(keys, func(x, y sortKey) int {
		if x.lead != y.lead {
			return cmp.Compare(x.lead, y.lead)
		}
		return bytes.Compare(b.rows.keyAt(x.offset), b.rows.keyAt(y.offset))
	})
	return keys, size
}

func uvarintLen(v int) int {
	n := 1
	for ; v >= 0x80; v >>= 7 {
		n++
	}
	return n
}
