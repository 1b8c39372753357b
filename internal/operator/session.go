package operator

import "github.com/weirstreams/weir/internal/task"

func (t *WindowTable[K, A]) addToSession(r *Addition[K, A]) (taken bool, err error) {
	if err := t.loadOpen(); err != nil {
		return false, err
	}
	spans, session := t.open.spans, Span{r.Time, r.Time}
	from := 0
	for from < len(spans) && spans[from].End < r.Time-t.Size {
		from++
	}
	to := from
	for ; to < len(spans) && spans[to].Start <= r.Time+t.Size; to++ {
		session = Span{min(session.Start, spans[to].Start), max(session.End, spans[to].End)}
	}
	if t.lateForSessions(r.Time, spans[from:to]) {
		return false, t.open.save()
	}

	existed := to == from+1 && spans[from] == session
	if !existed {
		if err := t.mergeSessions(spans[from:to], session, r.Key); err != nil {
			return false, err
		}
		t.open.replace(from, to, session)
	}
	if _, err = t.addTo(session, r); err == nil {
		err = t.open.save()
	}
	if err != nil {
		return false, err
	}
	return true, t.announce(r.Key, existed, session.End)
}

// lateForSessions reports whether a record belongs, or may belong, to a session that
// has closed. Were it taken, two sessions could be a gap or less apart.
func (t *WindowTable[K, A]) lateForSessions(time int64, near []Span) bool {
	closed := t.closedUpTo()
	if len(near) == 0 {
		return time <= closed
	}
	// A record from before that time may be near a session that is no longer listed.
	return near[0].End <= closed || time <= closed && time < near[0].Start
}

// listedAfter returns the time after which a window must end to be on its key's list.
// A closed session stays there for one more gap, to turn away the records near it.
func (t *WindowTable[K, A]) listedAfter() int64 {
	if t.Kind == SessionWindows {
		return task.Plus(t.closedUpTo(), -t.Size)
	}
	return t.closedUpTo()
}

// unlistLater sees to it that a session which has closed leaves its key's list, if no
// later session will.
func (t *WindowTable[K, A]) unlistLater(s Span) error {
	spans := t.open.spans
	if t.Kind != SessionWindows || len(spans) == 0 || spans[len(spans)-1] != s {
		return nil
	}
	return t.closedSessions.Put(s.End, t.inner, nil)
}

// mergeSessions deletes sessions, and opens one that has what they had.
func (t *WindowTable[K, A]) mergeSessions(parts []Span, session Span, key *K) error {
	var merged Accumulator[A]
	for i, s := range parts {
		part, _, err := t.get(t.at(s))
		if err == nil {
			err = t.replace(t.id, Accumulator[A]{}, 0)
		}
		if err == nil {
			err = t.agenda.Remove(s.End, t.id)
		}
		if err == nil && i > 0 {
			t.SetSpan(key, session)
			t.scope.Enter()
			part.Rows += merged.Rows
			part.Value, err = t.Merge(*key, merged.Value, part.Value)
			err = WithKey(t.scope.Task, *key, FromUser(err))
		}
		if err == nil {
			t.SetSpan(key, s)
			err = t.announce(key, true, session.End)
		}
		if err != nil {
			return err
		}
		merged = part
	}
	if err := t.replace(t.at(session), merged, 0); err != nil {
		return err
	}
	return t.agenda.Put(session.End, t.id, nil)
}
