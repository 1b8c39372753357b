package target

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/jackc/pgx/v5"
)

// A Table is one app's way to a table, over one connection. It is for one goroutine.
type Table struct {
	*connection
	catalog  catalog
	progress progress

	database string   // its name, after the identifier of its cluster
	written  []string // the columns that the app has ever filled
	gamble   gamble
}

// A connection is a session on the server, and who writes which table through it.
type connection struct {
	conn *pgx.Conn
	log  *slog.Logger
	app  string
	name Name
	role string
}

// Open finds the table's schema, and creates the table for progress there if it is missing.
func Open(ctx context.Context, conn *pgx.Conn, app string, name Name, log *slog.Logger) (*Table, error) {
	c := &connection{conn: conn, log: log, app: app, name: name}
	t := &Table{connection: c, catalog: catalog{connection: c}, progress: progress{c}}
	var (
		schema *string
		usable *bool
	)
	err := conn.QueryRow(ctx, `
		SELECT current_user, chosen, (SELECT has_schema_privilege(oid, 'USAGE') FROM pg_namespace WHERE nspname = chosen)
		FROM coalesce(nullif($1::text, ''),
			(SELECT nspname::text FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = to_regclass($2)),
			current_schema()::text) chosen`,
		name.schema, quote(name.table)).Scan(&t.role, &schema, &usable)
	switch {
	case err != nil:
		return nil, err
	case schema == nil:
		return nil, fmt.Errorf("role %s has no schema on its search_path for table %s; write the table as schema.table", quote(t.role), quote(name.table))
	case usable == nil:
		return nil, fmt.Errorf("schema %[1]s does not exist. Run:\n  CREATE SCHEMA %[1]s AUTHORIZATION %s", quote(*schema), quote(t.role))
	case !*usable:
		return nil, fmt.Errorf("role %[2]s may not use schema %[1]s. Run:\n  GRANT USAGE ON SCHEMA %[1]s TO %[2]s", quote(*schema), quote(t.role))
	}
	t.name.schema = *schema
	if err := t.identify(ctx); err != nil {
		return nil, err
	}
	return t, t.progress.provide(ctx)
}

// identify makes do with the database's name on a server that keeps its identifier from the role.
func (t *Table) identify(ctx context.Context) error {
	err := t.conn.QueryRow(ctx, "SELECT system_identifier || ' ' || current_database() FROM pg_control_system()").Scan(&t.database)
	if code := codeOf(err); code == noPrivilege || code == noFunction || code == notSupported {
		return t.conn.QueryRow(ctx, "SELECT current_database()").Scan(&t.database)
	}
	return err
}

// Identity is the same for all who write this table, also after a standby has taken over.
func (t *Table) Identity() string { return t.database + " " + t.name.String() }

// ddlLock is the advisory lock under which sinks look at the catalog and change it: "weirsink"
// in ASCII. IF NOT EXISTS would not do, since two sessions can both pass its test.
const ddlLock int64 = 0x7765697273696e6b

// ErrChanged is wrapped by the error of a write that is based on something which no longer
// holds. Nothing of it is stored. The caller opens the table again, and claims again.
var ErrChanged = errors.New("the write was given up")

func (c *connection) lockCatalog(ctx context.Context) error {
	_, err := c.conn.Exec(ctx, "SELECT pg_advisory_xact_lock($1)", ddlLock)
	return err
}

// begin does not leave the level to the server's default: each statement has to see
// what was committed while it waited for a lock.
func (c *connection) begin(ctx context.Context) (pgx.Tx, error) {
	return c.conn.BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.ReadCommitted})
}
