package task

import (
	"context"
	"errors"
	"fmt"

	"github.com/weirstreams/weir/serde"
)

// Failures applies the failure policy: it decides whose fault an error is, has the work
// undone, and sends the dead letters.
type Failures struct {
	// Step names the current step, for the error or the panic that comes next.
	Step string
	// PanicFault is the fault that a panic would count as now.
	PanicFault Fault

	policy  Policy
	owner   LetterOwner
	leftOut int64 // how many records have been
	undo    *Undo
	drops   *Drops
	outputs *Outputs
}

type blamed struct {
	error
	fault Fault
}

func (b blamed) Unwrap() error { return b.error }

// Blame marks an error, or nil, with the fault that it counts as. It overrules any blame within.
func Blame(fault Fault, err error) error {
	if err == nil {
		return nil
	}
	return blamed{err, fault}
}

// isExternal reports whether an error would fail a good record too, in whatever function it arises.
func isExternal(err error) bool {
	return errors.Is(err, serde.ErrUnavailable) || errors.Is(err, serde.ErrMisconfigured) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

// A Failure is an error that the policy lets a task go on from.
type Failure struct {
	fault Fault
	step  string
	err   error
}

func (h *Failures) faultOf(err error) Fault {
	cause := err
	p, panicked := errors.AsType[*panicError](err)
	if panicked {
		cause, _ = p.value.(error)
	}
	if isExternal(cause) {
		return Blameless
	}
	if b, ok := errors.AsType[blamed](err); ok {
		return b.fault
	}
	if panicked {
		return h.PanicFault
	}
	return Blameless
}

// Undoes reports whether the policy may ask for work to be undone.
func (h *Failures) Undoes() bool { return h.policy.undoes() }

// Attempt runs work. If that fails in a way that the policy lets pass, all that it
// did is undone and the failure returned. Attempts may nest.
func (h *Failures) Attempt(work func() error) (failure *Failure, err error) {
	run := func() (keep bool) {
		h.PanicFault = UserError
		err = Catch(work)
		if err != nil && h.policy.action(h.faultOf(err)) != Stop {
			failure, err = &Failure{fault: h.faultOf(err), step: h.Step, err: err}, nil
		}
		h.PanicFault = UserError
		return failure == nil
	}
	if !h.Undoes() {
		run()
	} else if undoErr := h.undo.try(run); undoErr != nil {
		h.Step = failure.step
		return nil, Blame(Blameless, fmt.Errorf("%w; it cannot be left out, as its effects cannot be undone: %w", failure.err, undoErr))
	}
	return failure, err
}

// Guard runs a timer's call of a user's function, or what it sends downstream. If
// that fails and the policy goes on, it is undone and counted, and the key and
// value are its dead letter.
func (h *Failures) Guard(key, value []byte, work func() error) error {
	if !h.Undoes() {
		return work()
	}
	f, err := h.Attempt(work)
	if f == nil || h.skips(f, f.err) {
		return err
	}
	return h.sendDeadLetter(f, key, value, nil, h.keyHeaders(f))
}

// tolerant makes the step that takes an input follow the policy. Under the default
// one it adds nothing.
func tolerant[T any](s *Inputs, in *input, take func(T) error, asRecord func(T) Record) func(T) error {
	if s.failures.policy.stopsForAll() {
		return take
	}
	return func(item T) error {
		if s.calls.Prefetching() {
			return take(item)
		}
		failure, err := s.failures.Attempt(func() error { return take(item) })
		if failure == nil || in.rereads && failure.fault == Undecodable { // which the input has dealt with
			return err
		}
		r := asRecord(item)
		r.Offset = s.offsetIn(in)
		return s.failures.leaveOut(failure, in.Topic, r, s.replayHeaders(in, item))
	}
}

// final is for a step that cannot leave out what it takes. Where the policy would
// have it do so, the error says why not.
func (h *Failures) final(take func(*Row) error, why string) func(*Row) error {
	if h.policy.stopsForAll() {
		return take
	}
	return func(row *Row) error {
		h.PanicFault = UserError
		err := Catch(func() error { return take(row) })
		if err != nil && h.policy.action(h.faultOf(err)) != Stop {
			return fmt.Errorf("%w\nConfig.OnFailure cannot apply: %s", err, why)
		}
		return err
	}
}

// A Fault is a way in which a record can be to blame for a failure.
type Fault int

func (f Fault) String() string {
	return [...]string{"blameless", "undecodable", "user error", "oversized"}[f]
}

// The faults. A failure that nobody has marked with one is Blameless, so a step that
// forgets to say stops the app and loses nothing.
const (
	Blameless Fault = iota
	Undecodable
	UserError
	Oversized
)

// An Action is what becomes of a record that is at fault.
type Action int

// The actions.
const (
	Stop Action = iota
	Skip
	DeadLetter
)

// A Policy gives each fault its action. The zero value stops for all.
type Policy struct {
	Undecodable, UserError, Oversized Action

	Topic string // of the dead letters
	App   string // whose they are
}

func (p *Policy) action(f Fault) Action {
	return [...]Action{Stop, p.Undecodable, p.UserError, p.Oversized}[f]
}

func (p *Policy) stopsForAll() bool { return p.Undecodable == Stop && !p.undoes() }

// undoes reports whether a record may be left out after it has had effects.
// Decoding comes before any.
func (p *Policy) undoes() bool { return p.UserError != Stop || p.Oversized != Stop }
