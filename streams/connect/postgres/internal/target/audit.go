package target

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// An Auditor does the work that may have to scan the table. It needs a Table of its own,
// since writes go on meanwhile.
type Auditor struct {
	counted                  footprint
	lastCount, lastNarrowing time.Time
}

// scanRate is how many bytes of the table each kind of scan may read in a second, on average.
const scanRate = 10 << 20

// A footprint changes whenever a table may have lost rows, and costs no scan.
type footprint struct {
	files   string // which TRUNCATE replaces, and a dropped or detached partition takes away
	deletes int64
}

// Audit asks the writers to fill the table again if it has fewer rows than they have left
// there, and gives a widened column its field's type once all its values allow.
func (a *Auditor) Audit(ctx context.Context, t *Table) error {
	s, err := t.progress.read(ctx)
	if err != nil || s.shared().target == 0 {
		return err
	}
	t.catalog.bound = s.shared().target
	var (
		now  footprint
		size int64
	)
	err = t.conn.QueryRow(ctx, `
		SELECT coalesce(string_agg(relfilenode::text, ' ' ORDER BY oid), ''), coalesce(sum(pg_relation_size(oid)), 0)::bigint,
			CASE WHEN current_setting('track_counts')::boolean THEN coalesce(sum(pg_stat_get_tuples_deleted(oid)), 0) ELSE extract(epoch FROM now()) END::bigint
		FROM pg_class WHERE oid IN (SELECT $1::oid UNION SELECT relid FROM pg_partition_tree($1::oid))`, t.catalog.bound).Scan(&now.files, &size, &now.deletes)
	if err != nil {
		return err
	}
	rest := time.Duration(size/scanRate) * time.Second
	if now.files != a.counted.files || now != a.counted && time.Since(a.lastCount) > rest {
		counted, err := t.count(ctx)
		if err != nil {
			return err
		}
		if counted {
			a.counted, a.lastCount = now, time.Now()
		}
	}
	if time.Since(a.lastNarrowing) < rest || s.refilling() {
		return nil
	}
	retypings, err := t.tooWide(ctx)
	if err != nil || len(retypings) == 0 {
		return err
	}
	a.lastNarrowing = time.Now()
	err = t.narrow(ctx, shared)
	if errors.Is(err, errNotAlone) {
		return t.narrow(ctx, exclusive)
	}
	return err
}

// count compares the table with the row counts of all the apps that write it, in one snapshot.
// It reports false if another auditor is at it.
func (t *Table) count(ctx context.Context) (counted bool, err error) {
	tx, err := t.begin(ctx, shared)
	if err != nil {
		return false, err
	}
	defer rollBack(ctx, tx)
	// Under a snapshot from before this lock, a table that is being rewritten would look empty.
	if _, err := tx.Exec(ctx, fmt.Sprintf("SET LOCAL statement_timeout = 0; LOCK TABLE %s IN ACCESS SHARE MODE", t.name)); err != nil {
		return false, err
	}
	err = tx.QueryRow(ctx, "SELECT $1::text::regclass::oid = $2 AND pg_try_advisory_xact_lock($3)", t.name.String(), t.catalog.bound, lockKey("table "+t.name.String())).Scan(&counted)
	if err != nil || !counted {
		return false, err
	}
	writers := fmt.Sprintf("app_id IN (SELECT app_id FROM %s WHERE target = $1::oid)", t.progressName())
	var surplus int64
	err = tx.QueryRow(ctx, fmt.Sprintf("SELECT ((SELECT count(*) FROM %s) - coalesce(sum(row_count), 0))::bigint FROM %s WHERE %s", t.name, t.progressName(), writers),
		t.catalog.bound).Scan(&surplus)
	if err != nil || surplus == 0 {
		return true, err
	}
	if surplus < 0 {
		t.log.Warn("the table has lost rows, and will be filled again", "table", t.name.String(), "rows", -surplus)
		// The rows are locked in the order in which writers lock them.
		_, err := tx.Exec(ctx, fmt.Sprintf(`
			UPDATE %[1]s SET refill = true WHERE (app_id, partition) IN (SELECT app_id, partition FROM %[1]s WHERE %s ORDER BY 1, 2 FOR UPDATE)`,
			t.progressName(), writers), t.catalog.bound)
		if err != nil {
			return false, err
		}
	}
	_, err = tx.Exec(ctx, fmt.Sprintf("UPDATE %[1]s SET row_count = row_count + $2 WHERE app_id = $1 AND partition = (SELECT min(partition) FROM %[1]s WHERE app_id = $1)",
		t.progressName()), t.app, surplus)
	if err != nil {
		return false, err
	}
	return true, tx.Commit(ctx)
}
