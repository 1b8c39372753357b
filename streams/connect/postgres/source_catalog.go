package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
)

// A querier is a pool, a connection or a transaction.
type querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// A relation is what the catalog says of a table.
type relation struct {
	oid          uint32
	quoted       string // with its schema
	partitioned  bool
	attributes   []attribute // without the generated ones that replication does not send
	generated    []string
	key          []attribute
	keyIndex     uint32
	keyIsPrimary bool
	width        int16 // the last number that a column was given
	dropped      int   // columns
}

// An attribute is a column.
type attribute struct {
	Number    int16
	Name      string
	Type      uint32
	Modifier  int32
	NotNull   bool
	Generated bool
	Collate   string // a clause, or ""
	Sequence  uint32 // that it owns, or 0
	Filled    bool   // it was added with a default, which the earlier rows read as their value
}

// only is the table as a query names it. The tables that inherit from it are others.
func (r *relation) only() string {
	if r.partitioned {
		return r.quoted
	}
	return "ONLY " + r.quoted
}

func attributeNames(attributes []attribute) []string {
	names := make([]string, len(attributes))
	for i, a := range attributes {
		names[i] = a.Name
	}
	return names
}

// isNamed is the condition that the table c, of the schema n, goes by a name.
func isNamed(name string) string {
	return fmt.Sprintf("(relname = %s AND pg_table_is_visible(c.oid) OR nspname || '.' || relname = %[1]s)", name)
}

// withTree starts a query with the table $1 and its partitions, and the transactions that attached those.
// pg_partition_tree would wait for their locks, and see past the query's snapshot.
const withTree = `
	WITH RECURSIVE tree(member, attached) AS (
		SELECT $1::oid, '0'::text
		UNION ALL SELECT inhrelid, i.xmin::text FROM tree JOIN pg_inherits i ON inhparent = member JOIN pg_class ON oid = inhrelid WHERE relispartition) `

var errNoTable = errors.New("there is no such table")

// findRelation returns a table that can be copied, or says what it lacks. If no table has
// the name, it is the one with a known OID, which has been renamed.
func findRelation(ctx context.Context, db querier, name string, known uint32) (*relation, error) {
	r := &relation{}
	var schema, table, kind, user string
	var readable, hidden bool
	err := db.QueryRow(ctx, `
		SELECT c.oid, nspname::text, relname::text, relkind::text || relpersistence::text, current_user::text,
			has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE'), row_security_active(c.oid),
			relnatts, (SELECT count(*) FROM pg_attribute WHERE attrelid = c.oid AND attisdropped)
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE `+isNamed("$1::text")+` OR c.oid = $2
		ORDER BY relkind IN ('r', 'p') DESC, `+isNamed("$1::text")+` DESC, relname = $1::text DESC LIMIT 1`, name, known).Scan(
		&r.oid, &schema, &table, &kind, &user, &readable, &hidden, &r.width, &r.dropped)
	r.quoted, r.partitioned = quote(schema, table), kind == "pp"
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil, fmt.Errorf("%w; create it again, or move it from Tables (--tables) to Retired (--retire)", errNoTable)
	case err != nil:
		return nil, classify(err)
	case kind == "ru":
		return nil, fmt.Errorf("it is unlogged, so a crash empties it in silence; run ALTER TABLE %s SET LOGGED", r.quoted)
	case kind != "rp" && kind != "pp":
		return nil, errors.New("it is not a table; of a view, copy the tables that it reads")
	case !readable:
		return nil, fmt.Errorf("the role may not read it; run GRANT USAGE ON SCHEMA %s TO %s; GRANT SELECT ON %s TO %[2]s", quote(schema), quote(user), r.quoted)
	case hidden:
		return nil, fmt.Errorf("row-level security may hide some of its rows from the role; run ALTER ROLE %s BYPASSRLS", quote(user))
	}
	if err := r.checkPartitions(ctx, db); err != nil {
		return nil, err
	}
	if err := r.readAttributes(ctx, db); err != nil {
		return nil, err
	}
	return r, r.readKey(ctx, db)
}

