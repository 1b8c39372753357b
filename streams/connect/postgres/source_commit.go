package postgres

import (
	"context"
	"time"

	"github.com/weirstreams/weir/streams/connect"
)

// How long records wait for their commit, and how many bytes of them.
const (
	promptly    = 20 * time.Millisecond
	atLeisure   = 500 * time.Millisecond
	commitBytes = 32 << 20
)

// settle brings the tables' progress up to where the stream is.
func (s *session) settle() {
	for _, t := range s.tables {
		s.catchUp(t)
		if t.progress == nil || !t.Loaded || s.options.Mode != Stream {
			continue
		}
		t.After = nil
		if len(t.Parts) > 0 && t.Position.LSN >= t.Parts[len(t.Parts)-1].LSN {
			t.Parts = nil
		}
	}
}

// deliver sends records whose progress is already in the checkpoint.
func (s *session) deliver(ctx context.Context, t *table, b batch, within time.Duration) error {
	if len(b.records) == 0 {
		return nil
	}
	t.rows, t.deadLetters = t.rows+int64(len(b.records)-b.deadLetters), t.deadLetters+int64(b.deadLetters)
	t.DeadLettered = t.DeadLettered || b.deadLetters > 0
	s.owe(within)
	if err := s.producer.send(b.records); err != nil {
		return err
	}
	s.pendingBytes += len(b.bytes)
	if s.pendingBytes >= commitBytes {
		return s.commit(ctx)
	}
	return nil
}

// owe asks for a commit within some time.
func (s *session) owe(within time.Duration) {
	if deadline := time.Now().Add(within); s.deadline.IsZero() || deadline.Before(s.deadline) {
		s.deadline = deadline
		s.alarm.Reset(within)
	}
}

// commit does nothing unless one is owed.
func (s *session) commit(ctx context.Context) error {
	if s.deadline.IsZero() {
		return nil
	}
	s.settle()
	if err := s.producer.commit(ctx, s.checkpoint); err != nil {
		return err
	}
	s.deadline, s.pendingBytes = time.Time{}, 0
	s.forgetRecent()
	s.checkpointed.Store(uint64(s.checkpoint.needed()))
	for _, t := range s.tables {
		if t.deadLetters > 0 {
			s.link.Logger.Warn("sent rows to the dead letters", "table", t.name, "rows", t.deadLetters)
		}
		if t.rows+t.deadLetters > 0 {
			s.link.Update(func(status *connect.Status) {
				status.Tables[t.index].Rows += t.rows
				status.Tables[t.index].DeadLetters += t.deadLetters
			})
			t.rows, t.deadLetters, t.failures = 0, 0, 0
		}
	}
	return nil
}
