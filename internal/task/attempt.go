package task

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weirstreams/weir/serde"
)

type blamed struct {
	error
	fault Fault
}

func (b blamed) Unwrap() error { return b.error }

// Blame lays an error, or nil, to a fault. It overrules any blame within.
func Blame(fault Fault, err error) error {
	if err == nil {
		return nil
	}
	return blamed{err, fault}
}

// circumstances would fail a good record too, in whatever function they arise.
var circumstances = []error{serde.ErrUnavailable, serde.ErrMisconfigured, context.Canceled, context.DeadlineExceeded}

func (t *Task) faultOf(err error) Fault {
	cause := err
	p, panicked := errors.AsType[*panicError](err)
	if panicked {
		cause, _ = p.value.(error)
	}
	if slices.ContainsFunc(circumstances, func(c error) bool { return errors.Is(cause, c) }) {
		return Blameless
	}
	if b, ok := errors.AsType[blamed](err); ok {
		return b.fault
	}
	if panicked {
		return t.Suspect
	}
	return Blameless
}

// A Failure is an error that the policy lets a task go on from.
type Failure struct {
	fault Fault
	step  string
	err   error
}

// Undoes reports whether the policy may ask for work to be undone.
func (t *Task) Undoes() bool { return t.sub.Policy.undoes() }

// Undoable reports whether a step must now give OnUndo the inverse of each thing
// that it does.
func (t *Task) Undoable() bool { return t.undoable }

// OnUndo adds to what is run, last first, should the attempt under way fail.
func (t *Task) OnUndo(undo func() error) { t.undo = append(t.undo, undo) }

// Attempt runs work. If that fails in a way that the policy lets pass, all that it
// did is undone and the failure returned. Attempts may nest.
//
// Going back to the last commit would need no journal, but would cost each bad
// record a commit's work, and a topic of them would never drain.
func (t *Task) Attempt(work func() error) (*Failure, error) {
	nested, start := t.undoable, len(t.undo)
	t.undoable, t.Suspect = t.Undoes(), UserError
	err := Catch(work)
	t.undoable = false

	var failure *Failure
	if err != nil {
		failure = &Failure{fault: t.faultOf(err), step: t.Step, err: err}
		if t.sub.Policy.action(failure.fault) == Stop {
			return nil, err
		}
		for _, undo := range slices.Backward(t.undo[start:]) {
			if undoErr := Catch(undo); undoErr != nil {
				t.Step = failure.step
				return nil, Blame(Blameless, fmt.Errorf("%w; it cannot be left out, as its effects cannot be undone: %w", err, undoErr))
			}
		}
	}
	if failure != nil || !nested {
		clear(t.undo[start:])
		t.undo = t.undo[:start]
	}
	t.undoable, t.Suspect = nested, UserError
	return failure, nil
}

// tolerant makes the step that takes an input follow the policy. Under the default
// one it adds nothing.
func tolerant[T any](t *Task, in *input, take func(T) error, asRecord func(T) Record) func(T) error {
	if t.sub.Policy.stopsForAll() {
		return take
	}
	return func(item T) error {
		if t.Scouting() {
			return take(item)
		}
		failure, err := t.Attempt(func() error { return take(item) })
		if failure == nil {
			return err
		}
		r := asRecord(item)
		r.Offset = in.offset()
		return t.leaveOut(failure, in.Topic, r)
	}
}

// final is for a step that cannot leave out what it takes. Where the policy would
// have it do so, the error says why not.
func (t *Task) final(take func(*Row) error, why string) func(*Row) error {
	if t.sub.Policy.stopsForAll() {
		return take
	}
	return func(row *Row) error {
		t.Suspect = UserError
		err := Catch(func() error { return take(row) })
		if err != nil && t.sub.Policy.action(t.faultOf(err)) != Stop {
			return fmt.Errorf("%w\nConfig.OnFailure cannot apply: %s", err, why)
		}
		return err
	}
}
