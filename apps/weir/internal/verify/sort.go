package verify

import (
	"bytes"
	"cmp"
	"container/heap"
	"slices"

	"github.com/weirstreams/weir/apps/weir/internal/scalar"
)

const (
	sortBytes = 16 << 20
	fanIn     = 64 // runs merged at once, which bounds the open files and their buffers
	spanSize  = 24
)

// A sortBuffer holds the entries that are not in a run yet. A disk has one, so sorts
// cannot be nested.
type sortBuffer struct {
	limit int
	bytes []byte
	spans []span
}

type span struct{ key, value, end int }

// sort makes a run of entries in any order. Those with one key keep their order.
func (d *disk) sort(fill func(adder)) run {
	var runs []run
	b := &d.buffer
	if b.bytes == nil {
		b.bytes = make([]byte, 0, b.limit)
	}
	fill(func(key scalar.Key, value []byte) {
		if len(b.spans) > 0 && len(b.bytes)+len(key)+len(value)+spanSize*len(b.spans) > b.limit {
			runs = append(runs, d.write(b.drain))
		}
		from := len(b.bytes)
		b.bytes = append(append(b.bytes, key...), value...)
		b.spans = append(b.spans, span{from, from + len(key), len(b.bytes)})
	})
	runs = append(runs, d.write(b.drain))
	for len(runs) > 1 {
		var merged []run
		for group := range slices.Chunk(runs, fanIn) {
			merged = append(merged, d.merge(group))
		}
		runs = merged
	}
	return runs[0]
}

func (b *sortBuffer) drain(add adder) {
	slices.SortFunc(b.spans, func(x, y span) int {
		return cmp.Or(bytes.Compare(b.bytes[x.key:x.value], b.bytes[y.key:y.value]), x.key-y.key)
	})
	for _, s := range b.spans {
		add(scalar.Key(b.bytes[s.key:s.value]), b.bytes[s.value:s.end])
	}
	b.bytes, b.spans = b.bytes[:0], b.spans[:0]
}

func (d *disk) merge(runs []run) run {
	defer d.remove(runs...)
	return d.write(func(add adder) {
		var heads mergeHeap
		for i, r := range runs {
			c := d.open(r)
			defer c.close()
			if c.ok {
				heads = append(heads, mergeHead{c, i})
			}
		}
		for heap.Init(&heads); len(heads) > 0; {
			least := heads[0]
			add(least.key, least.value)
			least.next()
			if least.ok {
				heap.Fix(&heads, 0)
			} else {
				heap.Pop(&heads)
			}
		}
	})
}

type mergeHead struct {
	*cursor
	age int
}

type mergeHeap []mergeHead

func (h mergeHeap) Len() int      { return len(h) }
func (h mergeHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *mergeHeap) Push(x any)   { *h = append(*h, x.(mergeHead)) }

func (h mergeHeap) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(h[i].key, h[j].key), h[i].age-h[j].age) < 0
}

func (h *mergeHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
