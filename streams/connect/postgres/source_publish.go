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
	db   *database
	name string

	commenting sync.Mutex

	// These stand in, in a dry run, for what the catalog would say: the comment, and
	// the tables that have been given an identity or taken out.
	plannedComment  string
	plannedWritable []uint32
}

var errPublicationGone = errors.New("the publication was dropped")

// sendsAll is the condition that the publication p is as the source makes it.
// Its setting for generated columns came with version 18, and JSON has no error for a missing column.
const sendsAll = `(pubinsert AND pubupdate AND pubdelete AND pubtruncate AND pubviaroot AND NOT puballtables AND coalesce(to_jsonb(p)->>'pubgencols', 's') = 's')`

func (p *publication) settings() string {
	if p.db.version.publishesGenerated() {
		return "publish_via_partition_root = true, publish_generated_columns = stored"
	}
	return "publish_via_partition_root = true"
}

func (p *publication) notWhole() error {
	return fmt.Errorf("the publication %s must list its tables, and send all their changes; run ALTER PUBLICATION %[1]s SET (publish = 'insert, update, delete, truncate', %s)", p.name, p.settings())
}

// find returns its OID, or 0 if there is none.
func (p *publication) find(ctx context.Context) (oid uint32, err error) {
	var whole bool
	err = p.db.QueryRow(ctx, `SELECT oid, `+sendsAll+` FROM pg_publication p WHERE pubname = $1`, p.name).Scan(&oid, &whole)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return 0, nil
	case err == nil && !whole:
		return 0, p.notWhole()
	}
	return oid, classify(err)
}

func (p *publication) create(ctx context.Context) (oid uint32, err error) {
	statement := "CREATE PUBLICATION " + quote(p.name) + " WITH (" + p.settings() + ")"
	if p.db.plan(statement) {
		return 0, nil
	}
	var database, user string
	_, err = p.db.Exec(ctx, statement)
	if sqlState(err) == "42501" && p.db.QueryRow(ctx, `SELECT current_database()::text, current_user::text`).Scan(&database, &user) == nil {
		return 0, fmt.Errorf("the role may not create a publication; run GRANT CREATE ON DATABASE %s TO %s, or have an administrator run %s", quote(database), quote(user), statement)
	} else if err != nil {
		return 0, classify(err)
	}
	p.db.log.Info("changed the database", "with", statement)
	return p.find(ctx)
}

// publish sees to it that a table's changes reach the slot. It returns what a binding keeps of that.
func (p *publication) publish(ctx context.Context, r *relation) (membership uint32, settings string, err error) {
	var sending, whole, shadowed bool
	// Row filters and column lists came with version 15.
	err = p.db.QueryRow(ctx, `
		SELECT coalesce(m.oid, 0), p.xmin::text, `+sendsAll+`, to_jsonb(m)->>'prqual' IS NULL AND to_jsonb(m)->>'prattrs' IS NULL,
			EXISTS (SELECT FROM pg_partition_ancestors($2::oid) a JOIN pg_publication_rel o ON o.prrelid = a.relid AND o.prpubid = p.oid WHERE o.prrelid <> $2)
		FROM pg_publication p LEFT JOIN pg_publication_rel m ON prpubid = p.oid AND prrelid = $2 WHERE pubname = $1`,
		p.name, r.oid).Scan(&membership, &settings, &sending, &whole, &shadowed)
	switch {
	case errors.Is(err, pgx.ErrNoRows) && p.db.dryRun():
	case errors.Is(err, pgx.ErrNoRows):
		return 0, "", errPublicationGone
	case err != nil:
		return 0, "", classify(err)
	case !sending:
		return 0, "", p.notWhole()
	case !whole:
		return 0, "", fmt.Errorf("the publication leaves out some of its rows or columns; run ALTER PUBLICATION %s DROP TABLE %s", p.name, r.only())
	case shadowed:
		return 0, "", errors.New("it is a partition of another of the source's tables, under whose name its changes come; give it a source of its own")
	case membership != 0:
		return membership, settings, p.ensureIdentity(ctx, r)
	}
	err = p.add(ctx, r)
	if err != nil || p.db.dryRun() {
		return 0, "", err
	}
	return p.publish(ctx, r)
}

func (p *publication) add(ctx context.Context, r *relation) error {
	if r.partitioned && !r.keyIsPrimary {
		return fmt.Errorf("it has no primary key, so each new partition would lack a replica identity and refuse updates; run ALTER TABLE %s ADD PRIMARY KEY (%s)",
			r.quoted, columnList(r.key))
	}
	if err := p.ensureIdentity(ctx, r); err != nil {
		return err
	}
	statement := "ALTER PUBLICATION " + quote(p.name) + " ADD TABLE " + r.only()
	if !p.db.version.publishesBesideWriters() {
		statement = "BEGIN; LOCK TABLE " + r.only() + " IN SHARE MODE; " + statement + "; COMMIT"
	}
	return p.alter(ctx, statement)
}

var errNotOwner = errors.New("only an owner may do what it needs")

func notOwner(statement string) error {
	return fmt.Errorf("%w; have one run %s", errNotOwner, statement)
}

// checkOwner tells a dry run whether the server would refuse a statement that publishes a table.
func (p *publication) checkOwner(ctx context.Context, r *relation, statement string) error {
	var owns bool
	err := p.db.QueryRow(ctx, `SELECT bool_and(pg_has_role(owner, 'USAGE'))
		FROM (SELECT relowner FROM pg_class WHERE oid = $1 UNION SELECT pubowner FROM pg_publication WHERE pubname = $2) owners (owner)`, r.oid, p.name).Scan(&owns)
	if err == nil && !owns {
		return notOwner(statement)
	}
	return classify(err)
}

// shortLockWait is short since the table's users queue behind one who waits, but longer
// than the default deadlock_timeout, after which the server has autovacuum give way.
const shortLockWait = "SET LOCAL lock_timeout = '1500ms'; "

// alter changes the database. Any further statements are the source's own bookkeeping, in the same transaction.
func (p *publication) alter(ctx context.Context, statement string, further ...string) error {
	all := append([]string{statement}, further...)
	if p.db.plan(all...) {
		return nil
	}
	_, err := p.db.Exec(ctx, shortLockWait+strings.Join(all, "; "))
	if err != nil {
		return alterError(statement, err)
	}
	p.db.log.Info("changed the database", "with", statement)
	return nil
}

func alterError(statement string, err error) error {
	switch sqlState(err) {
	case "42501":
		return notOwner(statement)
	case "55P03":
		return fmt.Errorf("a long transaction holds a lock that this needs: %s", statement)
	}
	return fmt.Errorf("%s: %w", statement, classify(err))
}

// unpublish takes a table out of the publication, if it is there.
func (p *publication) unpublish(ctx context.Context, oid uint32) error {
	var table string
	err := p.db.QueryRow(ctx, `SELECT prrelid::regclass::text FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE pubname = $1 AND prrelid = $2`,
		p.name, oid).Scan(&table)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	} else if err != nil {
		return classify(err)
	}
	p.planWritable(oid)
	return p.alter(ctx, "ALTER PUBLICATION "+quote(p.name)+" DROP TABLE ONLY "+table)
}

func (p *publication) planWritable(oid uint32) {
	if p.db.dryRun() {
		p.plannedWritable = append(p.plannedWritable, oid)
	}
}

// retire is unpublish for a table that the source no longer reads.
func (p *publication) retire(ctx context.Context, oid uint32) {
	if err := p.unpublish(ctx, oid); err != nil {
		p.db.log.Warn("a table that is no longer read is still published, which only costs time", "cause", err)
	}
}
