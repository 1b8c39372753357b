package postgres

import (
	"context"
	"sync/atomic"

	"github.com/jackc/pglogrepl"
)

func commitOf(m *pglogrepl.BeginMessage) commit {
	return commit{m.FinalLSN, m.Xid, m.CommitTime.UnixMicro()}
}

// sameHistory reports whether the server's log, up to a checkpoint, is the one that the checkpoint was made from.
//
// A server that was restored from a copy of its disk has the same identity and the slot, and
// its log may have grown past the checkpoint again. But the slot is where it was at the copy, and
// the source had read all before that. So the rest is read again, with nothing confirmed: it
// must have the checkpoint's last commit, if that lies within it, and no commit after that.
func (s *slot) sameHistory(ctx context.Context, c *checkpoint, confirmed pglogrepl.LSN) (bool, error) {
	awaited := c.Last.XID != 0 && confirmed <= c.Last.LSN
	if !awaited && confirmed >= c.LSN {
		return true, nil
	}
	s.link.Waiting("it is checking the server's log against its checkpoint")
	st, err := s.openStream(ctx, max(c.Last.LSN, confirmed), new(atomic.Uint64))
	if err != nil {
		return false, err
	}
	defer st.close()
	for item := range st.items {
		switch m := item.message.(type) {
		case *pglogrepl.BeginMessage:
			if !awaited || commitOf(m) != c.Last {
				return !awaited && m.FinalLSN >= c.LSN, nil
			}
			if m.FinalLSN >= c.LSN {
				return true, nil
			}
			awaited = false
		case *pglogrepl.CommitMessage:
			if m.TransactionEndLSN >= c.LSN {
				return true, nil
			}
		case nil:
			if item.lsn >= c.LSN && (!awaited || item.lsn > c.Last.LSN) {
				return !awaited, nil
			}
		}
	}
	return false, st.err
}
