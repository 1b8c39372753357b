package verify

import (
	"bytes"
	"cmp"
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

// A mergeHead is at the next entry of a run. Of two with one key, the earlier run's goes first.
type mergeHead struct {
	*cursor
	run int
}

func (d *disk) merge(runs []run) run {
	defer d.remove(runs...)
	return d.write(func(add adder) {
		var heads []mergeHead // in order; there are at most fanIn
		insert := func(head mergeHead) {
			if head.ok {
				at, _ := slices.BinarySearchFunc(heads, head, func(a, b mergeHead) int { return cmp.Or(cmp.Compare(a.key, b.key), a.run-b.run) })
				heads = slices.Insert(heads, at, head)
			}
		}
		for i, r := range runs {
			c := d.open(r)
			defer c.close()
			insert(mergeHead{c, i})
		}
		for len(heads) > 0 {
			least := heads[0]
			heads = slices.Delete(heads, 0, 1)
			add(least.key, least.value)
			least.next()
			insert(least)
		}
	})
}
