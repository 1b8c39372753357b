package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/weirstreams/weir/streams/connect"
)

// A table is one of a session's. Only the session's goroutine touches it.
type table struct {
	name  string
	index int // in the status
	state connect.State

	*progress // in the checkpoint; nil before the table is first prepared
	setup     *setup

	busy     bool      // a goroutine is at work on it
	due      time.Time // for the next job
	prepared time.Time
	parking

	// behind says that the stream has passed changes that the table has yet to deliver.
	behind bool

	// stuck is the change that parked it. Rewinding the stream holds up all the tables, so that waits until this one can be encoded.
	stuck *change

	described *pglogrepl.RelationMessage // what encoder was made for
	encoder   *encoder
	history   *history // nil until an update leaves out a value

	rows, deadLetters int64 // in the open transaction
}

// A parking is a table's run of failures.
type parking struct {
	cause    error
	failures int
}

// An invalidatedError says why only a fresh load can fix a table's topic.
type invalidatedError string

func (e invalidatedError) Error() string { return string(e) }

func invalidated(topic, why string) error { return invalidatedError(why + "; " + reloadAdvice(topic)) }

// A tableSet changes the tables' states. Only the session's goroutine touches it.
type tableSet struct {
	*Source
	commits    *committer
	byRelation map[uint32]*table
}

// suspend parks a table, unless it only needs a job to index its topic.
func (s *tableSet) suspend(ctx context.Context, t *table, cause error) error {
	if !errors.Is(cause, errUnindexed) {
		s.park(t, cause)
		return nil
	}
	s.link.Logger.Info("reading the table's topic, for large values that updates leave out", "table", t.name, "topic", t.Topic)
	t.due = time.Now()
	s.setState(t, connect.Loading)
	return s.commits.commit(ctx)
}

// park sets a table aside until its next try, which comes later with each failure.
func (s *tableSet) park(t *table, cause error) {
	if why, ok := errors.AsType[invalidatedError](cause); ok && t.Invalid == "" {
		t.Invalid, t.behind, t.stuck = string(why), false, nil
		s.commits.commitWithin(shortDelay)
	}
	repeated := t.state == connect.Parked && t.cause.Error() == cause.Error()
	t.cause, t.failures = cause, t.failures+1
	wait := min(s.checkEvery/20<<min(t.failures-1, 6), 3*s.checkEvery)
	t.due = time.Now().Add(wait)
	if !repeated {
		s.link.Logger.Error("parked a table, which is retried while the others go on", "table", t.name, "cause", cause)
	}
	s.setState(t, connect.Parked)
}

// setState sets a table's state, in the status too.
func (s *tableSet) setState(t *table, state connect.State) {
	if state != t.state && state != connect.Parked {
		s.link.Logger.Info(string(state), "table", t.name, "topic", s.options.topic(t.name))
	}
	t.state = state
	s.link.Update(func(status *connect.Status) {
		shown := &status.Tables[t.index]
		shown.State, shown.Error = state, ""
		if state == connect.Parked {
			shown.Error = t.cause.Error()
		}
		status.NotReady = ""
		for _, other := range s.commits.tables {
			if other.state != connect.Following && (status.NotReady == "" || other.state == connect.Parked) {
				status.NotReady = fmt.Sprintf("table %q is %s", other.name, other.state)
			}
		}
	})
}
