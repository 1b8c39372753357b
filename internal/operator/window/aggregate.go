package window

import (
	"encoding/binary"
	"slices"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/table"
	"github.com/weirstreams/weir/internal/operator/timer"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
)

// A Merger combines two sessions' accumulators.
type Merger[K, A any] func(values *operator.Codec[A], key K, earlier, later A) (A, error)

// WireFold is table.WireFold for windows. SetSpan gives a key its window.
func WireFold[K, A any](scope *plan.Scope, values serde.Serde[A], streams []table.StreamFolder[K, A], w Windowing, setSpan func(*K, operator.Span), merge Merger[K, A]) error {
	t, err := newAggregate[K](scope, values, w)
	if err != nil {
		return err
	}
	t.SetSpan, t.Merge = setSpan, func(key K, earlier, later A) (A, error) { return merge(t.Values, key, earlier, later) }
	for i, listen := range streams {
		listen(scope, i, t.Values, t.Add)
	}
	return nil
}

// An aggregate is a table.Aggregate with an accumulator for each key and window. Each
// open window is on its timer queue, under the window's end, alone or in a page of timers.
type aggregate[K, A any] struct {
	*table.Aggregate[K, A]
	Windowing

	// SetSpan gives a key its window.
	SetSpan func(*K, operator.Span)

	// Merge adds a later session to an earlier one.
	Merge func(key K, earlier, later A) (A, error)

	scope     *plan.Scope
	watermark *task.Watermark
	timers    *timer.Queue
	pages     *pagedTimers
	paged     bool // new windows go on the timer queue in pages

	closedSessions *timer.Queue // the keys whose last session has closed and is still listed

	inner, id []byte // of the key and the window at hand
	open      openWindows
}

// newAggregate makes the step give a table of windows. Its node has WrapsKeys.
func newAggregate[K, A any](scope *plan.Scope, values serde.Serde[A], w Windowing) (*aggregate[K, A], error) {
	rows, err := table.NewAggregate[K](scope, values)
	if err != nil {
		return nil, err
	}
	t := &aggregate[K, A]{Aggregate: rows, Windowing: w, scope: scope, watermark: scope.Watermark(), open: openWindows{scope: scope}}
	c := rows.Root.ClosesWindows(t, rows.Expire)
	t.pages, err = newPagedTimers(scope, c.ClosedUpTo, func(id []byte) error { return c.Close(t, id) })
	t.timers, t.paged = t.pages.queue, w.fixed() && !w.Final && !scope.FeedsJoin()
	if w.Final && scope.FeedsJoin() {
		t.Hidden = t.IsOpen
	}
	if w.Kind == SessionWindows && err == nil {
		t.closedSessions, err = timer.NewQueue(scope, 1, t.listedAfter, func(_ int64, inner, _ []byte) error { return t.trimList(inner) })
	}
	return t, err
}

// Add folds a record into its windows that are open, and reports whether there
// were any. The id may have any window, and the record's key is given each in turn.
func (t *aggregate[K, A]) Add(id []byte, r *table.Addition[K, A]) (taken bool, err error) {
	t.inner = append(t.inner[:0], id[:len(id)-operator.SpanSize]...)
	t.watermark.Saw(r.Time)
	r.Watermark = t.watermark.Now()
	switch t.Kind {
	case SlidingWindows:
		return t.addToSliding(r)
	case SessionWindows:
		return t.addToSession(r)
	default:
		return t.addToFixed(r)
	}
}

func (t *aggregate[K, A]) addToFixed(r *table.Addition[K, A]) (taken bool, err error) {
	closed := t.ClosedUpTo()
	s := t.firstEndingAfter(max(r.Time, closed))
	if t.Regrouped && t.Kind == HoppingWindows {
		s = t.lastStartingBy(r.Time)
	}
	for ; s.Start <= r.Time && s.End > closed; s = (operator.Span{Start: s.Start + t.Advance, End: s.End + t.Advance}) {
		existed, err := t.addTo(s, r)
		if err == nil && !existed {
			t.schedule(s)
		}
		if err == nil {
			err = t.announce(r.Key, existed, t.Current.Time)
		}
		if err != nil {
			return false, err
		}
		taken = true
		if t.Kind == CalendarWindows {
			break // they do not overlap
		}
	}
	return taken, nil
}

// schedule has the window at hand closed in time.
func (t *aggregate[K, A]) schedule(s operator.Span) {
	if t.paged {
		t.pages.add(t.inner, s)
	} else {
		t.timers.Put(s.End, t.id, nil)
	}
}

// at makes one of the current key's windows the one at hand.
func (t *aggregate[K, A]) at(s operator.Span) []byte {
	t.id = s.Append(append(t.id[:0], t.inner...))
	return t.id
}

func (t *aggregate[K, A]) addTo(s operator.Span, r *table.Addition[K, A]) (existed bool, err error) {
	t.SetSpan(r.Key, s)
	return t.Apply(t.at(s), r)
}

// announce says that the window at hand has changed.
func (t *aggregate[K, A]) announce(key *K, existed bool, time int64) error {
	if t.Final {
		return nil
	}
	return t.Root.Touch(t.id, key, existed, time)
}

func (t *aggregate[K, A]) ClosedUpTo() int64 { return t.watermark.Ago(t.wait(t.watermark.Grace())) }

// IsOpen does not find a window whose timer is in a page. Nothing asks about those: pages are
// used only for a table that is neither final nor joined.
func (t *aggregate[K, A]) IsOpen(id []byte) (bool, error) {
	_, s, err := operator.CutSpan(id)
	if err != nil {
		return false, err
	}
	return t.timers.Has(s.End, id)
}

func (t *aggregate[K, A]) Shut(id []byte, queued bool) error {
	inner, s, err := operator.CutSpan(id)
	if err == nil && queued {
		t.timers.Remove(s.End, id)
	}
	if err == nil && !t.fixed() {
		err = t.trimList(inner)
	}
	if err == nil {
		t.unlistLater(s)
	}
	if err != nil || !t.Final {
		return err
	}
	acc, present, err := t.Get(id)
	if present {
		t.Root.MarkCreated(id, acc.Time)
	}
	return err
}

// trimList takes the windows that are over off a key's list.
func (t *aggregate[K, A]) trimList(inner []byte) error {
	t.inner = append(t.inner[:0], inner...)
	err := t.loadOpen()
	t.open.save()
	return err
}

// loadOpen lists the current key's windows that are open, and a session that has just closed.
func (t *aggregate[K, A]) loadOpen() error {
	if err := t.open.load(t.inner); err != nil {
		return err
	}
	if last, ok := t.open.dropUpTo(t.listedAfter()); ok && t.Kind == SlidingWindows {
		_, err := t.copyWindow(last, operator.SlidingBase)
		return err
	}
	return nil
}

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
