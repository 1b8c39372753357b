package state

import (
	"bytes"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/weirstreams/weir/internal/block"
)

// A run is an immutable, sorted set of rows. Layers are lists of runs, oldest
// first, so sealing, committing and aborting move pointers and copy no row.
type run struct {
	rows    block.Rows
	offsets []uint32

	indexed  atomic.Bool
	indexing sync.Once // a store that is only scanned never pays for an index
	index    block.Index

	sought atomic.Uint32 // where the last scan began

	resolved chan struct{} // of a run that was sealed: closed when it is no longer in flight
}

func newRun(count, size int) *run {
	return &run{rows: make(block.Rows, 0, size), offsets: make([]uint32, 0, count)}
}

// add is for the run's maker, who gives the rows in key order.
func (r *run) add(key, value []byte) {
	r.offsets = append(r.offsets, uint32(len(r.rows)))
	r.rows = r.rows.Add(key, value)
}

// trim gives back the room of rows that were expected and then left out.
func (r *run) trim() {
	if len(r.rows) < cap(r.rows)*3/4 {
		r.rows, r.offsets = slices.Clone(r.rows), slices.Clone(r.offsets)
	}
}

// size grows when the run is first asked for a key.
func (r *run) size() int64 {
	size := cap(r.rows) + 4*cap(r.offsets)
	if r.indexed.Load() {
		size += r.index.Size()
	}
	return int64(size)
}

func (r *run) get(key []byte, hash uint64) ([]byte, bool) {
	r.indexing.Do(func() {
		r.index = block.IndexOf(r.rows, r.offsets)
		r.indexed.Store(true)
	})
	return r.index.Get(r.rows, key, hash)
}

// from returns the offsets of the rows at and after key. Tables are flushed in key
// order, so it looks first just beyond where it last ended.
func (r *run) from(key []byte) []uint32 {
	reached := func(i int) bool { return bytes.Compare(r.rows.KeyAt(r.offsets[i]), key) >= 0 }
	low, high := int(r.sought.Load()), len(r.offsets)
	if low > 0 && reached(low-1) {
		low, high = 0, low-1
	} else {
		for step := 1; low+step <= high; step *= 4 {
			if reached(low + step - 1) {
				high = low + step - 1
				break
			}
			low += step
		}
	}
	low += sort.Search(high-low, func(i int) bool { return reached(low + i) })
	r.sought.Store(uint32(low))
	return r.offsets[low:]
}

type runs []*run

func (rs runs) size() (total int64) {
	for _, r := range rs {
		total += r.size()
	}
	return total
}

// get returns the newest word on key.
func (rs runs) get(key []byte, hash uint64) ([]byte, bool) {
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

// compacted merges the newest runs until each is over twice the size of the next,
// which keeps their number, and the copies made of a row, logarithmic. No
// merge makes a run larger than limit. It leaves rs as it is.
func (rs runs) compacted(limit int64, keepDeletions bool) runs {
	if len(rs) < 2 {
		return rs
	}
	first := len(rs) - 1
	size := rs[first].size()
	for first > 0 && rs[first-1].size() <= 2*size && size+rs[first-1].size() <= limit {
		first--
		size += rs[first].size()
	}
	older := rs[:first].compacted(limit, keepDeletions)
	return append(slices.Clip(older), rs[first:].merged(keepDeletions || first > 0))
}
