package target

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
)

// A shape is what the catalog says of the table. Its oid is 0 if there is no table.
type shape struct {
	oid         uint32
	partitioned bool
	columns     map[string]column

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

	Comment string
	Default string // an expression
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
		attgenerated <> '', attidentity = 'a', coalesce((SELECT collisdeterministic FROM pg_collation WHERE oid = attcollation), true),
		coalesce(col_description(attrelid, attnum), ''),
		coalesce((SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum), 'NULL')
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

	rehash rehash // in this transaction
}

func (k *catalog) describe(ctx context.Context) (s shape, err error) {
	var isTable bool
	err = k.conn.QueryRow(ctx, `
		SELECT coalesce(max(c.oid), 0), coalesce(bool_and(relkind IN ('r', 'p')), true), coalesce(bool_and(relkind = 'p'), false)
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1 AND relname = $2`,
		k.name.schema, k.name.table).Scan(&s.oid, &isTable, &s.partitioned)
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

func (s shape) has(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return s.columns[name].Name == "" })
}

func (s shape) inPrimaryKey(name string) bool {
	return len(s.keys) > 0 && slices.Contains(s.keys[0], name)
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

// refresh reads the table's shape, and requires that it is still the table that was written to.
func (k *catalog) refresh(ctx context.Context) (err error) {
	k.shape, err = k.describe(ctx)
	if err == nil && k.bound != 0 && k.shape.oid != k.bound {
		return k.replaced()
	}
	return err
}
