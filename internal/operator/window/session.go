package window

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/table"
	"github.com/weirstreams/weir/internal/task"
)

func (t *aggregate[K, A]) addToSession(r *table.Addition[K, A]) (taken bool, err error) {
	if err := t.loadOpen(); err != nil {
		return false, err
	}
	spans, session := t.open.spans, operator.Span{Start: r.Time, End: r.Time}
	from := 0
	for from < len(spans) && spans[from].End < r.Time-t.Size {
		from++
	}
	to := from
	for ; to < len(spans) && spans[to].Start <= r.Time+t.Size; to++ {
		session = operator.Span{Start: min(session.Start, spans[to].Start), End: max(session.End, spans[to].End)}
	}
	if t.lateForSessions(r.Time, spans[from:to]) {
		t.open.save()
		return false, nil
	}

	existed := to == from+1 && spans[from] == session
	if !existed {
		if err := t.mergeSessions(spans[from:to], session, r.Key); err != nil {
			return false, err
		}
		t.open.replace(from, to, session)
	}
	if _, err = t.addTo(session, r); err != nil {
		return false, err
	}
	t.open.save()
	return true, t.announce(r.Key, existed, session.End)
}

// lateForSessions reports whether a record belongs, or may belong, to a session that
// has closed. Were it taken, two sessions could be a gap or less apart.
func (t *aggregate[K, A]) lateForSessions(time int64, near []operator.Span) bool {
	closed := t.ClosedUpTo()
	if len(near) == 0 {
		return time <= closed
	}
	// A record from before that time may be near a session that is no longer listed.
	return near[0].End <= closed || time <= closed && time < near[0].Start
}

// listedAfter returns the time after which a window must end to be on its key's list.
// A closed session stays there for one more gap, to turn away the records near it.
func (t *aggregate[K, A]) listedAfter() int64 {
	if t.Kind == SessionWindows {
		return task.Plus(t.ClosedUpTo(), -t.Size)
	}
	return t.ClosedUpTo()
}

// unlistLater sees to it that a session which has closed leaves its key's list, if no
// later session will.
func (t *aggregate[K, A]) unlistLater(s operator.Span) {
	if spans := t.open.spans; t.Kind == SessionWindows && len(spans) > 0 && spans[len(spans)-1] == s {
		t.closedSessions.Put(s.End, t.inner, nil)
	}
}

// mergeSessions deletes sessions, and opens one that has what they had.
func (t *aggregate[K, A]) mergeSessions(parts []operator.Span, session operator.Span, key *K) error {
	var merged table.Accumulator[A]
	for i, s := range parts {
		part, _, err := t.Get(t.at(s))
		if err == nil {
			err = t.Replace(t.id, table.Accumulator[A]{}, 0)
		}
		t.timers.Remove(s.End, t.id)
		if err == nil && i > 0 {
			t.SetSpan(key, session)
			t.scope.Enter()
			part.Rows += merged.Rows
			part.Value, err = t.Merge(*key, merged.Value, part.Value)
			err = operator.WithKey(t.scope.Task, *key, operator.FromUser(err))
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
	t.timers.Put(session.End, t.at(session), nil)
	return t.Replace(t.id, merged, 0)
}
