package window

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/timer"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// entryOverhead estimates what a window takes in memory, apart from its id.
const entryOverhead = 80

// pageSize is about how many bytes of keys share an entry of the timer queue.
const pageSize = 4 << 10

// pagedTimers puts windows that end together on the timer queue in pages. With an entry
// each, their coming and going would be half of what reaches the changelog.
//
// A page is the entry of its first window, with the keys of the others as its value.
// The timer queue cannot find those, and they close in no fixed order, so pages are
// only for windows that nobody asks after and whose closing shows nothing.
type pagedTimers struct {
	scope      *plan.Scope
	queue      *timer.Queue
	closedUpTo func() int64
	close      func(id []byte) error

	opened   map[operator.Span]*[]byte // the keys that are in no page yet, as fields
	earliest int64                     // no window of theirs ends sooner
	bytes    int

	closing operator.Span
	left    []byte // the keys that remain of a page that has come off the timer queue
	id      []byte
}

// newPagedTimers also opens the step's timer queue, which may hold single windows too.
func newPagedTimers(scope *plan.Scope, upTo func() int64, closeWindow func(id []byte) error) (r *pagedTimers, err error) {
	r = &pagedTimers{scope: scope, closedUpTo: upTo, close: closeWindow, earliest: task.Never}
	// It goes ahead of the timer queue, which may give a page only once the last is done.
	scope.Task.Timers.Schedule(r)
	scope.Task.Buffers.Add(r)
	r.queue, err = timer.NewQueue(scope, 0, upTo, r.beginPage)
	return r, err
}

// add lists a window that is new.
func (r *pagedTimers) add(inner []byte, s operator.Span) {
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

func (r *pagedTimers) beginPage(_ int64, id, others []byte) (err error) {
	if _, r.closing, err = operator.CutSpan(id); err != nil {
		return err
	}
	r.left = others
	return r.close(id)
}

// Due implements task.Timer.
func (r *pagedTimers) Due() bool {
	return len(r.left) > 0 || len(r.opened) > 0 && r.earliest <= r.closedUpTo()
}

// Fire implements task.Timer.
func (r *pagedTimers) Fire() (err error) {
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
func (r *pagedTimers) Alarm() int64 { return task.Never }

// OpenBytes implements task.Buffered.
func (r *pagedTimers) OpenBytes() int { return r.bytes + len(r.left) }

// Save implements task.Buffered.
func (r *pagedTimers) Save() error {
	for s, keys := range r.opened {
		if err := r.writePages(s, *keys); err != nil {
			return err
		}
	}
	err := r.writePages(r.closing, r.left)
	r.opened, r.earliest, r.bytes, r.left = nil, task.Never, 0, nil
	return err
}

func (r *pagedTimers) writePages(s operator.Span, keys []byte) error {
	for len(keys) > 0 {
		first, others, err := task.CutField(keys)
		for keys = others; err == nil && len(keys) > 0 && len(others)-len(keys) < pageSize; {
			_, keys, err = task.CutField(keys)
		}
		if err != nil {
			return err
		}
		r.id = s.Append(append(r.id[:0], first...))
		r.queue.Put(s.End, r.id, others[:len(others)-len(keys)])
	}
	return nil
}
