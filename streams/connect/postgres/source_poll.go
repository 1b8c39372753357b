package postgres

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
)

// A cursor is the column by which a table is polled. Rows do not commit in its order, so
// a poll reads only up to a bound below which no transaction can still add one.
type cursor struct {
	column attribute
	byXID  bool // it holds each row's last writer, and not a value of a sequence
	order  []attribute
}

const xid8OID = 5069

// poll reads the rows that have become safe to pass since after.
func (s *scanner) poll(ctx context.Context, name string, p *setup, after []string, send func(*chunk) error) error {
	sc := scan{table: name, setup: p, order: p.cursor.order, after: after}
	var err error
	if p.cursor.byXID {
		sc.upTo = " < "
		sc.bound, err = s.oldestWriter(ctx, p)
	} else {
		sc.upTo = " <= "
		if sc.bound, err = s.safeMaxID(ctx, name, p); err == nil {
			err = s.checkSequence(ctx, p, after, sc.bound)
		}
	}
	var found bool
	if err == nil && sc.bound != "" { // most polls find nothing, and need no connection of their own
		sql, arguments, types := sc.query(p.relation)
		found, err = s.db.ask(ctx, "SELECT EXISTS ("+sql+")", arguments, types)
	}
	if err != nil {
		return err
	} else if !found {
		return send(&chunk{last: true})
	}
	return s.scan(ctx, sc, send)
}

// oldestWriter returns the id below which every transaction has ended.
func (s *scanner) oldestWriter(ctx context.Context, p *setup) (xid string, err error) {
	column, table := quote(p.Cursor), p.relation.only()
	var foreign bool
	err = s.db.QueryRow(ctx, "SELECT pg_snapshot_xmin(pg_current_snapshot())::text, coalesce((SELECT "+column+" FROM "+table+
		" ORDER BY 1 DESC LIMIT 1) >= pg_snapshot_xmax(pg_current_snapshot()), false)").Scan(&xid, &foreign)
	if err == nil && foreign {
		return "", fmt.Errorf("some rows name writers that are yet to come, as after a restore from another server, and would not be read; "+
			"run UPDATE %s SET %s = pg_current_xact_id() WHERE %[2]s > pg_current_xact_id()", table, column)
	}
	return xid, classify(err)
}

// checkSequence refuses to pass, or to have passed, an id that the sequence has yet to give out.
// It can tell only if the role may read the sequence.
func (s *scanner) checkSequence(ctx context.Context, p *setup, after []string, largest string) error {
	var sequence string
	var last *int64
	err := s.db.QueryRow(ctx, `
		SELECT $1::oid::regclass::text, CASE WHEN has_sequence_privilege($1::oid, 'SELECT, USAGE') THEN pg_sequence_last_value($1::oid) END`,
		p.cursor.column.Sequence).Scan(&sequence, &last)
	ahead := func(id string) bool {
		n, err := strconv.ParseInt(id, 10, 64)
		return err == nil && n > *last
	}
	switch {
	case err != nil || last == nil:
		return classify(err)
	case after != nil && ahead(after[0]):
		return invalidated(p.Topic, fmt.Sprintf("its sequence was set back to %d, or never got further, so new rows come below the id %s that was read", *last, after[0]))
	case ahead(largest):
		return fmt.Errorf("its id %s is above its sequence, so later rows would be missed; run SELECT setval('%s', %[1]s)", largest, strings.ReplaceAll(sequence, "'", "''"))
	}
	return nil
}

// safeMaxID returns the largest id in a table, or "" for none, once no transaction can commit a smaller one.
// Such a transaction drew its id earlier, and holds a lock on the sequence until it ends.
func (s *scanner) safeMaxID(ctx context.Context, name string, p *setup) (largest string, err error) {
	id := p.cursor.column
	if err := s.db.QueryRow(ctx, "SELECT coalesce(max("+quote(id.Name)+")::text, '') FROM "+p.relation.only()).Scan(&largest); err != nil {
		return "", classify(err)
	}
	var waited []string
	first := true
	return largest, s.db.await(ctx, name, "the transactions that have drawn ids", func() (bool, error) {
		// A transaction changes its name when it is prepared, so all prepared ones are waited for.
		rows, _ := s.db.Query(ctx, `
			SELECT CASE WHEN pid IS NULL THEN 'prepared' ELSE virtualtransaction END FROM pg_locks
			WHERE relation = $1 AND mode = 'RowExclusiveLock' AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`,
			id.Sequence) // CollectRows returns the error
		holders, err := pgx.CollectRows(rows, pgx.RowTo[string])
		waited = slices.DeleteFunc(holders, func(h string) bool { return !first && h != "prepared" && !slices.Contains(waited, h) })
		first = false
		return len(waited) == 0, err
	})
}

func findCursor(ctx context.Context, db querier, r *relation) (cursor, error) {
	stamps := slices.DeleteFunc(slices.Clone(r.attributes), func(a attribute) bool { return a.Type != xid8OID })
	switch {
	case len(stamps) > 1:
		return cursor{}, fmt.Errorf("its columns %q all have type xid8, and polling needs just one", attributeNames(stamps))
	case len(stamps) == 1 && !stamps[0].NotNull:
		return cursor{}, fmt.Errorf("a row with a null in the column that is polled would be missed; run ALTER TABLE %s ALTER %s SET NOT NULL", r.quoted, quote(stamps[0].Name))
	case len(stamps) == 1:
		return cursor{stamps[0], true, append(stamps, r.key...)}, nil
	case len(r.key) > 1 || r.key[0].Sequence == 0:
		return cursor{}, fmt.Errorf("polling needs a serial or identity key, or a column that holds each row's writer; run "+
			"ALTER TABLE %s ADD xid xid8 NOT NULL DEFAULT pg_current_xact_id(), index it with the key, and have a trigger set it on update", r.quoted)
	}
	var sequence string
	var ordered bool
	err := db.QueryRow(ctx, `SELECT seqrelid::regclass::text, seqcache = 1 AND seqincrement > 0 AND NOT seqcycle FROM pg_sequence WHERE seqrelid = $1`,
		r.key[0].Sequence).Scan(&sequence, &ordered)
	if err == nil && !ordered {
		return cursor{}, fmt.Errorf("its sequence does not give out values in rising order; run ALTER SEQUENCE %s CACHE 1 INCREMENT 1 NO CYCLE, and end the sessions that have cached values", sequence)
	}
	return cursor{r.key[0], false, r.key}, classify(err)
}
