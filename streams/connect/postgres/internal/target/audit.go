package target

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// An Auditor does the work that may have to scan the table. It needs a Table of its own,
// since writes go on meanwhile, and outlasts that one's connection.
type Auditor struct {
	counted footprint

	// After a scan it rests for restFactor times as long.
	nextCount, nextNarrowing time.Time
}

const restFactor = 100

// A footprint changes whenever a table may have lost rows, and costs no scan.
type footprint struct {
	files   string // which TRUNCATE replaces, and a dropped or detached partition takes away
	deletes int64
}

func restAfter(began time.Time) time.Time { return time.Now().Add(restFactor * time.Since(began)) }

// Audit asks the writers to fill the table again if it has fewer rows than they have left
// there, and gives a widened column its field's type once all its values allow.
func (a *Auditor) Audit(ctx context.Context, t *Table) (err error) {
	s, err := t.progress.read(ctx)
	if err != nil || s.shared().target == 0 {
		return err
	}
	t.catalog.bound = s.shared().target
	var now footprint
	err = t.conn.QueryRow(ctx, `
		SELECT coalesce(string_agg(relfilenode::text, ' ' ORDER BY oid), ''),
			CASE WHEN current_setting('track_counts')::boolean THEN coalesce(sum(pg_stat_get_tuples_deleted(oid)), 0) ELSE extract(epoch FROM now()) END::bigint
		FROM pg_class WHERE oid IN (SELECT $1::oid UNION SELECT relid FROM pg_partition_tree($1::oid))`, t.catalog.bound).Scan(&now.files, &now.deletes)
	if err != nil {
		return err
	}
	if began := time.Now(); now.files != a.counted.files || now != a.counted && began.After(a.nextCount) {
		counted, err := t.count(ctx)
		if err != nil {
			return err
		}
		if counted {
			a.counted, a.nextCount = now, restAfter(began)
		}
	}
	if time.Now().Before(a.nextNarrowing) || s.refilling() {
		return nil
	}
	began := time.Now()
	err = t.narrow(ctx, shared)
	if errors.Is(err, errNotAlone) {
		err = t.narrow(ctx, exclusive)
	}
	a.nextNarrowing = restAfter(began)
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

// narrow gives the sink's columns the types that they have in the latest record, where that changes no value.
func (t *Table) narrow(ctx context.Context, mode lockMode) error {
	tx, err := t.begin(ctx, mode)
	if err != nil {
		return err
	}
	defer rollBack(ctx, tx)
	retypings, err := t.tooWide(ctx)
	if err != nil || len(retypings) == 0 {
		return err
	}
	if _, err := tx.Exec(ctx, "SET LOCAL statement_timeout = 0"); err != nil {
		return err
	}
	var failures error
	for _, r := range retypings {
		step, err := tx.Begin(ctx)
		if err != nil {
			return err
		}
		err = t.narrowColumn(ctx, mode, r)
		if errors.Is(err, errNotAlone) {
			return err
		}
		if err != nil {
			rollBack(ctx, step)
		}
		if code := codeOf(err); !strings.HasPrefix(code, "22") && code != "42601" { // a value is not of the type
			failures = errors.Join(failures, err)
		}
	}
	return errors.Join(failures, tx.Commit(ctx))
}

func (t *Table) narrowColumn(ctx context.Context, mode lockMode, r retyping) error {
	var changes bool
	err := t.conn.QueryRow(ctx, fmt.Sprintf("SELECT EXISTS (SELECT FROM %s WHERE %s IS NOT NULL AND NOT (%s))", t.name, quote(r.Name), r.survives(r.to))).Scan(&changes)
	switch {
	case err != nil || changes:
		return err
	case mode != exclusive:
		return errNotAlone
	}
	return t.catalog.retype(ctx, r.column, r.to)
}

func (t *Table) tooWide(ctx context.Context) (found []retyping, err error) {
	s, err := t.progress.read(ctx)
	if err != nil {
		return nil, err
	}
	if err := t.decoder.ReadAs(s.shared().reader); err != nil {
		return nil, err
	}
	last, _ := s.lastRecord()
	fields, fieldsErr := t.decoder.Fields(last)
	readers, readersErr := t.decoder.Fields(s.shared().reader)
	if err := errors.Join(fieldsErr, readersErr, t.catalog.refresh(ctx)); err != nil {
		return nil, err
	}
	for _, field := range fields {
		c, to := t.catalog.shape.columns[field.Name], declare(field.Type, false)
		for _, reader := range readers {
			if wider := declare(reader.Type, false); reader.Name == field.Name && promotes(to, wider) {
				to = wider
			}
		}
		// A key's column goes by the key's schema, whose types may be wider than the value's.
		if c.made() && !t.catalog.shape.inPrimaryKey(c.Name) && c.kind() != to && widen(c.kind(), to) == c.kind() {
			found = append(found, retyping{c, to})
		}
	}
	return found, nil
}
