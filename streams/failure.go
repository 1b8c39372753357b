package streams

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// A FailurePolicy says what becomes of a record that cannot be processed. The
// zero value stops for everything.
//
// A record that is skipped or dead-lettered has no effect: no table changes and
// no output is written. Where a stored table has taken the record and then fails
// to pass the change on, its key is held back instead. The outputs keep the key's
// last rows, and it is tried again when it next changes and at each start.
//
// Whatever the policy, the app stops for what is not the record's fault: internal
// bytes that cannot be decoded, a disk error, or an error that
// wraps serde.ErrMisconfigured, serde.ErrUnavailable or a context's error. So it
// does for the functions of a ktable.Aggregate, whose result would be wrong for good.
type FailurePolicy struct {
	// Undecodable is for an input record whose key or value its serde refuses.
	Undecodable FailureAction

	// UserError is for an error or a panic in a step's function, for a value that
	// its serde cannot encode, and for a time or a null key that an output refuses.
	UserError FailureAction

	// Oversized is for an output larger than its topic's max.message.bytes, and for a
	// key that is too long to store.
	Oversized FailureAction

	// DeadLetterTopic takes the dead letters. It is created like any other output,
	// if some action needs it. The default is AppID followed by "-dead-letters".
	DeadLetterTopic string

	_ [0]func() // forbids ==, so that any field can be added
}

// A FailureAction is one choice of a [FailurePolicy]. As text it is "stop", "skip"
// or "dead-letter".
type FailureAction int

// The choices of a [FailurePolicy].
const (
	// Stop makes Run return a [RecordError] or a [KeyError].
	Stop = FailureAction(task.Stop)

	// Skip counts the failure, logs it at a limited rate, and goes on.
	Skip = FailureAction(task.Skip)

	// DeadLetter is Skip, and writes the record with the cause in its headers to
	// the DeadLetterTopic, in the same transaction.
	DeadLetter = FailureAction(task.DeadLetter)
)

var actionNames = []string{Stop: "stop", Skip: "skip", DeadLetter: "dead-letter"}

func (a FailureAction) known() bool { return a >= Stop && a <= DeadLetter }

func (a FailureAction) String() string {
	if !a.known() {
		return fmt.Sprintf("FailureAction(%d)", int(a))
	}
	return actionNames[a]
}

// MarshalText implements [encoding.TextMarshaler].
func (a FailureAction) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler], for flags and files.
func (a *FailureAction) UnmarshalText(text []byte) error {
	i := slices.Index(actionNames, string(text))
	if i < 0 {
		return fmt.Errorf("%q is not one of stop, skip and dead-letter", text)
	}
	*a = FailureAction(i)
	return nil
}

func (p FailurePolicy) validate() error {
	var errs []error
	check := func(field string, a FailureAction) {
		if !a.known() {
			errs = append(errs, fmt.Errorf("Config.OnFailure.%s is %d; give Stop, Skip or DeadLetter", field, a))
		}
	}
	check("Undecodable", p.Undecodable)
	check("UserError", p.UserError)
	check("Oversized", p.Oversized)
	if p.DeadLetterTopic != "" && !plan.LegalName(p.DeadLetterTopic) {
		errs = append(errs, fmt.Errorf("Config.OnFailure.DeadLetterTopic is %q; it must be %s", p.DeadLetterTopic, plan.NameRule))
	}
	return errors.Join(errs...)
}

func (p FailurePolicy) applyTo(to *plan.Plan, appID string) error {
	baseID := plan.BaseID(appID)
	topic, err := to.SetPolicy(task.Policy{
		Undecodable: task.Action(p.Undecodable), UserError: task.Action(p.UserError), Oversized: task.Action(p.Oversized), Topic: p.DeadLetterTopic,
	}, appID)
	if topic == meta.Topic(appID) || topic == meta.Topic(baseID) {
		return fmt.Errorf("dead letters would go to topic %q, which is the app's meta topic; give Config.OnFailure.DeadLetterTopic a topic of their own", topic)
	}
	return err
}

// Errors that [App.Run], and the Run of a connector, may wrap.
var (
	// ErrDataLoss says that records or a topic that the app needs are gone.
	ErrDataLoss = kafka.ErrDataLoss

	// ErrIncompatible says that the topology, or the cluster, has changed in a
	// way that would give wrong results with what the app has stored.
	ErrIncompatible = plan.ErrIncompatible

	// ErrFenced says that a newer instance with the same identity has taken over.
	ErrFenced = kafka.ErrFenced
)

// A RecordError from [App.Run] names the Topic, Partition and Offset of a record
// that could not be processed, the Step that failed, and the cause, Err. Nothing
// from that record on has been committed. See [FailurePolicy] for going on instead.
type RecordError = task.RecordError

// A KeyError from [App.Run] names the Step that failed on a Key, and the cause,
// Err. The key's change has not been passed on, and will be after a restart.
type KeyError = task.KeyError
