package task

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strconv"
)

// A RecordError says which input record a task could not process.
type RecordError struct {
	Topic     string
	Partition int32
	Offset    int64
	Step      string
	Err       error

	_ [0]func() // forbids ==, so that any field can be added
}

func (e *RecordError) Error() string {
	where := fmt.Sprintf("topic %q partition %d offset %d", e.Topic, e.Partition, e.Offset)
	if errors.As(e.Err, new(*KeyError)) {
		return fmt.Sprintf("%s: %v", where, e.Err) // which names the step
	}
	return fmt.Sprintf("%s: %s: %v", where, e.Step, e.Err)
}

func (e *RecordError) Unwrap() error { return e.Err }

// A KeyError says which key a step failed on.
type KeyError struct {
	Step string
	Key  string // as text, cut short if it is long
	Err  error

	_ [0]func() // forbids ==, so that any field can be added
}

func (e *KeyError) Error() string { return fmt.Sprintf("%s: key %s: %v", e.Step, e.Key, e.Err) }

func (e *KeyError) Unwrap() error { return e.Err }

// Catch runs f and returns its panic, if any, as an error.
func Catch(f func() error) (err error) {
	defer func() { err = withPanic(err, recover()) }()
	return f()
}

func withPanic(err error, recovered any) error {
	if recovered == nil {
		return err
	}
	return &panicError{recovered, string(debug.Stack())}
}

type panicError struct {
	value any
	stack string
}

func (e *panicError) Error() string { return fmt.Sprintf("panic: %v\n%s", e.value, e.stack) }

// Quote makes users' bytes fit for an error message.
func Quote(b []byte) string {
	const longest = 200
	if len(b) > longest {
		return strconv.Quote(string(b[:longest])) + "..."
	}
	return strconv.Quote(string(b))
}

// UnderNewGeneration ends the advice to run again from the start.
const UnderNewGeneration = "with a higher Config.Generation (--generation), which builds everything again from what the inputs still hold"

// UnderNewAppID is that advice for an app whose meta topic is of no more use.
const UnderNewAppID = "under a new AppID with Config.ExistingRows set to TakeOver (--existing-rows take-over), which builds everything again from what the inputs still hold"
