package target

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// Reset deletes the rows that an app has written and deletes the app's progress, in whichever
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
	if done, err = c.deleteRows(ctx); err != nil {
		return nil, err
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

// deleteRows deletes none that may be someone else's. It also reads the progress of format 1.
func (c *connection) deleteRows(ctx context.Context) (done []string, err error) {
	// A table that the app never wrote, or one that has taken its name, is someone else's.
	var written, alone, listed, truncate bool
	err = c.conn.QueryRow(ctx, fmt.Sprintf(`
		SELECT count(*) FILTER (WHERE app_id = $1) > 0, coalesce(bool_and(app_id = $1 AND obj_description(target, 'pg_class') IS NOT DISTINCT FROM $3), false),
			coalesce(bool_and(to_jsonb(p)->>'listing' IS NOT DISTINCT FROM '%d'), false),
			coalesce(bool_and(has_table_privilege(target::oid, 'TRUNCATE') AND NOT EXISTS (SELECT FROM pg_constraint WHERE confrelid = target)), false)
		FROM %s p WHERE target = to_regclass($2)`, listedForGood, c.progressName()), c.app, c.name.String(), madeAlone).Scan(&written, &alone, &listed, &truncate)
	if err != nil || !written {
		return nil, err
	}
	filled, err := c.hasRows(ctx, "true")
	if err != nil || !filled {
		return nil, err
	}
	statement, did := "DELETE FROM "+c.name.String(), "emptied table "
	switch {
	case listed:
		k := &catalog{connection: c}
		if err := k.refresh(ctx); err != nil {
			return nil, err
		}
		s, err := k.scope(ctx)
		if err != nil {
			return nil, err
		}
		statement += fmt.Sprintf(" stored WHERE %s IN (SELECT key FROM %s entry WHERE %s GROUP BY key HAVING bool_and(app_id = %s))", s.storedKey(), c.listName(), c.live(), literal(c.app))
		did = "deleted the sink's rows from table "
	case !alone:
		return nil, fmt.Errorf("table %s may have rows that are not this sink's, so nothing was changed. If it has none, empty it and reset again:\n  TRUNCATE %[1]s\n"+
			"To read the topic again and keep all rows:\n  %s", c.name, c.forget())
	case truncate:
		statement = "TRUNCATE " + c.name.String()
	}
	_, err = c.conn.Exec(ctx, statement)
	return []string{did + c.name.String()}, c.cannotWrite(err)
}
