package block

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"sync"
)

// Below these counts, a simpler way to sort is the faster one.
const (
	leastForLeads = 12
	leastForRadix = 256
)

// A sortKey stands in for a row while sorting. Its lead is eight bytes of the
// row's key. Comparing keys in place would miss the processor's cache each time.
type sortKey struct {
	lead   uint64
	offset uint32
}

var sortRoom = sync.Pool{New: func() any { return new([]sortKey) }}

// Sort orders offsets by their rows' keys. Those of one key stay ascending, if they were.
func (r Rows) Sort(offsets []uint32) {
	room, _ := sortRoom.Get().(*[]sortKey)
	defer sortRoom.Put(room)
	*room = slices.Grow((*room)[:0], 2*len(offsets))[:2*len(offsets)]
	keys, spare := (*room)[:len(offsets)], (*room)[len(offsets):]
	for i, offset := range offsets {
		keys[i].offset = offset
	}
	r.sort(keys, spare, 0)
	for i, key := range keys {
		offsets[i] = key.offset
	}
}

// sort orders keys that agree in their first depth bytes, taking a missing byte
// for 0: by the first eight bytes in which they differ, and then each tie anew.
func (r Rows) sort(keys, spare []sortKey, depth int) {
	if len(keys) < leastForLeads || !r.setLeads(keys, &depth) {
		slices.SortFunc(keys, func(a, b sortKey) int {
			return cmp.Or(bytes.Compare(r.KeyAt(a.offset), r.KeyAt(b.offset)), cmp.Compare(a.offset, b.offset))
		})
		return
	}
	sortByLead(keys, spare)
	for len(keys) > 0 {
		tied := 1
		for tied < len(keys) && keys[tied].lead == keys[0].lead {
			tied++
		}
		if tied > 1 {
			r.sort(keys[:tied], spare, depth+8)
		}
		keys = keys[tied:]
	}
}

// setLeads moves depth past what the keys share, and takes their leads from
// there. It reports false if no key goes on that far.
func (r Rows) setLeads(keys []sortKey, depth *int) bool {
	tail := func(k sortKey) []byte {
		key := r.KeyAt(k.offset)
		return key[min(*depth, len(key)):]
	}
	shared, longest := tail(keys[0]), 0
	for _, k := range keys {
		rest := tail(k)
		if !bytes.HasPrefix(rest, shared) {
			n := 0
			for n < len(rest) && rest[n] == shared[n] {
				n++
			}
			shared = shared[:n]
		}
		longest = max(longest, len(rest))
	}
	*depth += len(shared)
	for i := range keys {
		var lead [8]byte
		copy(lead[:], tail(keys[i]))
		keys[i].lead = binary.BigEndian.Uint64(lead[:])
	}
	return longest > len(shared)
}

func sortByLead(keys, spare []sortKey) {
	if len(keys) < leastForRadix {
		slices.SortFunc(keys, func(a, b sortKey) int { return cmp.Or(cmp.Compare(a.lead, b.lead), cmp.Compare(a.offset, b.offset)) })
		return
	}
	var varies uint64
	for _, k := range keys {
		varies |= k.lead ^ keys[0].lead
	}
	from, to := keys, spare[:len(keys)]
	for shift := 0; shift < 64; shift += 8 {
		if byte(varies>>shift) == 0 {
			continue
		}
		var next [256]int
		for _, k := range from {
			next[byte(k.lead>>shift)]++
		}
		start := 0
		for digit, count := range next {
			next[digit], start = start, start+count
		}
		for _, k := range from {
			digit := byte(k.lead >> shift)
			to[next[digit]] = k
			next[digit]++
		}
		from, to = to, from
	}
	copy(keys, from)
}
