package target

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

// A shape is what the catalog says of the table. Its oid is 0 if there is no table.
type shape struct {
	oid     uint32
	columns map[string]column

	// keys are the sets of columns that ON CONFLICT can name, with the primary key first.
	keys [][]string
}

type column struct {
	Name     string
	Declared string // the type as a user would write it

	// Cast is the type with no domain and no modifier. A cast to varchar(3) would cut a
	// value short, where the assignment that follows this one refuses it.
	Cast string

	// Base names that type, or its element if it is an Array. It is "" unless it is built in.
	Base     string
	Array    bool
	Modifier int32

	Generated bool
	Identity  bool // GENERATED ALWAYS AS IDENTITY, which no UPDATE may set
	Bytewise  bool // its collation, if it has one, takes no two texts for equal
}

// columnsQuery looks through the domains over a column's type, and then through those over its elements.
const columnsQuery = `
	WITH RECURSIVE resolved (attnum, type, modifier) AS (
		SELECT attnum, atttypid, atttypmod FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
		UNION ALL
		SELECT attnum, typbasetype, typtypmod FROM resolved JOIN pg_type ON oid = type WHERE typtype = 'd'),
	elements (attnum, whole, type, modifier) AS (
		SELECT attnum, oid, CASE WHEN typcategory = 'A' THEN typelem ELSE oid END, modifier FROM resolved JOIN pg_type ON oid = type WHERE typtype <> 'd'
		UNION ALL
		SELECT attnum, whole, typbasetype, typtypmod FROM elements JOIN pg_type ON oid = type WHERE typtype = 'd')
	SELECT attname, format_type(atttypid, atttypmod), format_type(CASE WHEN t.typcategory = 'A' AND e.oid <> t.typelem AND e.typarray <> 0 THEN e.typarray ELSE t.oid END, -1),
		CASE WHEN e.typnamespace = 'pg_catalog'::regnamespace AND e.typcategory <> 'A' THEN e.typname ELSE '' END, t.typcategory = 'A', modifier,
		attgenerated <> '', attidentity = 'a', coalesce((SELECT collisdeterministic FROM pg_collation WHERE oid = attcollation), true)
	FROM elements JOIN pg_attribute a USING (attnum)
		JOIN pg_type t ON t.oid = whole
		JOIN pg_type e ON e.oid = type AND e.typtype <> 'd'
	WHERE attrelid = $1`

const keysQuery = `
	SELECT ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY (indkey[0:indnkeyatts - 1]) ORDER BY attnum)
	FROM pg_index
	WHERE indrelid = $1 AND indisunique AND indisvalid AND indimmediate AND indpred IS NULL AND indexprs IS NULL
	ORDER BY indisprimary DESC, indexrelid`

// A catalog knows the table's shape, and changes it as the rows need.
type catalog struct {
	*connection
	shape shape  // as last seen
	bound uint32 // the table that the app's progress speaks of, or 0 if it has written to none
}

func (k *catalog) describe(ctx context.Context) (s shape, err error) {
	var isTable bool
	err = k.conn.QueryRow(ctx, `
		SELECT coalesce(max(c.oid), 0), coalesce(bool_and(relkind IN ('r', 'p')), true)
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1 AND relname = $2`,
		k.name.schema, k.name.table).Scan(&s.oid, &isTable)
	if err != nil || s.oid == 0 {
		return s, err
	}
	if !isTable {
		return s, fmt.Errorf("%s is a view or something else that is not a table; name a table", k.name)
	}
	found, _ := k.conn.Query(ctx, columnsQuery, s.oid) // CollectRows returns the error
	columns, err := pgx.CollectRows(found, pgx.RowToStructByPos[column])
	if err != nil {
		return s, err
	}
	s.columns = make(map[string]column, len(columns))
	for _, c := range columns {
		s.columns[c.Name] = c
	}
	found, _ = k.conn.Query(ctx, keysQuery, s.oid)
	s.keys, err = pgx.CollectRows(found, pgx.RowTo[[]string])
	return s, err
}

