package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/weirstreams/weir/streams/connect"
)

// A table is one of a session's. Only the session's goroutine touches it.
type table struct {
	name  string
	index int // in the status
	state connect.State

	*progress        // in the checkpoint; nil before the table is first prepared
	setup     *setup // as last found, which may be later than its position; nil while it is unfit

	busy     bool      // a goroutine is at work on it
	due      time.Time // for the next job
	prepared time.Time // zero if the next job must look at it again
	parking

	interrupted time.Time // when it was last found locked or altered

	// flowing says that the stream's changes are delivered as they come, and behind that the stream
	// has passed some that the table has yet to deliver. With both, the stream is due to be rewound.
	flowing, behind bool

	// stuck is the change that stopped it. Rewinding the stream holds up all the tables, so that waits until this one can be encoded.
	stuck *change

	// backlogEnd is an LSN past the statement that gave it a new shape or calls for a reload, or 0.
	backlogEnd pglogrepl.LSN

	// comparing says that a reload may have taken its snapshot, so that later changes must wait.
	comparing bool

	described *pglogrepl.RelationMessage // what encoder was chosen for
	encoder   *encoder
	frame     [frameSize]byte // of the last value that was sent
	history   *history        // nil until an update leaves out a value
	polled    pollState

	// These are of the open transaction.
	rows, deadLetters int64
	written           map[int32]bool // the partitions
}

// A parking is a table's run of failures.
type parking struct {
	cause    error
	failures int
}

// reloadDue reports whether the table's next job is a reload.
func (t *table) reloadDue() bool { return t.Reload != nil && !t.Reload.AfterBacklog }

// skipBacklog stops the table's changes and gives up those that are waiting, which a snapshot is to cover.
func (t *table) skipBacklog() { t.flowing, t.behind, t.stuck = false, false, nil }

// needsLog is false for a table whose changes so far will all be covered by a reload.
func (t *table) needsLog() bool { return t.flowing || t.comparing || !t.reloadDue() }

// inBacklog reports whether the table is delivering changes from before a new shape or a reload.
func (t *table) inBacklog() bool {
	return t.shape != t.setup.shape || t.Reload != nil && t.Reload.AfterBacklog
}

// workState is the state of a table that is not parked.
func (t *table) workState() connect.State {
	switch {
	case t.Reload != nil && !t.Reload.Routine:
		return connect.Reloading
	case !t.Loaded || t.history != nil && t.history.wanted > 0:
		return connect.Loading
	}
	return connect.Following
}

// A tableSet changes the tables' states. Only the session's goroutine touches it.
type tableSet struct {
	*Source
	commits    *committer
	byRelation map[uint32]*table
}

// suspend stops a table's changes until a job has dealt with some cause, or else parks it.
func (s *tableSet) suspend(ctx context.Context, t *table, cause error) error {
	t.flowing = false
	if why, ok := errors.AsType[reloadError](cause); ok {
		t.due = time.Now().Add(s.checkEvery / 10)
		s.reloadNow(t, string(why))
		return nil
	}
	switch {
	case errors.Is(cause, errUnknownColumns):
		t.prepared, t.due = time.Time{}, time.Now()
	case errors.Is(cause, errAltered):
		if time.Since(t.interrupted) > s.checkEvery {
			s.link.Logger.Info("the table will be read again", "table", t.name, "because", cause)
		}
		t.interrupted = time.Now()
		t.prepared, t.due = time.Time{}, time.Now().Add(s.checkEvery/10)
	case errors.Is(cause, errUnindexed):
		s.link.Logger.Info("reading the table's topic, for large values that updates leave out", "table", t.name, "topic", t.Topic)
		t.due = time.Now()
		s.setState(t, connect.Loading)
		return s.commits.commit(ctx)
	case t.stuck != nil && errors.As(cause, new(rowError)):
		s.park(t, fmt.Errorf("%w; or, once the row is right, go past this change with: %s", cause, reloadCommand(s.link.AppID, t.name)))
	default:
		s.park(t, cause)
	}
	return nil
}

// park sets a table aside until its next try, which comes later with each failure.
func (s *tableSet) park(t *table, cause error) {
	repeated := t.state == connect.Parked && t.cause.Error() == cause.Error()
	t.flowing, t.cause, t.failures = false, cause, t.failures+1
	wait := min(s.checkEvery/20<<min(t.failures-1, 6), 3*s.checkEvery)
	t.due = time.Now().Add(wait)
	if !repeated {
		s.link.Logger.Error("parked a table, which is retried while the others go on", "table", t.name, "cause", cause)
	}
	s.setState(t, connect.Parked)
}

// longestStoredError keeps a checkpoint within one record even if all its tables are parked.
const longestStoredError = 600

// setState sets a table's state, in the status too.
func (s *tableSet) setState(t *table, state connect.State) {
	if state != t.state && state != connect.Parked && state != connect.Reloading {
		s.link.Logger.Info(string(state), "table", t.name, "topic", s.options.topic(t.name))
	}
	t.state = state
	if following := state == connect.Following; t.progress != nil && t.Following != following {
		t.Following = following
		s.commits.commitWithin(shortDelay)
	}
	var cause string
	if state == connect.Parked {
		cause = t.cause.Error()
	}
	s.commits.noteParked(t.name, strings.ToValidUTF8(cause[:min(len(cause), longestStoredError)], ""))
	s.link.Update(func(status *connect.Status) {
		shown := &status.Tables[t.index]
		shown.State, shown.Error, shown.Reload = state, cause, ""
		if t.progress != nil && t.workState() == connect.Reloading {
			shown.Reload = t.Reload.Why
		}
		status.NotReady = ""
		for _, other := range s.commits.tables {
			if other.state != connect.Following && (status.NotReady == "" || other.state == connect.Parked) {
				status.NotReady = fmt.Sprintf("table %q is %s", other.name, other.state)
			}
		}
	})
}
