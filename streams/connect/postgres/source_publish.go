package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// publish sees to it that a table's changes reach the slot, and returns its membership.
// Only a table that has yet to be loaded is added: one that was dropped from the publication has missed changes.
func (s *session) publish(ctx context.Context, r *relation, add bool) (membership uint32, err error) {
	name := slotName(s.link.AppID)
	var whole, shadowed bool
	// Row filters and column lists came with version 15, and JSON has no error for a missing column.
	err = s.pool.QueryRow(ctx, `
		SELECT m.oid, to_jsonb(m)->>'prqual' IS NULL AND to_jsonb(m)->>'prattrs' IS NULL,
			EXISTS (SELECT FROM pg_partition_ancestors(m.prrelid) a JOIN pg_publication_rel o ON o.prrelid = a.relid AND o.prpubid = p.oid WHERE o.oid <> m.oid)
		FROM pg_publication_rel m JOIN pg_publication p ON p.oid = prpubid WHERE pubname = $1 AND prrelid = $2`, name, r.oid).Scan(&membership, &whole, &shadowed)
	switch {
	case err == nil && !whole:
		return 0, fmt.Errorf("the publication leaves out some of its rows or columns; run ALTER PUBLICATION %s DROP TABLE %s", name, r.only())
	case err == nil && shadowed:
		return 0, errors.New("it is a partition of another of the source's tables, under whose name its changes come; give it a source of its own")
	case err == nil:
		return membership, s.provideIdentity(ctx, r)
	case !errors.Is(err, pgx.ErrNoRows):
		return 0, explained(err)
	case !add:
		return 0, nil
	case r.partitioned && !r.keyIsPrimary:
		return 0, fmt.Errorf("it has no primary key, so each new partition would lack a replica identity and refuse updates; run ALTER TABLE %s ADD PRIMARY KEY (%s)",
			r.quoted, columnList(r.key))
	}
	err = s.provideIdentity(ctx, r)
	if err != nil {
		return 0, err
	}
	statement := "ALTER PUBLICATION " + quote(name) + " ADD TABLE " + r.only()
	if !s.version.publishesBesideWriters() {
		statement = "BEGIN; LOCK TABLE " + r.only() + " IN SHARE MODE; " + statement + "; COMMIT"
	}
	if err := s.alter(ctx, statement); err != nil {
		return 0, err
	}
	return s.publish(ctx, r, false)
}

var errNotOwner = errors.New("only an owner may do what it needs")

// shortLockWait is short since the table's users queue behind one who waits, but longer
// than the default deadlock_timeout, after which the server has autovacuum give way.
const shortLockWait = "SET LOCAL lock_timeout = '1500ms'; "

// alter changes the database. Any further statements are the source's own bookkeeping, in the same transaction.
func (s *session) alter(ctx context.Context, statement string, further ...string) error {
	_, err := s.pool.Exec(ctx, shortLockWait+strings.Join(append([]string{statement}, further...), "; "))
	if err != nil {
		return alterError(statement, err)
	}
	s.link.Logger.Info("changed the database", "with", statement)
	return nil
}

func alterError(statement string, err error) error {
	switch sqlState(err) {
	case "42501":
		return fmt.Errorf("%w; have one run %s", errNotOwner, statement)
	case "55P03":
		return fmt.Errorf("a long transaction holds a lock that this needs: %s", statement)
	}
	return fmt.Errorf("%s: %w", statement, explained(err))
}

// unpublish takes a retired table out of the publication, if it is there.
func (s *session) unpublish(ctx context.Context, oid uint32) error {
	name, table := slotName(s.link.AppID), ""
	err := s.pool.QueryRow(ctx, `SELECT prrelid::regclass::text FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE pubname = $1 AND prrelid = $2`,
		name, oid).Scan(&table)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	} else if err != nil {
		return explained(err)
	}
	return s.alter(ctx, "ALTER PUBLICATION "+quote(name)+" DROP TABLE ONLY "+table)
}

// awaitWriters returns once every transaction that has written by now has ended. What those
// wrote to a table before it was published will never be in the stream, so its load must see it.
func (s *session) awaitWriters(ctx context.Context, table string) error {
	var xid string
	if err := s.pool.QueryRow(ctx, `SELECT pg_current_xact_id()::text`).Scan(&xid); err != nil {
		return explained(err)
	}
	return s.await(ctx, table, "the transactions that were open when it was published", func() (ended bool, err error) {
		err = s.pool.QueryRow(ctx, `SELECT pg_snapshot_xmin(pg_current_snapshot()) > $1::text::xid8`, xid).Scan(&ended)
		return ended, err
	})
}

// await asks until some transactions have ended, and says so if that takes long.
func (s *session) await(ctx context.Context, table, whom string, ended func() (bool, error)) error {
	defer time.AfterFunc(5*time.Second, func() { s.link.Logger.Warn("waiting", "table", table, "for", whom+" to end") }).Stop()
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second) {
		if done, err := ended(); done || err != nil {
			return explained(err)
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
