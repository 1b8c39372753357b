package clickhouse

import (
	"context"
	"fmt"
)

// A view is a materialized view that the table's inserts feed.
type view struct {
	Name string // in SQL, with its database

	// These are of the table that it writes.
	Filled    bool
	Remembers bool // it drops a repeated insert, and feeds no view in turn
}

// views returns a view whose table the user may not see as filled and forgetful, and so does a server that does not name that table.
func (t *table) views(ctx context.Context) ([]view, error) {
	type names struct{ Databases, Tables []string }
	named := values{"table": t.name}
	found, err := query[names](ctx, t.server, `SELECT dependencies_database AS databases, dependencies_table AS tables
		FROM system.tables WHERE database = currentDatabase() AND name = {table:String}`, named)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	var views []view
	for i, name := range found[0].Tables {
		database := found[0].Databases[i]
		targets, err := query[view](ctx, t.server, `
			SELECT toBool(ifNull(total_rows, 1) > 0) AS filled, toBool(empty(dependencies_table) AND
				(match(engine, '^(Replicated|Shared)') OR match(engine_full, 'non_replicated_deduplication_window = \'?[1-9]'))) AS remembers
			FROM system.tables WHERE (database, name) IN
				(SELECT target_database, target_table FROM system.tables WHERE database = {database:String} AND name = {view:String})`,
			values{"database": database, "view": name})
		if err != nil && codeOf(err) != unknownIdentifier {
			return nil, fmt.Errorf("cannot describe view %q: %w", name, err)
		}
		v := append(targets, view{Filled: true})[0]
		v.Name = quote(database) + "." + quote(name)
		views = append(views, v)
	}
	return views, nil
}

// checkViewsAreEmpty comes before the table is given rows a second time.
func (t *table) checkViewsAreEmpty(ctx context.Context) error {
	views, err := t.views(ctx)
	for _, v := range views {
		if v.Filled {
			return fmt.Errorf("materialized view %s would get the rows of table %q a second time; first empty the table that the view writes, or detach the view until the sink has caught up", v.Name, t.name)
		}
	}
	return err
}
