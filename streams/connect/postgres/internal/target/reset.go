package target

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// Reset empties the table that an app has written and deletes the app's progress, in whichever
// schema they are, and returns what it has done. It does nothing unless beforeCommit succeeds.
func Reset(ctx context.Context, conn *pgx.Conn, settings, app string, beforeCommit func() error) (done []string, err error) {
	c := &connection{conn: conn, app: app, settings: settings}
	tx, err := c.begin(ctx, shared) // the table, and so its lock, is not known yet
	if err != nil {
		return nil, err
	}
	defer rollBack(ctx, tx)
	if err := conn.QueryRow(ctx, "SELECT current_user").Scan(&c.role); err != nil {
		return nil, err
	}
	found, _ := conn.Query(ctx, `
		SELECT nspname::text FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE relname = $1 AND relkind = 'r' AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT') ORDER BY 1`, progressTable)
	schemas, err := pgx.CollectRows(found, pgx.RowTo[string])
	if err != nil {
		return nil, err
	}
	var names []Name
	for _, c.name.schema = range schemas {
		var table *string
		if err := conn.QueryRow(ctx, fmt.Sprintf("SELECT min(table_name) FROM %s WHERE app_id = $1", c.progressName()), app).Scan(&table); err != nil {
			return nil, err
		}
		if table != nil {
			names = append(names, Name{c.name.schema, *table})
		}
	}
	switch {
	case len(names) == 0:
		return nil, fmt.Errorf("the database has no progress of a sink %q that role %s may read; check the DSN's database, and look up the id in the column app_id of %s",
			app, quote(c.role), progressTable)
	case len(names) > 1:
		return nil, fmt.Errorf("app %q has written both %s and %s; empty the one that you mean, and delete the app's rows from %s in its schema", app, names[0], names[1], progressTable)
	}
	c.name = names[0]
	if _, err := conn.Exec(ctx, "SELECT pg_advisory_xact_lock($1)", c.tableLock()); err != nil {
		return nil, err
	}
	if done, err = c.reset(ctx); err != nil {
		return nil, err
	}
	if err := beforeCommit(); err != nil {
		return nil, err
	}
	return done, tx.Commit(ctx)
}

func (c *connection) reset(ctx context.Context) (done []string, err error) {
	if err := (progress{c}).checkFormat(ctx); err != nil {
		return nil, err
	}
	// A table that the app never wrote, or one that has taken its name, is someone else's.
	var written, truncate bool
	err = c.conn.QueryRow(ctx, fmt.Sprintf(`
		SELECT count(*) > 0, coalesce(bool_and(has_table_privilege(target::oid, 'TRUNCATE') AND NOT EXISTS (SELECT FROM pg_constraint WHERE confrelid = target)), false)
		FROM %s WHERE app_id = $1 AND target = to_regclass($2)`, c.progressName()), c.app, c.name.String()).Scan(&written, &truncate)
	if err != nil {
		return nil, err
	}
	if written {
		statement := "DELETE FROM "
		if truncate {
			statement = "TRUNCATE "
		}
		if _, err := c.conn.Exec(ctx, statement+c.name.String()); err != nil {
			return nil, c.cannotWrite(err)
		}
		done = append(done, "emptied table "+c.name.String())
	}
	var listed bool
	if err := c.conn.QueryRow(ctx, "SELECT coalesce(has_table_privilege(to_regclass($1), 'DELETE'), false)", c.listName().String()).Scan(&listed); err != nil {
		return nil, err
	}
	if listed {
		if _, err := c.conn.Exec(ctx, fmt.Sprintf("DELETE FROM %s WHERE table_name = $1 AND app_id = $2", c.listName()), c.name.table, c.app); err != nil {
			return nil, c.cannotList(err)
		}
	}
	_, err = c.conn.Exec(ctx, fmt.Sprintf("DELETE FROM %s WHERE app_id = $1", c.progressName()), c.app)
	if codeOf(err) == noPrivilege {
		return nil, fmt.Errorf("cannot delete the progress: %w. Run:\n  GRANT DELETE ON %s TO %s", err, c.progressName(), quote(c.role))
	}
	return append(done, "deleted the app's progress from table "+c.progressName().String()), err
}
