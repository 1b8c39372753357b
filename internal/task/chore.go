package task

import (
	"errors"
	"time"
)

// choreSize is what one piece of a chore counts for in a task's turn.
const choreSize = 128

// A Chore is work that falls due with time, such as closing windows. It is done a
// piece at a time, ahead of the next record, and a commit may fall between any two
// pieces. So one record may close a million windows, and no transaction is the
// larger for it. What is due must therefore follow from the stores and the clocks.
type Chore interface {
	Due() bool
	Do() error

	// Alarm returns the wall time at which it will be due without more input, or Never.
	Alarm() int64
}

// Schedule adds a chore. The earlier ones go first, so that a step has what its
// parents owe it before it acts on the time that they have reached.
func (t *Task) Schedule(c Chore) { t.chores = append(t.chores, c) }

func (t *Task) dueChore() Chore {
	for _, c := range t.chores {
		if c.Due() {
			return c
		}
	}
	return nil
}

func (t *Task) do(c Chore) error {
	t.Suspect = UserError
	err := Catch(c.Do)
	if err != nil && !errors.As(err, new(*KeyError)) {
		err = &KeyError{Step: t.Step, Key: "(none)", Err: err}
	}
	return err
}

// Tick tells the task the wall time. It comes before the first Run.
func (t *Task) Tick(now time.Time) {
	t.wall = max(t.wall, now.UnixMilli())
	for _, in := range t.inputs {
		if in.source != nil && len(in.source.ahead) > 0 && in.source.catchUp(t.Present()) {
			t.moved, in.timeline.stalled = true, false
		}
	}
}

// Wall returns the wall time of the last Tick, in Unix milliseconds.
func (t *Task) Wall() int64 { return t.wall }

// Alarm returns when the task next wants a Tick, if it does.
func (t *Task) Alarm() (at time.Time, ok bool) {
	earliest := int64(Never)
	for _, c := range t.chores {
		earliest = min(earliest, c.Alarm())
	}
	for _, in := range t.inputs {
		if in.source != nil {
			earliest = min(earliest, in.source.alarm())
		}
	}
	return time.UnixMilli(earliest), earliest != Never
}

// Forgo runs a chore's call of a user's function, or what it sends downstream. If
// that fails and the policy goes on, it is undone and counted, and the key and
// value are its dead letter.
func (t *Task) Forgo(key, value []byte, work func() error) error {
	if !t.Undoes() {
		return work()
	}
	f, err := t.Attempt(work)
	if f == nil || t.skips(f, f.err) {
		return err
	}
	return t.sendDeadLetter(f, key, value, nil, append(f.headers(), t.partitionHeader()))
}
