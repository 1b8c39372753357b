package postgres

import (
	"context"

	"github.com/jackc/pglogrepl"

	"github.com/weirstreams/weir/streams/connect"
)

// A follower delivers the stream's changes. Only the session's goroutine touches it.
type follower struct {
	slot    *slot
	changes *changeEncoder
	tables  *tableSet
	commits *committer
	stream  *stream

	inTransaction bool // the one that commits at the committer's streamLSN
	xid           uint32
	ordinals      map[uint32]int64 // by relation: its changes so far in this transaction
	relations     map[uint32]*pglogrepl.RelationMessage
}

// reposition opens the stream, or rewinds it for a table that has missed changes and can now go on.
func (f *follower) reposition(ctx context.Context) (err error) {
	f.commits.advanceTables()
	from, needed := f.commits.checkpoint.LSN, f.stream == nil
	for _, t := range f.commits.tables {
		if t.progress != nil && (t.state == connect.Following || !t.behind) {
			from, needed = min(from, t.Position.LSN), needed || t.behind
		}
	}
	if !needed {
		return nil
	}
	// No transaction may stay open while the server is waited for.
	if err := f.commits.commit(ctx); err != nil {
		return err
	}
	f.closeStream()
	for _, t := range f.commits.tables {
		t.behind = t.progress != nil && t.Position.LSN < from
	}
	f.commits.streamLSN, f.inTransaction = from, false
	f.ordinals, f.relations = map[uint32]int64{}, map[uint32]*pglogrepl.RelationMessage{}
	f.stream, err = f.slot.openStream(ctx, from, f.commits.checkpoint, &f.commits.checkpointed)
	return err
}

func (f *follower) closeStream() {
	if f.stream != nil {
		f.stream.close()
		f.stream = nil
	}
}

func (f *follower) receive(ctx context.Context, item streamItem) error {
	switch m := item.message.(type) {
	case nil:
		if !f.inTransaction {
			f.commits.pass(item.passed)
		}
	case *pglogrepl.BeginMessage:
		f.commits.pass(m.FinalLSN)
		f.inTransaction, f.xid = true, m.Xid
		clear(f.ordinals)
	case *pglogrepl.CommitMessage:
		f.inTransaction = false
		f.commits.pass(m.TransactionEndLSN)
	case *pglogrepl.RelationMessage:
		f.relations[m.RelationID] = m
	case *pglogrepl.InsertMessage:
		return f.follow(ctx, m.RelationID, change{now: m.Tuple, insert: true})
	case *pglogrepl.UpdateMessage:
		return f.follow(ctx, m.RelationID, change{old: m.OldTuple, now: m.NewTuple})
	case *pglogrepl.DeleteMessage:
		return f.follow(ctx, m.RelationID, change{old: m.OldTuple})
	case *pglogrepl.TruncateMessage:
		for _, oid := range m.RelationIDs {
			if err := f.follow(ctx, oid, change{}); err != nil {
				return err
			}
		}
	}
	return nil
}

// follow delivers a change, unless it has been delivered or its table must wait.
func (f *follower) follow(ctx context.Context, oid uint32, c change) error {
	c.position, c.xid, c.relation = position{f.commits.streamLSN, f.ordinals[oid]}, f.xid, f.relations[oid]
	f.ordinals[oid]++
	t := f.tables.byRelation[oid]
	if t == nil || t.behind || t.Invalid != "" || c.before(t.Position) {
		return nil
	}
	t.Position = c.position
	if t.state != connect.Following {
		t.behind = true
		return nil
	}
	b, err := f.changes.encode(ctx, t, c)
	if err != nil {
		t.behind, t.stuck = true, &c
		return f.tables.suspend(ctx, t, err)
	}
	t.Position.Ordinal++
	if t.history != nil {
		f.commits.recentBytes += t.history.remember(b, t.encoder)
	}
	return f.commits.deliver(ctx, t, b, shortDelay)
}
