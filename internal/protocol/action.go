package protocol

import (
	"errors"

	"github.com/weirstreams/weir/internal/task"
)

// An Action is something that a [Machine] asks of its driver, which carries them out in
// order. One that names an answer may end later, and other events may come first.
type Action interface{ action() }

// Start has tasks and standbys recover and then run. A task that ends by itself is
// answered with [Machine.TaskFailed].
type Start struct {
	Active, Standby []TaskID
	Epoch           int
	Recovery        *Recovery // to be read once, for all of them
}

// Stop ends tasks and standbys, and aborts what their stores have not committed.
// No event may come from them afterwards.
type Stop struct {
	Active, Standby []TaskID
	Stale           bool // the group went on without the instance
}

// Seal asks tasks for their work. Each is answered with [Machine.Sealed], or those that
// are slow all at once with [Machine.SealTimedOut].
type Seal struct{ Tasks []TaskID }

// Transact has a transaction run to its end, and is answered with [Machine.Ended].
type Transact struct{ *Transaction }

// Purge lets the records of repartition topics go, below some offsets.
type Purge struct{ Below Offsets }

// RenewProducer replaces the producer after a backoff, which ends any transaction that it
// left open. It is answered with [Machine.ProducerRenewed], or with [Machine.Close].
type RenewProducer struct {
	Cause    error
	Failures int // in a row
}

// Fence aborts the transactions that instances left open when they dropped out of the
// group. Until those end nobody can read past them, nor take their tasks over. It only
// saves time, so it need not succeed.
type Fence struct{ Instances []string }

// Rebalanced lets the group go on, which has waited since [Machine.Rebalance].
type Rebalanced struct{ Kind RebalanceKind }

// Exit ends the instance. It is the last action.
type Exit struct {
	Err  error             // nil if all its work is committed
	Halt *task.RecordError // a bad record, if it ends with all before that one committed
}

// ErrUncommitted is the Err of an Exit that leaves work for the next run to do again.
var ErrUncommitted = errors.New("the last commit did not end in time")

func (Start) action()         {}
func (Stop) action()          {}
func (Seal) action()          {}
func (Transact) action()      {}
func (Purge) action()         {}
func (RenewProducer) action() {}
func (Fence) action()         {}
func (Rebalanced) action()    {}
func (Exit) action()          {}
