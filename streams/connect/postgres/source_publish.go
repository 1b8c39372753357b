package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
)

// A publication is the one through which the source's slot is read. It is safe for concurrent use.
type publication struct {
	db          *database
	appID, name string
	commenting  sync.Mutex
}

// publish sees to it that a table's changes reach the slot, and returns its membership.
// Only a table that has yet to be loaded is added: one that was dropped from the publication has missed changes.
func (p *publication) publish(ctx context.Context, r *relation, add bool) (membership uint32, err error) {
	var whole, shadowed bool
	// Row filters and column lists came with version 15, and JSON has no error for a missing column.
	err = p.db.QueryRow(ctx, `
		SELECT m.oid, to_jsonb(m)->>'prqual' IS NULL AND to_jsonb(m)->>'prattrs' IS NULL,
			EXISTS (SELECT FROM pg_partition_ancestors(m.prrelid) a JOIN pg_publication_rel o ON o.prrelid = a.relid AND o.prpubid = p.oid WHERE o.oid <> m.oid)
		FROM pg_publication_rel m JOIN pg_publication p ON p.oid = prpubid WHERE pubname = $1 AND prrelid = $2`, p.name, r.oid).Scan(&membership, &whole, &shadowed)
	switch {
	case err == nil && !whole:
		return 0, fmt.Errorf("the publication leaves out some of its rows or columns; run ALTER PUBLICATION %s DROP TABLE %s", p.name, r.only())
	case err == nil && shadowed:
		return 0, errors.New("it is a partition of another of the source's tables, under whose name its changes come; give it a source of its own")
	case err == nil:
		return membership, p.ensureIdentity(ctx, r)
	case !errors.Is(err, pgx.ErrNoRows):
		return 0, classify(err)
	case !add:
		return 0, nil
	case r.partitioned && !r.keyIsPrimary:
		return 0, fmt.Errorf("it has no primary key, so each new partition would lack a replica identity and refuse updates; run ALTER TABLE %s ADD PRIMARY KEY (%s)",
			r.quoted, columnList(r.key))
	}
	err = p.ensureIdentity(ctx, r)
	if err != nil {
		return 0, err
	}
	statement := "ALTER PUBLICATION " + quote(p.name) + " ADD TABLE " + r.only()
	if !p.db.version.publishesBesideWriters() {
		statement = "BEGIN; LOCK TABLE " + r.only() + " IN SHARE MODE; " + statement + "; COMMIT"
	}
	if err := p.alter(ctx, statement); err != nil {
		return 0, err
	}
	return p.publish(ctx, r, false)
}

var errNotOwner = errors.New("only an owner may do what it needs")

// shortLockWait is short since the table's users queue behind one who waits, but longer
// than the default deadlock_timeout, after which the server has autovacuum give way.
const shortLockWait = "SET LOCAL lock_timeout = '1500ms'; "

// alter changes the database. Any further statements are the source's own bookkeeping, in the same transaction.
func (p *publication) alter(ctx context.Context, statement string, further ...string) error {
	_, err := p.db.Exec(ctx, shortLockWait+strings.Join(append([]string{statement}, further...), "; "))
	if err != nil {
		return alterError(statement, err)
	}
	p.db.log.Info("changed the database", "with", statement)
	return nil
}

func alterError(statement string, err error) error {
	switch sqlState(err) {
	case "42501":
		return fmt.Errorf("%w; have one run %s", errNotOwner, statement)
	case "55P03":
		return fmt.Errorf("a long transaction holds a lock that this needs: %s", statement)
	}
	return fmt.Errorf("%s: %w", statement, classify(err))
}

// unpublish takes a retired table out of the publication, if it is there.
func (p *publication) unpublish(ctx context.Context, oid uint32) error {
	var table string
	err := p.db.QueryRow(ctx, `SELECT prrelid::regclass::text FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE pubname = $1 AND prrelid = $2`,
		p.name, oid).Scan(&table)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	} else if err != nil {
		return classify(err)
	}
	return p.alter(ctx, "ALTER PUBLICATION "+quote(p.name)+" DROP TABLE ONLY "+table)
}

func (p *publication) ensure(ctx context.Context, create bool) error {
	var whole bool
	var database, user string
	settings := "publish_via_partition_root = true"
	if p.db.version.publishesGenerated() {
		settings += ", publish_generated_columns = stored"
	}
	err := p.db.QueryRow(ctx, `
		SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate AND pubviaroot AND NOT puballtables AND coalesce(to_jsonb(p)->>'pubgencols', 's') = 's'
		FROM pg_publication p WHERE pubname = $1`, p.name).Scan(&whole)
	switch {
	case err == nil && !whole:
		return fmt.Errorf("the publication %s is not as the source makes it; it must list its tables, publish all four operations, and have %s", p.name, settings)
	case !errors.Is(err, pgx.ErrNoRows):
		return classify(err)
	case !create:
		return changesGone(p.appID, "the publication %s no longer exists", p.name)
	}
	statement := "CREATE PUBLICATION " + quote(p.name) + " WITH (" + settings + ")"
	_, err = p.db.Exec(ctx, statement)
	if sqlState(err) == "42501" && p.db.QueryRow(ctx, `SELECT current_database()::text, current_user::text`).Scan(&database, &user) == nil {
		return fmt.Errorf("the role may not create a publication; run GRANT CREATE ON DATABASE %s TO %s, or have an administrator run %s", quote(database), quote(user), statement)
	}
	return classify(err)
}
