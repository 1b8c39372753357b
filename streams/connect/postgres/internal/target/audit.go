package target

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// An Auditor does the work that may have to scan the table. It needs a Table of its own,
// since writes go on meanwhile.
type Auditor struct {
	audited                  footprint
	lastAudit, lastNarrowing time.Time
	rest                     time.Duration // between two scans of a kind

	repairs int   // since the table was last found right
	failure error // of the last scan, which stands until the next

	// suspects are keys whose rows the last scan found changed, perhaps by a foreign key ahead of their own records.
	suspects []string
}

const (
	// scanRate is how many bytes of the table each kind of scan may read in a second, on average.
	scanRate = 10 << 20

	// longestRest is for a table that seems untouched, since the server may lose its statistics.
	longestRest = 10 * time.Minute

	// mostRepairs is how many in a row may leave a table with triggers wrong, before those are blamed.
	mostRepairs = 3
)

// A footprint changes whenever a table's rows may have, and costs no scan.
type footprint struct {
	// layout has its files, which TRUNCATE replaces and a detached partition takes away, and its columns' names.
	layout string
	writes int64
}

// Audit asks the writers to repair the table if it is not as they have left it, and reports whether it has.
func (a *Auditor) Audit(ctx context.Context, t *Table) (repairing bool, err error) {
	own, err := t.progress.read(ctx)
	if err != nil || own.shared().target == 0 || own.refilling() {
		return false, err
	}
	t.catalog.bound = own.shared().target
	var (
		now  footprint
		size int64
		due  bool
	)
	err = t.conn.QueryRow(ctx, fmt.Sprintf(`
		SELECT coalesce(string_agg(relfilenode::text, ' ' ORDER BY oid), '') || ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = $1::oid ORDER BY attnum)::text,
			coalesce(sum(pg_table_size(oid)), 0)::bigint,
			CASE WHEN current_setting('track_counts')::boolean
				THEN coalesce(sum(pg_stat_get_tuples_inserted(oid) + pg_stat_get_tuples_updated(oid) + pg_stat_get_tuples_deleted(oid)), 0)
				ELSE extract(epoch FROM now()) END::bigint,
			(SELECT coalesce(bool_or(digest IS NULL) OR max(listing) = %d AND NOT bool_or(`+isRefilling+`), false) FROM %s WHERE target = $1::oid)
		FROM pg_class WHERE oid IN (SELECT $1::oid UNION SELECT relid FROM pg_partition_tree($1::oid))`, listedForNow, t.progressName()),
		t.catalog.bound).Scan(&now.layout, &size, &now.writes, &due)
	if err != nil {
		return false, err
	}
	a.rest = time.Duration(size/scanRate) * time.Second
	rested := time.Since(a.lastAudit)
	if a.failure != nil && rested < a.rest {
		return false, a.failure
	}
	if a.failure == nil && !due && now.layout == a.audited.layout && (rested < a.rest || now == a.audited && rested < longestRest) {
		return false, nil
	}
	found, err := t.audit(ctx, shared, a)
	if errors.Is(err, errNotAlone) {
		found, err = t.audit(ctx, exclusive, a)
	}
	a.failure = nil
	switch {
	case err != nil && ctx.Err() == nil:
		a.failure, a.lastAudit = err, time.Now()
		return false, err
	case err != nil || found == unknown:
		return false, err
	case found == suspect:
		a.audited.writes, a.audited.layout, a.lastAudit = -1, now.layout, time.Now()
		return false, nil
	case found == wrong:
		a.repairs++
	default:
		a.repairs = 0
	}
	a.audited, a.lastAudit = now, time.Now()
	return found == wrong, nil
}

// Narrow gives a widened column its field's type once all its values allow. It follows an Audit.
func (a *Auditor) Narrow(ctx context.Context, t *Table) error {
	own, err := t.progress.read(ctx)
	if err != nil || own.shared().target == 0 || own.refilling() || time.Since(a.lastNarrowing) < a.rest {
		return err
	}
	retypings, err := t.tooWide(ctx)
	if err != nil || len(retypings) == 0 {
		return err
	}
	a.lastNarrowing = time.Now()
	err = t.narrow(ctx, shared)
	if errors.Is(err, errNotAlone) {
		err = t.narrow(ctx, exclusive)
	}
	if err != nil && codeOf(err) != "55P03" { // a view that is in the way will not go soon, as a lock may, and each try holds up the writers
		a.lastNarrowing = time.Now().Add(longestRest)
	}
	return err
}

type finding int

const (
	unknown finding = iota // another auditor is at it, or a writer has something to see to first
	right
	suspect // until the next scan
	wrong
)

// audit needs the exclusive lock to act, and then looks again, since another auditor may have acted meanwhile.
func (t *Table) audit(ctx context.Context, mode lockMode, a *Auditor) (finding, error) {
	tx, err := t.begin(ctx, mode)
	if err != nil {
		return unknown, err
	}
	defer rollBack(ctx, tx)
	// Under a snapshot from before this lock, a table that is being rewritten would look empty.
	if _, err := tx.Exec(ctx, fmt.Sprintf("%s; LOCK TABLE %s IN ACCESS SHARE MODE", scanSettings, t.name)); err != nil {
		return unknown, t.cannotWrite(err)
	}
	var first bool
	if err := tx.QueryRow(ctx, "SELECT pg_try_advisory_xact_lock($1)", lockKey("audit "+t.name.String())).Scan(&first); err != nil || !first {
		return unknown, err
	}
	k := &t.catalog
	if err := k.refresh(ctx); err != nil {
		return unknown, err
	}
	own, err := t.progress.read(ctx)
	if err != nil || own.refilling() || !k.shape.has(own.shared().columns) {
		return unknown, err
	}
	s, err := k.scope(ctx)
	if err != nil {
		return unknown, err
	}
	closing := s.awaitsAudit()
	if mode != exclusive && (s.trusting || closing) {
		return unknown, errNotAlone
	}
	differs := false
	if s.cascaded && s.listing != unlisted && !s.trusting {
		keys, err := k.unlikeTheList(ctx, s)
		if err != nil {
			return unknown, err
		}
		differs = slices.ContainsFunc(keys, func(key string) bool { return slices.Contains(a.suspects, key) })
		a.suspects = keys
		if !differs && len(keys) > 0 && !closing {
			return suspect, nil
		}
	} else if !s.trusting {
		if differs, err = k.differs(ctx, s); err != nil {
			return unknown, err
		}
	}
	found := right
	switch {
	case s.trusting:
		err = k.accept(ctx, s)
	case differs && s.triggered && a.repairs >= mostRepairs:
		err = fmt.Errorf("%w: %s has been repaired %d times in a row, and differs from its topic again. "+
			"Stop whoever changes the topic's columns, or drop the trigger or rule that does so in other rows than the one that is written", ErrOtherWriter, t.name, a.repairs)
	case differs && mode != exclusive:
		err = errNotAlone
	case differs:
		found, err = wrong, k.requestRepair(ctx, changedByOthers)
	case closing:
		err = k.closeList(ctx, s)
	}
	if err != nil {
		return unknown, err
	}
	return found, tx.Commit(ctx)
}
