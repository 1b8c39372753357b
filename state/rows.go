package state

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
)

// rows is a block of rows, each found by its offset. A row is the length of its
// key, the length of its value plus one (0 for a deletion), the key and the
// value. Millions of rows are thus one object to the garbage collector.
type rows []byte

// rowHeader is the most that a row's two lengths take.
const rowHeader = 2 * binary.MaxVarintLen32

func (r rows) add(key, value []byte) rows {
	size := uint64(0)
	if value != nil {
		size = uint64(len(value)) + 1
	}
	r = binary.AppendUvarint(r, uint64(len(key)))
	r = binary.AppendUvarint(r, size)
	return append(append(r, key...), value...)
}

// at returns the row at an offset. The value of a deletion is nil.
func (r rows) at(offset uint32) (key, value []byte) {
	r = r[offset:]
	keySize, valueSize, start := uint64(r[0]), uint64(r[1]), uint64(2)
	if keySize|valueSize >= 0x80 {
		var n, m int
		keySize, n = binary.Uvarint(r)
		valueSize, m = binary.Uvarint(r[n:])
		start = uint64(n + m)
	}
	end := start + keySize
	if valueSize == 0 {
		return r[start:end:end], nil
	}
	return r[start:end:end], r[end : end+valueSize-1 : end+valueSize-1]
}

func (r rows) keyAt(offset uint32) []byte {
	key, _ := r.at(offset)
	return key
}

// An index finds rows by key. It is an open-addressed table whose slots hold a
// key's hash above its row's offset plus one; 0 is a free slot.
type index []uint64

var hashSeed = maphash.MakeSeed()

func hashOf(key []byte) uint32 { return uint32(maphash.Bytes(hashSeed, key)) }

func slotFor(hash, offset uint32) uint64 { return uint64(hash)<<32 | uint64(offset+1) }

func offsetIn(slot uint64) uint32 { return uint32(slot) - 1 }

func (x index) home(hash uint32) int { return int(uint64(hash) * uint64(len(x)) >> 32) }

// find returns the slot that holds key, or the free one where it belongs.
func (x index) find(r rows, key []byte, hash uint32) *uint64 {
	for i := x.home(hash); ; i++ {
		if i == len(x) {
			i = 0
		}
		if x[i] == 0 || uint32(x[i]>>32) == hash && bytes.Equal(r.keyAt(offsetIn(x[i])), key) {
			return &x[i]
		}
	}
}

// get reports whether the rows say anything about key, be it a deletion.
func (x index) get(r rows, key []byte, hash uint32) (value []byte, found bool) {
	slot := *x.find(r, key, hash)
	if slot == 0 {
		return nil, false
	}
	_, value = r.at(offsetIn(slot))
	return value, true
}

// insert adds the slot of a key that the index does not hold.
func (x index) insert(slot uint64) {
	i := x.home(uint32(slot >> 32))
	for x[i] != 0 {
		if i++; i == len(x) {
			i = 0
		}
	}
	x[i] = slot
}
