package block

import (
	"bytes"
	"hash/maphash"
)

const smallestIndex = 16

// An Index finds rows by key. It is an open-addressed table whose slots hold a
// key's upper hash above its row's offset plus one; 0 is a free slot. The zero Index is
// empty.
type Index struct {
	slots []uint64
	keys  int
}

var hashSeed = maphash.MakeSeed()

// Hash returns what [Index.Get] needs of a key, so that many can be asked for one.
func Hash(key []byte) uint64 { return maphash.Bytes(hashSeed, key) }

// IndexOf indexes rows whose keys all differ.
func IndexOf(r Rows, offsets []uint32) Index {
	x := Index{slots: make([]uint64, len(offsets)*3/2+1), keys: len(offsets)}
	for _, offset := range offsets {
		x.insert(slotFor(Hash(r.KeyAt(offset)), offset))
	}
	return x
}

// Add makes the row at an offset the one that its key finds.
func (x *Index) Add(r Rows, offset uint32) {
	if old := x.slots; 3*(x.keys+1) >= 2*len(old) {
		x.slots = make([]uint64, max(smallestIndex, 2*len(old)))
		for _, slot := range old {
			if slot != 0 {
				x.insert(slot)
			}
		}
	}
	key := r.KeyAt(offset)
	hash := Hash(key)
	slot := x.find(r, key, hash)
	if *slot == 0 {
		x.keys++
	}
	*slot = slotFor(hash, offset)
}

// Get reports whether the rows say anything about key, be it a deletion.
func (x *Index) Get(r Rows, key []byte, hash uint64) (value []byte, found bool) {
	if x.keys == 0 {
		return nil, false
	}
	slot := *x.find(r, key, hash)
	if slot == 0 {
		return nil, false
	}
	_, value = r.At(offsetIn(slot))
	return value, true
}

// Clear keeps the index's room, unless that is far more than it has needed.
func (x *Index) Clear() {
	if len(x.slots) > max(smallestIndex, 8*x.keys) {
		x.slots = nil
	}
	clear(x.slots)
	x.keys = 0
}

// Size returns the bytes that the index takes.
func (x *Index) Size() int { return 8 * len(x.slots) }

func slotFor(hash uint64, offset uint32) uint64 { return hash>>32<<32 | uint64(offset+1) }

func offsetIn(slot uint64) uint32 { return uint32(slot) - 1 }

func (x *Index) home(hash uint64) int { return int(hash >> 32 * uint64(len(x.slots)) >> 32) }

// find returns the slot that holds key, or the free one where it belongs.
func (x *Index) find(r Rows, key []byte, hash uint64) *uint64 {
	slots := x.slots
	for i := x.home(hash); ; i++ {
		if i == len(slots) {
			i = 0
		}
		if slots[i] == 0 || slots[i]>>32 == hash>>32 && bytes.Equal(r.KeyAt(offsetIn(slots[i])), key) {
			return &slots[i]
		}
	}
}

// insert adds the slot of a key that the index does not hold.
func (x *Index) insert(slot uint64) {
	i := x.home(slot)
	for x.slots[i] != 0 {
		i++
		if i == len(x.slots) {
			i = 0
		}
	}
	x.slots[i] = slot
}
