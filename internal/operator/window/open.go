package window

import (
	"encoding/binary"
	"slices"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
)

const tagOpenWindows = 'w'

// openWindows is the row that lists one key's sessions or sliding windows, in
// order. A scan would not find them, as their accumulators lie in a cache.
type openWindows struct {
	scope *plan.Scope
	spans []operator.Span

	changed    bool
	key, value []byte
}

func (o *openWindows) load(inner []byte) error {
	o.key, o.spans, o.changed = append(append(o.key[:0], tagOpenWindows), inner...), o.spans[:0], false
	stored, err := o.scope.Store.Get(o.key)
	if stored == nil || err != nil {
		return err
	}
	var start, step, length int64
	for start, stored, err = operator.CutStamp(stored); len(stored) > 0 && err == nil; {
		if step, stored, err = operator.CutVarint(stored); err == nil {
			length, stored, err = operator.CutVarint(stored)
		}
		start += step
		o.spans = append(o.spans, operator.Span{Start: start, End: start + length})
	}
	return err
}

func (o *openWindows) replace(from, to int, with ...operator.Span) {
	o.spans, o.changed = slices.Replace(o.spans, from, to, with...), true
}

// dropUpTo drops the windows that end no later than a time, and returns the last.
func (o *openWindows) dropUpTo(end int64) (last operator.Span, ok bool) {
	n := 0
	for ; n < len(o.spans) && o.spans[n].End <= end; n++ {
		last = o.spans[n]
	}
	if n > 0 {
		o.replace(0, n)
	}
	return last, n > 0
}

func (o *openWindows) save() {
	switch {
	case !o.changed:
		return
	case len(o.spans) == 0:
		o.scope.Store.Put(o.key, nil)
		return
	}
	start := o.spans[0].Start
	o.value = operator.AppendStamp(o.value[:0], start)
	for _, s := range o.spans {
		o.value = binary.AppendVarint(binary.AppendVarint(o.value, s.Start-start), s.End-s.Start)
		start = s.Start
	}
	o.scope.Store.Put(o.key, o.value)
}
