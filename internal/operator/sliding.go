package operator

import (
	"cmp"
	"slices"
)

// As a window slides over a key's records, what it holds changes only where one
// enters or leaves, and those are just the places at which a sliding window starts.
// So a new window holds what the one before it does, and no record is stored. The
// empty windows are listed too, though they have no accumulator.
//
// The base stands in for the window before the first that is open. It cannot be
// that window itself, which expires, and to which a tardy record must not be added.
var slidingBase = Span{-1, -1}

func (t *WindowTable[K, A]) addToSliding(r *Addition[K, A]) (taken bool, err error) {
	if err := t.loadOpen(); err != nil {
		return false, err
	}
	enters, leaves := t.slidingFrom(max(0, r.Time-t.Size)), t.slidingFrom(r.Time+1)
	tardy := enters.End <= t.closedUpTo()
	if tardy && (len(t.open.spans) == 0 || t.open.spans[0].Start > r.Time) {
		return false, t.open.save()
	}

	if _, filled, err := t.openSliding(leaves); err != nil {
		return false, err
	} else if filled {
		t.SetSpan(r.Key, leaves)
		if err := t.announce(r.Key, false, t.acc.time); err != nil {
			return false, err
		}
	}
	var first int
	var copied bool
	if tardy {
		t.SetSpan(r.Key, enters)
		_, err = t.apply(t.at(slidingBase), r)
	} else {
		first, copied, err = t.openSliding(enters)
	}
	for i := first; err == nil && t.open.spans[i] != leaves; i++ {
		var existed bool
		if existed, err = t.addTo(t.open.spans[i], r); err == nil {
			err = t.announce(r.Key, existed && (i > first || !copied), t.acc.time)
		}
	}
	if err != nil {
		return false, err
	}
	return true, t.open.save()
}

func (t *WindowTable[K, A]) slidingFrom(start int64) Span { return Span{start, start + t.Size} }

// openSliding lists a window and returns its place. Filled says that it is new,
// and not empty.
func (t *WindowTable[K, A]) openSliding(s Span) (i int, filled bool, err error) {
	i, found := slices.BinarySearchFunc(t.open.spans, s, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
	if found {
		return i, false, nil
	}
	before := slidingBase
	if i > 0 {
		before = t.open.spans[i-1]
	}
	t.open.replace(i, i, s)
	if filled, err = t.copyWindow(before, s); err != nil {
		return i, false, err
	}
	return i, filled, t.agenda.Put(s.End, t.at(s), nil)
}

// copyWindow makes one window hold what another does. That is then in t.acc.
func (t *WindowTable[K, A]) copyWindow(from, to Span) (present bool, err error) {
	if t.acc, present, err = t.get(t.at(from)); err != nil {
		return false, err
	}
	if !present {
		return false, t.replace(t.at(to), Accumulator[A]{}, 0)
	}
	if t.scratch, err = t.encode(t.scratch[:0], t.acc); err != nil {
		return false, err
	}
	size := len(t.scratch)
	if t.acc, err = t.decode(t.scratch); err != nil {
		return false, err
	}
	return true, t.replace(t.at(to), t.acc, size)
}