func (r *relation) checkPartitions(ctx context.Context, db querier) error {
	if !r.partitioned {
		return nil
	}
	var partition string
	err := db.QueryRow(ctx, withTree+`
		SELECT format('%s.%I', relnamespace::regnamespace, relname) FROM tree JOIN pg_class ON oid = member
		WHERE relkind = 'r' AND relpersistence = 'u' LIMIT 1`, r.oid).Scan(&partition)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	} else if err != nil {
		return classify(err)
	}
	return fmt.Errorf("a partition is unlogged, so its changes do not show and a crash empties it; run ALTER TABLE %s SET LOGGED", partition)
}

// checkChildren refuses a table that has rows in tables which inherit from it, unless those are copied too.
// Its key is not unique across them, and their changes come under their own names.
func (r *relation) checkChildren(ctx context.Context, db querier, copied []string) error {
	rows, _ := db.Query(ctx, `
		SELECT CASE WHEN pg_table_is_visible(c.oid) THEN relname::text ELSE nspname || '.' || relname END
		FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid JOIN pg_namespace n ON n.oid = relnamespace
		WHERE inhparent = $1 AND NOT relispartition AND relpersistence <> 't' AND NOT EXISTS (SELECT FROM unnest($2::text[]) name WHERE `+isNamed("name")+`)
		ORDER BY 1 LIMIT 20`, r.oid, copied) // CollectRows returns the error
	children, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if len(children) > 0 {
		return fmt.Errorf("its topic would lack the rows of the tables %q, which inherit from it; add them to Tables (--tables), and each gets a topic of its own", children)
	}
	return classify(err)
}

func (r *relation) readAttributes(ctx context.Context, db querier) error {
	rows, _ := db.Query(ctx, withTree+`
		SELECT attnum, attname::text, atttypid, atttypmod, attnotnull,
			attgenerated = 'v' OR attgenerated = 's' AND current_setting('server_version_num')::int < 180000,
			coalesce((SELECT format(' COLLATE %s.%I', collnamespace::regnamespace, collname) FROM pg_collation WHERE oid = attcollation), ''),
			coalesce(pg_get_serial_sequence(attrelid::regclass::text, attname)::regclass::oid, 0),
			attname IN (SELECT attname FROM tree JOIN pg_attribute ON attrelid = member WHERE atthasmissing)
		FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, r.oid) // CollectRows returns the error
	all, err := pgx.CollectRows(rows, pgx.RowToStructByPos[attribute])
	for _, a := range all {
		if a.Generated {
			r.generated = append(r.generated, a.Name)
		} else {
			r.attributes = append(r.attributes, a)
		}
	}
	return classify(err)
}

// readKey takes the primary key, or else a unique index that could be one: the replica identity, or the
// oldest. With a deferrable one, two rows may share a key for a moment, and one's delete would remove the other.
func (r *relation) readKey(ctx context.Context, db querier) error {
	var names []string
	err := db.QueryRow(ctx, `
		SELECT array_agg(attname::text ORDER BY place), indexrelid, indisprimary
		FROM pg_index CROSS JOIN unnest(indkey::int2[]) WITH ORDINALITY k(number, place) JOIN pg_attribute ON attrelid = indrelid AND attnum = number
		WHERE indrelid = $1 AND place <= indnkeyatts AND indisunique AND indisvalid AND indimmediate AND indpred IS NULL AND indexprs IS NULL
		GROUP BY indexrelid, indisprimary, indisreplident HAVING bool_and(attnotnull AND attgenerated = '')
		ORDER BY indisprimary DESC, indisreplident DESC, indexrelid LIMIT 1`, r.oid).Scan(&names, &r.keyIndex, &r.keyIsPrimary)
	if errors.Is(err, pgx.ErrNoRows) {
		return unwritableError(fmt.Sprintf("it has no key, or only one that is deferrable or generated; run ALTER TABLE %s ADD PRIMARY KEY (...), or add a unique index on columns that are NOT NULL", r.quoted))
	}
	for _, name := range names {
		i := slices.IndexFunc(r.attributes, func(a attribute) bool { return a.Name == name })
		if i < 0 {
			return errAltered
		}
		r.key = append(r.key, r.attributes[i])
	}
	return classify(err)
}
