package state

import (
	"math/bits"

	"github.com/weirstreams/weir/internal/block"
)

const (
	filtersShare = 8 // the most of the rows' memory that all filters take
	keysPerWord  = 5 // about 13 bits for each, and one wrong "yes" in a hundred
	leastWords   = 64
)

// known is a filter of every key that a store may hold, in memory or on disk. While
// a table is first loaded nearly every key is new, and would be sought in each run
// and each level of Pebble. The filter can only be made while all rows are in
// memory; a store that has none asks Pebble's.
type known struct {
	stages [][]uint64 // each twice as large as the last; a key sets four bits of one word
	room   int        // for keys in the last
}

func (k *known) size() (total int64) {
	for _, stage := range k.stages {
		total += 8 * int64(len(stage))
	}
	return total
}

func wordOf(stage []uint64, hash uint64) *uint64 {
	i, _ := bits.Mul64(hash, uint64(len(stage)))
	return &stage[i]
}

func bitsOf(hash uint64) uint64 {
	return 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63)
}

func (k *known) lacks(hash uint64) bool {
	mask := bitsOf(hash)
	for _, stage := range k.stages {
		if *wordOf(stage, hash)&mask == mask {
			return false
		}
	}
	return k.stages != nil
}

func (k *known) add(hash uint64) {
	*wordOf(k.stages[len(k.stages)-1], hash) |= bitsOf(hash)
	k.room--
}

// know adds a key that has just been written to the filter, if there is one.
func (s *Store) know(key []byte) {
	k := &s.known
	if k.stages == nil {
		return
	}
	hash := block.Hash(key)
	switch {
	case !k.lacks(hash):
	case k.room > 0 || !s.layers.Load().whole && s.addStage(2*len(k.stages[len(k.stages)-1])):
		k.add(hash)
	default:
		s.forgetKeys() // if it can be made anew, that sheds the keys that are gone
	}
}

// learnKeys makes the filter, from layers that are whole.
func (s *Store) learnKeys(l *layers) {
	all := [...]runs{s.frozen, l.inFlight, l.unsaved, l.saved}
	count := len(s.buffer.offsets)
	for _, layer := range all {
		for _, r := range layer {
			count += len(r.offsets)
		}
	}
	if !s.addStage(max(leastWords, 3*count/keysPerWord)) {
		return
	}
	learn := func(rows block.Rows, offsets []uint32) {
		for _, offset := range offsets {
			// A rollback may bring back a key that is now deleted.
			if key, value := rows.At(offset); value != nil || len(s.savepoints) > 0 {
				s.known.add(block.Hash(key))
			}
		}
	}
	learn(s.buffer.rows, s.buffer.offsets)
	for _, layer := range all {
		for _, r := range layer {
			learn(r.rows, r.offsets)
		}
	}
}

func (s *Store) addStage(words int) (fits bool) {
	if size := 8 * int64(words); s.db.filters.Add(size) > s.db.rowBytes/filtersShare {
		s.db.filters.Add(-size)
		return false
	}
	s.known = known{stages: append(s.known.stages, make([]uint64, words)), room: words * keysPerWord}
	return true
}

func (s *Store) forgetKeys() {
	s.db.filters.Add(-s.known.size())
	s.known = known{}
}
