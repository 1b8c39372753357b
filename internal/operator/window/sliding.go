package window

import (
	"cmp"
	"slices"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/table"
)

// As a window slides over a key's records, what it holds changes only where one
// enters or leaves, and those are just the places at which a sliding window starts.
// So a new window holds what the one before it does, and no record is stored. The
// empty windows are listed too, though they have no accumulator.

func (t *aggregate[K, A]) addToSliding(r *table.Addition[K, A]) (taken bool, err error) {
	if err := t.loadOpen(); err != nil {
		return false, err
	}
	enters, leaves := t.slidingFrom(max(0, r.Time-t.Size)), t.slidingFrom(r.Time+1)
	late := enters.End <= t.ClosedUpTo()
	if late && (len(t.open.spans) == 0 || t.open.spans[0].Start > r.Time) {
		t.open.save()
		return false, nil
	}

	if _, filled, err := t.openSliding(leaves); err != nil {
		return false, err
	} else if filled {
		t.SetSpan(r.Key, leaves)
		if err := t.announce(r.Key, false, t.Current.Time); err != nil {
			return false, err
		}
	}
	var first int
	var copied bool
	if late {
		t.SetSpan(r.Key, enters)
		_, err = t.Apply(t.at(operator.SlidingBase), r)
	} else {
		first, copied, err = t.openSliding(enters)
	}
	for i := first; err == nil && t.open.spans[i] != leaves; i++ {
		var existed bool
		if existed, err = t.addTo(t.open.spans[i], r); err == nil {
			err = t.announce(r.Key, existed && (i > first || !copied), t.Current.Time)
		}
	}
	t.open.save()
	return err == nil, err
}

func (t *aggregate[K, A]) slidingFrom(start int64) operator.Span {
	return operator.Span{Start: start, End: start + t.Size}
}

// openSliding lists a window and returns its place. Filled says that it is new,
// and not empty.
func (t *aggregate[K, A]) openSliding(s operator.Span) (i int, filled bool, err error) {
	i, found := slices.BinarySearchFunc(t.open.spans, s, func(a, b operator.Span) int { return cmp.Compare(a.Start, b.Start) })
	if found {
		return i, false, nil
	}
	before := operator.SlidingBase
	if i > 0 {
		before = t.open.spans[i-1]
	}
	t.open.replace(i, i, s)
	t.timers.Put(s.End, t.at(s), nil)
	filled, err = t.copyWindow(before, s)
	return i, filled, err
}

// copyWindow makes one window hold what another does. That is then in t.acc.
func (t *aggregate[K, A]) copyWindow(from, to operator.Span) (present bool, err error) {
	if t.Current, present, err = t.Get(t.at(from)); err != nil {
		return false, err
	}
	if !present {
		return false, t.Replace(t.at(to), table.Accumulator[A]{}, 0)
	}
	size, err := t.Clone(&t.Current)
	if err != nil {
		return false, err
	}
	return true, t.Replace(t.at(to), t.Current, size)
}
