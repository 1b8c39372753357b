package operator

import (
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
)

// A WindowTable is an Aggregate with an accumulator for each key and window. Each
// open window is on its agenda, under the window's end, alone or in a roster's page.
type WindowTable[K, A any] struct {
	*Aggregate[K, A]
	Windowing

	// SetSpan gives a key its window.
	SetSpan func(*K, Span)

	// Merge adds a later session to an earlier one.
	Merge func(key K, earlier, later A) (A, error)

	clock  *task.Watermark
	agenda *Agenda
	roster *roster
	paged  bool // new windows go on the agenda by way of the roster

	closedSessions *Agenda // the keys whose last session has closed and is still listed

	inner, id []byte // of the key and the window at hand
	open      openWindows
}

// NewWindowTable makes the step give a table of windows. The step Wraps its keys.
func NewWindowTable[K, A any](scope *plan.Scope, values serde.Serde[A], w Windowing) (*WindowTable[K, A], error) {
	aggregate, err := NewAggregate[K](scope, values)
	if err != nil {
		return nil, err
	}
	t := &WindowTable[K, A]{Aggregate: aggregate, Windowing: w, clock: scope.Watermark(), open: openWindows{scope: scope}}
	c := t.root.settler.closingFor(scope)
	t.roster, err = newRoster(scope, c.horizon, func(id []byte) error { return c.close(t, id) })
	t.agenda, t.paged = t.roster.agenda, w.fixed() && !w.Final && !scope.FeedsJoin()
	c.tables = append(c.tables, t)
	if !outlivesClosing(scope.Step) {
		c.forgets = append(c.forgets, t.expire)
	}
	if w.Final && scope.FeedsJoin() {
		t.hidden = t.isOpen
	}
	if w.Kind == SessionWindows && err == nil {
		t.closedSessions, err = NewAgenda(scope, 1, t.listedAfter, func(_ int64, inner, _ []byte) error { return t.trimList(inner) })
	}
	return t, err
}

// Add folds a record into its windows that are open, and reports whether there
// were any. The id may have any window, and the record's key is given each in turn.
func (t *WindowTable[K, A]) Add(id []byte, r *Addition[K, A]) (taken bool, err error) {
	t.inner = append(t.inner[:0], id[:len(id)-SpanSize]...)
	t.clock.Saw(r.Time)
	r.Watermark = t.clock.Now()
	switch t.Kind {
	case SlidingWindows:
		return t.addToSliding(r)
	case SessionWindows:
		return t.addToSession(r)
	default:
		return t.addToFixed(r)
	}
}

func (t *WindowTable[K, A]) addToFixed(r *Addition[K, A]) (taken bool, err error) {
	closed := t.closedUpTo()
	s := t.firstEndingAfter(max(r.Time, closed))
	if t.Regrouped && t.Kind == HoppingWindows {
		s = t.lastStartingBy(r.Time)
	}
	for ; s.Start <= r.Time && s.End > closed; s = (Span{s.Start + t.Advance, s.End + t.Advance}) {
		existed, err := t.addTo(s, r)
		if err == nil && !existed {
			err = t.schedule(s)
		}
		if err == nil {
			err = t.announce(r.Key, existed, t.acc.time)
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
func (t *WindowTable[K, A]) schedule(s Span) error {
	if !t.paged {
		return t.agenda.Put(s.End, t.id, nil)
	}
	t.roster.add(t.inner, s)
	return nil
}

// at makes one of the current key's windows the one at hand.
func (t *WindowTable[K, A]) at(s Span) []byte {
	t.id = s.Append(append(t.id[:0], t.inner...))
	return t.id
}

func (t *WindowTable[K, A]) addTo(s Span, r *Addition[K, A]) (existed bool, err error) {
	t.SetSpan(r.Key, s)
	return t.apply(t.at(s), r)
}

// announce says that the window at hand has changed.
func (t *WindowTable[K, A]) announce(key *K, existed bool, time int64) error {
	if t.Final {
		return nil
	}
	return t.root.Touch(t.id, key, existed, time)
}

func (t *WindowTable[K, A]) closedUpTo() int64 { return t.clock.Ago(t.wait()) }

// isOpen misses the windows of a roster, which nobody asks after.
func (t *WindowTable[K, A]) isOpen(id []byte) (bool, error) {
	_, s, err := CutSpan(id)
	if err != nil {
		return false, err
	}
	return t.agenda.Has(s.End, id)
}

func (t *WindowTable[K, A]) shut(id []byte, onAgenda bool) error {
	inner, s, err := CutSpan(id)
	if err == nil && onAgenda {
		err = t.agenda.Remove(s.End, id)
	}
	if err == nil && !t.fixed() {
		err = t.trimList(inner)
	}
	if err == nil {
		err = t.unlistLater(s)
	}
	if err != nil || !t.Final {
		return err
	}
	acc, present, err := t.get(id)
	if present {
		t.root.remember(id, mark{time: acc.time})
	}
	return err
}

// trimList takes the windows that are over off a key's list.
func (t *WindowTable[K, A]) trimList(inner []byte) error {
	t.inner = append(t.inner[:0], inner...)
	if err := t.loadOpen(); err != nil {
		return err
	}
	return t.open.save()
}

// loadOpen lists the current key's windows that are open, and a session that has just closed.
func (t *WindowTable[K, A]) loadOpen() error {
	if err := t.open.load(t.inner); err != nil {
		return err
	}
	if last, ok := t.open.dropUpTo(t.listedAfter()); ok && t.Kind == SlidingWindows {
		_, err := t.copyWindow(last, slidingBase)
		return err
	}
	return nil
}

func (t *WindowTable[K, A]) expire(id []byte) error {
	t.key = RowKey(t.key, id)
	t.forget(t.key)
	t.cache.Delete(t.key)
	return nil
}
