package state

import (
	"bytes"
	"iter"
	"slices"
)

// leastStretch is the average length below which sorted stretches are cheaper to
// sort as one than to merge later.
const leastStretch = 2048

// Restore commits the changelog's records from the store's position up to
// offset next. The store must have no uncommitted writes.
func (s *Store) Restore(records iter.Seq2[[]byte, []byte], next int64) error {
	s.disk.release()
	var restored runs
	var cuts []int // each commit wrote its records in key order, so these are few
	var last []byte
	b := &s.buffer
	for key, value := range records {
		if len(b.rows) > largestRun {
			restored, cuts = append(restored, b.cut(cuts)...), nil
		}
		if len(b.offsets) > 0 && bytes.Compare(key, last) <= 0 {
			cuts = append(cuts, len(b.offsets))
		}
		b.put(key, value)
		if value != nil {
			s.know(key)
		}
		last = append(last[:0], key...)
	}
	if len(b.offsets) == 0 {
		return nil
	}
	restored = append(restored, b.cut(cuts)...)
	b.shrink()

	s.chunked = keyFilter{}
	s.change(func(l *layers) {
		l.unsaved = slices.Concat(l.unsaved, restored)
		l.position.Next, l.moved = next, true
	})
	var weight int64
	for _, r := range restored {
		weight += r.weight()
	}
	return s.db.grown(weight, false)
}

// cut empties a buffer whose rows are in key order, except before the given ones.
func (b *buffer) cut(cuts []int) (stretches runs) {
	defer b.empty()
	if len(cuts)*leastStretch > len(b.offsets) {
		return runs{b.sorted(0, len(b.offsets))}
	}
	first := 0
	for _, end := range append(cuts, len(b.offsets)) {
		rows := b.rows
		if end < len(b.offsets) {
			rows = rows[:b.offsets[end]]
		}
		start := b.offsets[first]
		r := &run{rows: slices.Clone(rows[start:]), offsets: slices.Clone(b.offsets[first:end])}
		for i := range r.offsets {
			r.offsets[i] -= start
		}
		stretches, first = append(stretches, r), end
	}
	return stretches
}
