package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/streams/connect"
)

// watchCatalog has a table checked soon after a statement has touched it. One query covers
// all the tables, and may raise a false alarm; the tables' own checks decide, and would find it later.
func (s *session) watchCatalog(ctx context.Context) error {
	seen := map[uint32]int64{}
	for retry.Sleep(ctx, s.scheduler.betweenChecks()/10) == nil {
		var relations []uint32
		err := s.workers.call(ctx, func() error {
			for oid := range s.tables.byRelation {
				relations = append(relations, oid)
			}
			return nil
		})
		if err != nil {
			return err
		}
		rows, _ := s.db.Query(ctx, `
			WITH RECURSIVE tree(root, member) AS (
				SELECT oid, oid FROM unnest($1::oid[]) oid UNION ALL SELECT root, inhrelid FROM tree JOIN pg_inherits ON inhparent = member)
			SELECT root, (coalesce(sum(c.xmin::text::bigint), 0)
				+ (SELECT coalesce(sum(xmin::text::bigint), 0) FROM pg_attribute WHERE attrelid = root)
				+ (SELECT coalesce(sum(xmin::text::bigint), 0) FROM pg_publication_rel WHERE prrelid = root)
				+ (SELECT coalesce(sum(xmin::text::bigint), 0) FROM pg_enum))::bigint
			FROM tree LEFT JOIN pg_class c ON c.oid = member GROUP BY root`, relations)
		var oid uint32
		var version int64
		var touched []uint32
		_, _ = pgx.ForEachRow(rows, []any{&oid, &version}, func() error { // the tables' checks tell of a server that is unavailable
			if seen[oid] != version {
				seen[oid], touched = version, append(touched, oid)
			}
			return nil
		})
		_ = s.workers.post(ctx, func() error { // the loop sees the end of ctx
			for _, oid := range touched {
				if t := s.tables.byRelation[oid]; t != nil {
					t.prepared, t.due = time.Time{}, time.Now()
				}
			}
			return nil
		})
	}
	return ctx.Err()
}

// watchLog measures how far the server's log goes, and how much of it the slot keeps.
func (s *session) watchLog(ctx context.Context) error {
	for ctx.Err() == nil {
		end := logPoint{time: time.Now()}
		var kept int64
		err := s.db.QueryRow(ctx, `
			SELECT pg_current_wal_flush_lsn()::text, coalesce((SELECT pg_current_wal_lsn() - restart_lsn FROM pg_replication_slots WHERE slot_name = $1), 0)::bigint`,
			slotName(s.link.AppID)).Scan(&end.lsn, &kept)
		if err == nil { // the stream tells of a failure
			s.lag.setEnd(end)
			s.link.Update(func(status *connect.Status) { status.WALBytes = kept })
		}
		_ = retry.Sleep(ctx, s.checkEvery/10) // the loop sees the end of ctx
	}
	return ctx.Err()
}
