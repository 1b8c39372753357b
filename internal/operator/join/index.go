package join

import (
	"cmp"
	"encoding/binary"
	"hash/maphash"
	"slices"
	"sort"

	"github.com/weirstreams/weir/internal/task"
)

// indexedSize is the most that a joinIndex spends on a record, which is if no other
// has its key.
const indexedSize = 96

// A joinIndex lists all the records that one side of a join has stored, so that
// partners are read by their store keys and a record with none reads nothing. A scan
// has to sort what was written since the last, which here is every record.
//
// Only a complete list can say that there is no partner. So an index that outgrows
// its memory is given up, until the task next starts, and the side scans.
type joinIndex struct {
	undo *task.Undo
	seed maphash.Seed
	room int // for how many more records

	// Keys with one hash share a list, which costs a read that finds nothing.
	// The map is nil once the index is given up.
	byKey map[uint64][]arrival
}

// An arrival tells a record from the others of its key.
type arrival struct {
	time   int64
	serial uint64
}

func arrivalOf(time int64, serial []byte) arrival {
	return arrival{time, binary.BigEndian.Uint64(serial)}
}

// compare gives the order of the store.
func (a arrival) compare(b arrival) int {
	return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.serial, b.serial))
}

// newJoinIndex takes one side's half of the store's memory for decoded values.
func newJoinIndex(task *task.Context) *joinIndex {
	return &joinIndex{undo: &task.Undo, seed: maphash.MakeSeed(), room: task.CacheBytes / 2 / indexedSize, byKey: map[uint64][]arrival{}}
}

func (x *joinIndex) complete() bool { return x.byKey != nil }

func (x *joinIndex) add(id []byte, a arrival) {
	if x.room == 0 {
		x.byKey = nil
	}
	if !x.complete() {
		return
	}
	hash := maphash.Bytes(x.seed, id)
	list := x.byKey[hash]
	i, _ := slices.BinarySearchFunc(list, a, arrival.compare)
	x.byKey[hash] = slices.Insert(list, i, a)
	x.room--
	if x.undo.Active() {
		x.undo.Log(func() error {
			x.unlist(hash, a)
			return nil
		})
	}
}

func (x *joinIndex) remove(id []byte, a arrival) { x.unlist(maphash.Bytes(x.seed, id), a) }

func (x *joinIndex) unlist(hash uint64, a arrival) {
	list := x.byKey[hash]
	i, found := slices.BinarySearchFunc(list, a, arrival.compare)
	switch {
	case !found:
		return
	case len(list) == 1:
		delete(x.byKey, hash)
	case i == 0: // as records expire, and it moves none of the others
		x.byKey[hash] = list[1:]
	default:
		x.byKey[hash] = slices.Delete(list, i, i+1)
	}
	x.room++
}

// between returns a key's records from one time to another, both included. The
// result lasts until the index changes.
func (x *joinIndex) between(id []byte, first, last int64) []arrival {
	list := x.byKey[maphash.Bytes(x.seed, id)]
	list = list[sort.Search(len(list), func(i int) bool { return list[i].time >= first }):]
	return list[:sort.Search(len(list), func(i int) bool { return list[i].time > last })]
}
