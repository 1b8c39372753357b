package postgres

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/internal/link"
)

// How long records wait for their commit, and how many bytes of them.
const (
	shortDelay  = 20 * time.Millisecond
	longDelay   = 500 * time.Millisecond
	commitBytes = 32 << 20
)

// A committer sends records, and commits them with the checkpoint that accounts for them.
// Only the session's goroutine touches it, but for its atomics.
type committer struct {
	link         *link.Link
	producer     *producer
	checkpoint   *checkpoint
	checkpointed atomic.Uint64 // the needed LSN of the last committed one
	read         atomic.Uint64 // the LSN of the one that is to come
	tables       []*table
	streamLSN    pglogrepl.LSN // every commit before it has been read

	deadline     time.Time // of the next commit; zero if none is due
	alarm        *time.Timer
	pendingBytes int
	recentBytes  int    // in the tables' histories
	committed    func() // is called after each commit
}

// advanceTables brings the tables' progress up to where the stream is.
func (c *committer) advanceTables() {
	for _, t := range c.tables {
		c.catchUp(t)
		if t.progress == nil || !t.Loaded || c.checkpoint.Mode != Stream {
			continue
		}
		t.After = nil
		if len(t.Parts) > 0 && t.Position.LSN >= t.Parts[len(t.Parts)-1].LSN {
			t.Parts = nil
		}
	}
}

// deliver sends records whose progress is already in the checkpoint.
func (c *committer) deliver(ctx context.Context, t *table, b batch, within time.Duration) error {
	if len(b.records) == 0 {
		return nil
	}
	t.rows, t.deadLetters = t.rows+int64(len(b.records)-b.deadLetters), t.deadLetters+int64(b.deadLetters)
	t.DeadLettered = t.DeadLettered || b.deadLetters > 0
	t.enter(b.records)
	// Readers take a topic's latest record for the one with the table's present columns.
	if i := slices.IndexFunc(b.records, func(r kgo.Record) bool { return r.Topic == t.Topic && r.Value != nil }); i >= 0 && [frameSize]byte(b.records[i].Value) != t.frame {
		t.frame = [frameSize]byte(b.records[i].Value)
		c.producer.separate()
	}
	c.commitWithin(within)
	if err := c.producer.send(b.records); err != nil {
		return err
	}
	c.pendingBytes += len(b.bytes)
	if c.pendingBytes >= commitBytes {
		return c.commit(ctx)
	}
	return nil
}

// commitWithin asks for a commit within some time.
func (c *committer) commitWithin(within time.Duration) {
	if deadline := time.Now().Add(within); c.deadline.IsZero() || deadline.Before(c.deadline) {
		c.deadline = deadline
		c.alarm.Reset(within)
	}
}

// commit does nothing unless one is due.
func (c *committer) commit(ctx context.Context) error {
	if c.deadline.IsZero() {
		return nil
	}
	c.advanceTables()
	c.checkpoint.Time = time.Now().UTC().Truncate(time.Second)
	if err := c.producer.commit(ctx, c.checkpoint); err != nil {
		return err
	}
	c.deadline, c.pendingBytes = time.Time{}, 0
	if c.recentBytes >= recentLimit {
		c.recentBytes = 0
		for _, t := range c.tables {
			if t.history != nil {
				t.history.forgetRecent()
			}
		}
	}
	c.checkpointed.Store(uint64(c.checkpoint.needed()))
	for _, t := range c.tables {
		if t.deadLetters > 0 {
			c.link.Logger.Warn("sent rows to the dead letters", "table", t.name, "rows", t.deadLetters)
		}
		if t.rows+t.deadLetters > 0 {
			c.link.Update(func(status *connect.Status) {
				status.Tables[t.index].Rows += t.rows
				status.Tables[t.index].DeadLetters += t.deadLetters
			})
			t.rows, t.deadLetters, t.failures = 0, 0, 0
			clear(t.written)
		}
	}
	c.committed()
	return nil
}

// noteParked keeps a table's error in the checkpoint, or with "" takes it out.
func (c *committer) noteParked(table, cause string) {
	if c.checkpoint.Parked[table] == cause {
		return
	}
	c.checkpoint.Parked[table] = cause
	if cause == "" {
		delete(c.checkpoint.Parked, table)
	}
	c.commitWithin(longDelay)
}

// catchUp moves a table that has missed nothing to where the stream is.
func (c *committer) catchUp(t *table) {
	if here := (position{LSN: c.streamLSN}); t.progress != nil && !t.behind && t.Position.before(here) {
		t.Position = here
	}
}

// pass notes that every commit before an LSN has been read. The tables move up when that is stored.
func (c *committer) pass(lsn pglogrepl.LSN) {
	c.streamLSN, c.checkpoint.LSN = max(c.streamLSN, lsn), max(c.checkpoint.LSN, lsn)
	c.read.Store(uint64(c.checkpoint.LSN))
}
