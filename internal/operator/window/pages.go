package window

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/timer"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// entryOverhead estimates what a window takes in memory, apart from its id.
const entryOverhead = 80

// rosterPage is about how many bytes of keys share an entry of the agenda.
const rosterPage = 4 << 10

// A roster puts windows that end together on the agenda in pages. With an entry
// each, their coming and going would be half of what reaches the changelog.
//
// A page is the entry of its first window, with the keys of the others as its value.
// The agenda cannot find those, and they close in no fixed order, so a roster is
// only for windows that nobody asks after and whose closing shows nothing.
type roster struct {
	scope   *plan.Scope
	agenda  *timer.Agenda
	horizon func() int64
	close   func(id []byte) error

	opened   map[operator.Span]*[]byte // the keys that are in no page yet, as fields
	earliest int64                     // no window of theirs ends sooner
	bytes    int

	closing operator.Span
	left    []byte // the keys that remain of a page that has come off the agenda
	id      []byte
}

// newRoster also opens the step's agenda, which may hold single windows too.
func newRoster(scope *plan.Scope, horizon func() int64, closeWindow func(id []byte) error) (r *roster, err error) {
	r = &roster{scope: scope, horizon: horizon, close: closeWindow, earliest: task.Never}
	// It goes ahead of the agenda, which may give a page only once the last is done.
	scope.Task.Timers.Schedule(r)
	scope.Task.Buffers.Add(r)
	r.agenda, err = timer.NewAgenda(scope, 0, horizon, r.turnTo)
	return r, err
}

// add lists a window that is new.
func (r *roster) add(inner []byte, s operator.Span) {
	keys := r.opened[s]
	if keys == nil {
		if r.opened == nil {
			r.opened = map[operator.Span]*[]byte{}
		}
		keys = new([]byte)
		r.opened[s], r.earliest, r.bytes = keys, min(r.earliest, s.End), r.bytes+entryOverhead
	}
	before := len(*keys)
	task.Save(&r.scope.Task.Undo, keys) // listed twice, a window could name two pages
	*keys = task.AppendField(*keys, inner)
	r.bytes += len(*keys) - before
}

func (r *roster) turnTo(_ int64, id, others []byte) (err error) {
	if _, r.closing, err = operator.CutSpan(id); err != nil {
		return err
	}
	r.left = others
	return r.close(id)
}

// Due implements task.Timer.
func (r *roster) Due() bool {
	return len(r.left) > 0 || len(r.opened) > 0 && r.earliest <= r.horizon()
}

// Fire implements task.Timer.
func (r *roster) Fire() (err error) {
	if len(r.left) == 0 {
		return r.Save()
	}
	r.scope.Enter()
	var inner []byte
	if inner, r.left, err = task.CutField(r.left); err != nil {
		return err
	}
	r.id = r.closing.Append(append(r.id[:0], inner...))
	return r.close(r.id)
}

// Alarm implements task.Timer.
func (r *roster) Alarm() int64 { return task.Never }

// OpenBytes implements task.Buffered.
func (r *roster) OpenBytes() int { return r.bytes + len(r.left) }

// Save implements task.Buffered.
func (r *roster) Save() error {
	for s, keys := range r.opened {
		if err := r.file(s, *keys); err != nil {
			return err
		}
	}
	err := r.file(r.closing, r.left)
	r.opened, r.earliest, r.bytes, r.left = nil, task.Never, 0, nil
	return err
}

func (r *roster) file(s operator.Span, keys []byte) error {
	for len(keys) > 0 {
		first, others, err := task.CutField(keys)
		for keys = others; err == nil && len(keys) > 0 && len(others)-len(keys) < rosterPage; {
			_, keys, err = task.CutField(keys)
		}
		if err != nil {
			return err
		}
		r.id = s.Append(append(r.id[:0], first...))
		r.agenda.Put(s.End, r.id, others[:len(others)-len(keys)])
	}
	return nil
}