// checkLogged refuses a table that a crash of the server would empty, while its progress stays.
func (k *catalog) checkLogged(ctx context.Context) error {
	if k.shape.oid == 0 {
		return nil
	}
	var fix *string
	err := k.conn.QueryRow(ctx, `
		SELECT string_agg(format('ALTER TABLE %s.%I SET LOGGED', relnamespace::regnamespace, relname), '; ') FROM pg_class
		WHERE relkind = 'r' AND relpersistence = 'u' AND oid IN (SELECT $1::oid UNION SELECT relid FROM pg_partition_tree($1::oid))`,
		k.shape.oid).Scan(&fix)
	if err == nil && fix != nil {
		return fmt.Errorf("table %s is unlogged, so a crash of the server would take rows that the sink has counted as written. Run:\n  %s", k.name, *fix)
	}
	return err
}

// key returns the table's key that has just these columns, in its own order, or nil.
func (s shape) key(names []string) []string {
	for _, key := range s.keys {
		if len(key) == len(names) && len(union(key, names)) == len(key) {
			return key
		}
	}
	return nil
}

// systemColumns are names that no column may have.
var systemColumns = []string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}

func checkColumnName(name string) error {
	if slices.Contains(systemColumns, name) {
		return fmt.Errorf("the name of field %q is that of a system column; give the field another, or an sqlName", name)
	}
	if err := checkIdentifier(name); err != nil {
		return fmt.Errorf("the name of field %q %w; give the field another, or an sqlName", name, err)
	}
	return nil
}

// evolve creates the table and the columns that some layouts lack. It comes before the
// transaction's own lock on the table, since two instances that each held that and asked
// for a stronger one would deadlock.
func (k *catalog) evolve(ctx context.Context, layouts []*rows.Layout) error {
	locked := false
	for _, layout := range layouts {
		p, err := k.plan(layout)
		if err == nil && len(p.missing) > 0 && !locked {
			if err := k.lockCatalog(ctx); err != nil {
				return err
			}
			if err := k.refresh(ctx); err != nil {
				return err
			}
			locked = true
			p, err = k.plan(layout)
		}
		if err != nil {
			return err
		}
		if len(p.missing) == 0 {
			continue
		}
		if k.shape.oid == 0 {
			err = k.create(ctx, layout)
		} else {
			err = k.addColumns(ctx, p.missing)
		}
		if err != nil {
			return err
		}
		if err := k.refresh(ctx); err != nil {
			return err
		}
	}
	return nil
}

// refresh reads the table's shape, and requires that it is still the table that was written to.
func (k *catalog) refresh(ctx context.Context) (err error) {
	k.shape, err = k.describe(ctx)
	if err == nil && k.bound != 0 && k.shape.oid != k.bound {
		return k.replaced()
	}
	return err
}

// create leaves every column outside the key nullable, since a later schema may drop it.
func (k *catalog) create(ctx context.Context, layout *rows.Layout) error {
	var list strings.Builder
	for i, field := range layout.Columns {
		fmt.Fprintf(&list, "%s %s, ", quote(field.Name), declare(field.Type, i < layout.Keys))
	}
	statement := fmt.Sprintf("CREATE TABLE %s (%sPRIMARY KEY (%s))", k.name, &list, quoteEach(namesOf(layout.Columns[:layout.Keys])))
	if _, err := k.conn.Exec(ctx, statement); err != nil {
		return k.cannotCreate(k.name, err)
	}
	k.log.Info("creating the table", "table", k.name.String(), "columns", namesOf(layout.Columns))
	return nil
}

func (k *catalog) addColumns(ctx context.Context, fields []rows.Column) error {
	additions := make([]string, len(fields))
	for i, field := range fields {
		additions[i] = fmt.Sprintf("ADD COLUMN %s %s", quote(field.Name), declare(field.Type, false))
	}
	statement := fmt.Sprintf("ALTER TABLE %s %s", k.name, strings.Join(additions, ", "))
	// Every reader of the table queues behind a waiting ALTER, so it does not wait long.
	if _, err := k.conn.Exec(ctx, "SET LOCAL lock_timeout = '2s'; "+statement+"; "+k.settings); err != nil {
		return k.cannotAlter(statement, err)
	}
	k.log.Info("adding columns", "table", k.name.String(), "columns", namesOf(fields))
	return nil
}
