package postgres

import (
	"context"

	"github.com/jackc/pglogrepl"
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

	// described is the relation of the last message, if that was a description. Before a
	// partition's first change the server describes its table, and then the partition.
	described uint32

	// reached is the change that is being delivered, or else where the stream is.
	reached logPoint
}

// reposition opens the stream, or rewinds it for a table that has missed changes and can now go on.
func (f *follower) reposition(ctx context.Context) (err error) {
	f.commits.advanceTables()
	from, needed := f.commits.checkpoint.LSN, f.stream == nil
	for _, t := range f.commits.tables {
		if t.progress != nil && (t.flowing || !t.behind) {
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
	f.stream, err = f.slot.openStream(ctx, from, &f.commits.checkpointed)
	if err != nil {
		return err
	}
	return f.slot.check(ctx, f.commits.checkpoint) // now that nobody else can move it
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
			f.commits.pass(item.lsn)
			f.reached.lsn = f.commits.streamLSN
		}
	case *pglogrepl.BeginMessage:
		if c := f.commits.checkpoint; m.FinalLSN >= c.LSN {
			c.Last = commitOf(m)
		}
		f.commits.pass(m.FinalLSN)
		f.reached.time = m.CommitTime
		f.inTransaction, f.xid = true, m.Xid
		clear(f.ordinals)
	case *pglogrepl.CommitMessage:
		f.inTransaction = false
		f.commits.pass(m.TransactionEndLSN)
		f.reached.lsn = m.TransactionEndLSN
	case *pglogrepl.RelationMessage:
		f.relations[m.RelationID], f.described = m, m.RelationID
	case *pglogrepl.InsertMessage:
		return f.follow(ctx, item.lsn, m.RelationID, change{now: m.Tuple, insert: true})
	case *pglogrepl.UpdateMessage:
		return f.follow(ctx, item.lsn, m.RelationID, change{old: m.OldTuple, now: m.NewTuple})
	case *pglogrepl.DeleteMessage:
		return f.follow(ctx, item.lsn, m.RelationID, change{old: m.OldTuple})
	case *pglogrepl.TruncateMessage:
		for _, oid := range m.RelationIDs {
			if err := f.follow(ctx, item.lsn, oid, change{}); err != nil {
				return err
			}
		}
	}
	return nil
}

// follow delivers a change that was logged at an LSN, unless it has been delivered or its table must wait.
func (f *follower) follow(ctx context.Context, at pglogrepl.LSN, oid uint32, c change) error {
	c.position, c.xid, c.relation = position{f.commits.streamLSN, f.ordinals[oid]}, f.xid, f.relations[oid]
	c.leaf, f.described, f.reached.lsn = f.described, 0, at
	f.ordinals[oid]++
	t := f.tables.byRelation[oid]
	if t == nil || t.behind || !t.needsLog() || c.before(t.Position) {
		return nil
	}
	t.Position = c.position
	if !t.flowing {
		t.behind = true
		return nil
	}
	f.tables.passBacklog(t)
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
