package state

import (
	"bytes"
	"slices"
	"sort"
	"sync"
)

// rowOverhead is what a run spends on a row's offset and index slot.
const rowOverhead = 16

// A run is an immutable, sorted set of rows. Layers are lists of runs, oldest
// first, so sealing, committing and aborting move pointers and copy no row.
type run struct {
	rows    rows
	offsets []uint32

	indexed sync.Once // a store that is only scanned never pays for an index
	index   index
}

func newRun(count, size int) *run {
	return &run{rows: make(rows, 0, size), offsets: make([]uint32, 0, count)}
}

// add is for the run's maker, who gives the rows in key order.
func (r *run) add(key, value []byte) {
	r.offsets = append(r.offsets, uint32(len(r.rows)))
	r.rows = r.rows.add(key, value)
}

// trim gives back the room of rows that were expected and then left out.
func (r *run) trim() {
	if len(r.rows) < cap(r.rows)*3/4 {
		r.rows, r.offsets = slices.Clone(r.rows), slices.Clone(r.offsets)
	}
}

func (r *run) size() int64 { return int64(cap(r.rows) + rowOverhead*len(r.offsets)) }

func (r *run) get(key []byte, hash uint32) ([]byte, bool) {
	r.indexed.Do(func() {
		r.index = make(index, len(r.offsets)*3/2+1)
		for _, offset := range r.offsets {
			r.index.insert(slotFor(hashOf(r.rows.keyAt(offset)), offset))
		}
	})
	return r.index.get(r.rows, key, hash)
}

// from returns the offsets of the rows at and after key.
func (r *run) from(key []byte) []uint32 {
	return r.offsets[sort.Search(len(r.offsets), func(i int) bool {
		return bytes.Compare(r.rows.keyAt(r.offsets[i]), key) >= 0
	}):]
}

type runs []*run

func (rs runs) size() (total int64) {
	for _, r := range rs {
		total += r.size()
	}
	return total
}

// get returns the newest word on key.
func (rs runs) get(key []byte, hash uint32) ([]byte, bool) {
	for _, r := range slices.Backward(rs) {
		if value, found := r.get(key, hash); found {
			return value, true
		}
	}
	return nil, false
}

// merged returns one run that says what rs do. Deletions may be left out only
// where nothing older lies beneath.
func (rs runs) merged(keepDeletions bool) *run {
	if len(rs) == 1 {
		return rs[0]
	}
	var count, size int
	for _, r := range rs {
		count, size = count+len(r.offsets), size+len(r.rows)
	}
	out := newRun(count, size)
	var m merger
	m.addRuns(rs)
	for m.next() {
		if m.value != nil || keepDeletions {
			out.add(m.key, m.value)
		}
	}
	out.trim()
	return out
}

// tidied merges the newest runs until each is over twice the size of the next,
// which keeps their number, and the copies made of a row, logarithmic. No
// merge makes a run larger than limit. It leaves rs as it is.
func (rs runs) tidied(limit int64, keepDeletions bool) runs {
	if len(rs) < 2 {
		return rs
	}
	first := len(rs) - 1
	size := rs[first].size()
	for first > 0 && rs[first-1].size() <= 2*size && size+rs[first-1].size() <= limit {
		first--
		size += rs[first].size()
	}
	older := rs[:first].tidied(limit, keepDeletions)
	return append(slices.Clip(older), rs[first:].merged(keepDeletions || first > 0))
}
