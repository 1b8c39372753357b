package target

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// A tally stands for some rows, in any order, or for a change to them.
type tally struct {
	rows   int64
	digest int64 // the XOR of their hashes
}

func (t *tally) add(other tally) { t.rows, t.digest = t.rows+other.rows, t.digest^other.digest }

// madeAlone is the comment on a table that the sink has made, and in which no other rows belong.
const madeAlone = "weir: holds only its topic's rows"

// A scope is what all the apps that write a table have filled, and so what its audits cover.
type scope struct {
	key     []column
	columns []column // with the key

	begun     bool // some app has written
	several   bool // another app has
	otherKey  bool // and by another of the table's keys
	trusting  bool // some digest is null, so the table is to be taken as it is
	refilling bool // some app is
	listing   listing

	alone     bool // the table has the comment madeAlone
	cascaded  bool // a foreign key deletes or changes its rows along with another table's
	triggered bool // it has triggers or rules, so a statement may not return what it leaves
}

// writers is the condition for the progress of the app, and of all others that write the table.
func (k *catalog) writers() string {
	return fmt.Sprintf("(app_id = %s OR app_id IN (SELECT app_id FROM %s WHERE target = %d::oid))", literal(k.app), k.progressName(), k.shape.oid)
}

// scope goes by the shape as it was last seen.
func (k *catalog) scope(ctx context.Context) (s scope, err error) {
	var (
		app          string
		key, columns []string
		names, own   []string
		keys         [][]string
		row          scope
	)
	found, _ := k.conn.Query(ctx, fmt.Sprintf(`
		SELECT DISTINCT app_id, key_columns, columns, target IS NOT NULL OR key_columns <> '{}', digest IS NULL,
			`+isRefilling+`, listing, coalesce(obj_description($1::oid, 'pg_class') = $2, false),
			EXISTS (SELECT FROM pg_class c WHERE oid IN (SELECT $1::oid UNION SELECT relid FROM pg_partition_tree($1::oid))
				AND (relhasrules OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal))),
			EXISTS (SELECT FROM pg_constraint WHERE conrelid = $1::oid AND contype = 'f' AND NOT (confdeltype IN ('a', 'r') AND confupdtype IN ('a', 'r')))
		FROM %s WHERE %s`, k.progressName(), k.writers()), k.shape.oid, madeAlone) // ForEachRow returns the error
	_, err = pgx.ForEachRow(found, []any{&app, &key, &columns, &row.begun, &row.trusting, &row.refilling, &row.listing, &s.alone, &s.triggered, &s.cascaded}, func() error {
		s.begun, s.several, s.trusting = s.begun || row.begun, s.several || app != k.app, s.trusting || row.trusting
		s.refilling, s.listing = s.refilling || row.refilling, max(s.listing, row.listing)
		names = union(union(names, key), columns)
		if inOrder := k.shape.key(key); inOrder != nil {
			keys = append(keys, inOrder)
			if app == k.app || own == nil {
				own = inOrder
			}
		}
		return nil
	})
	if own == nil && len(k.shape.keys) > 0 { // format 1 does not name the key
		own = k.shape.keys[0]
	}
	s.otherKey = slices.ContainsFunc(keys, func(key []string) bool { return !slices.Equal(key, own) })
	s.key, s.columns = k.shape.pick(own), k.shape.pick(union(names, own))
	return s, k.cannotKeepProgress(err)
}

// pick returns those of some columns that the table has, and does not work out from others.
func (s shape) pick(names []string) (columns []column) {
	for _, name := range names {
		if c, exists := s.columns[name]; exists && (!c.Generated || s.inPrimaryKey(name)) {
			columns = append(columns, c)
		}
	}
	return columns
}

// awaitsAudit reports whether a repair has ended, and the table has yet to be searched for other rows.
func (s scope) awaitsAudit() bool { return s.listing == listedForNow && !s.refilling }

func (s scope) covers(name string) bool {
	return slices.ContainsFunc(s.columns, func(c column) bool { return c.Name == name })
}

// hash is that of a row. A null adds nothing to it, so a new column changes none. The last
// step is not linear, or two rows could swap a value and leave the digest as it was.
func (s scope) hash(row string) string {
	terms := []string{"0"}
	for _, c := range s.columns {
		terms = append(terms, fmt.Sprintf("coalesce(%s, 0)", c.hash(row+"."+quote(c.Name))))
	}
	return fmt.Sprintf("hashint4extended(0, %s)", strings.Join(terms, " # "))
}

// hash stays the same through a dump, and through the usual widenings. The server's own will not
// do for every type: a bigint's folds it to 32 bits, a numeric's has no sign, and json has none.
func (c column) hash(value string) string {
	format := `hashtextextended(%[1]s::text COLLATE "C", %[2]d)`
	switch base := c.Base; {
	case c.Array:
	case integers[c.kind()].bits > 0:
		format = "hashint4extended(%[2]d, %[1]s::bigint)"
	case base == "bool":
		format = "hashint4extended(%[2]d, %[1]s::boolean::integer)"
	case isFloat(c.kind()):
		format = "hashfloat8extended(%[1]s::float8, %[2]d)"
	case base == "numeric":
		format = `hashtextextended(trim_scale(%[1]s)::text COLLATE "C", %[2]d)`
	case slices.Contains([]string{"uuid", "bytea", "date", "time", "timestamp", "timestamptz"}, base):
		format = "hash_record_extended(ROW(%[1]s), %[2]d)"
	}
	return fmt.Sprintf(format, value, crc32.ChecksumIEEE([]byte(c.Name))>>1)
}

// tallyOf selects the tally of the rows of "stored".
func (s scope) tallyOf() string {
	return fmt.Sprintf("count(*), coalesce(bit_xor(%s), 0)", s.hash("stored"))
}

// scanSettings keep a scan to one process, for as long as it takes.
const scanSettings = "SET LOCAL statement_timeout = 0; SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL jit = off"

// drift returns, from one snapshot, how the table's tally differs from that of the progress.
func (k *catalog) drift(ctx context.Context, s scope) (d tally, err error) {
	err = k.conn.QueryRow(ctx, fmt.Sprintf(`
		SELECT (found.count - kept.count)::bigint, found.digest # kept.digest
		FROM (SELECT %s FROM %s stored) found (count, digest), (SELECT coalesce(sum(row_count), 0), coalesce(bit_xor(digest), 0) FROM %s WHERE %s) kept (count, digest)`,
		s.tallyOf(), k.name, k.progressName(), k.writers())).Scan(&d.rows, &d.digest)
	return d, err
}

// differs reports whether someone else has changed what the apps have left in the table.
func (k *catalog) differs(ctx context.Context, s scope) (bool, error) {
	if s.listing != unlisted {
		keys, err := k.unlikeTheList(ctx, s)
		return len(keys) > 0, err
	}
	d, err := k.drift(ctx, s)
	return d != tally{}, err
}

// accept makes the table as it is the one that audits expect. It needs the exclusive lock.
func (k *catalog) accept(ctx context.Context, s scope) error {
	_, err := k.conn.Exec(ctx, fmt.Sprintf("UPDATE %s SET digest = 0 WHERE digest IS NULL AND %s", k.progressName(), k.writers()))
	if err != nil {
		return err
	}
	if s.listing != unlisted {
		return k.relist(ctx, s)
	}
	d, err := k.drift(ctx, s)
	if err != nil {
		return err
	}
	return k.addTally(ctx, d)
}

func (k *catalog) addTally(ctx context.Context, d tally) error {
	_, err := k.conn.Exec(ctx, fmt.Sprintf(`
		UPDATE %[1]s SET row_count = row_count + $2, digest = digest # $3 WHERE app_id = $1 AND partition = (SELECT min(partition) FROM %[1]s WHERE app_id = $1)`,
		k.progressName()), k.app, d.rows, d.digest)
	return err
}

// A rehash is under way when the sink itself changes what rows hash to, as by renaming a column.
type rehash struct{ begun, differed bool }

// beginRehash comes before such a change, under the exclusive lock. It keeps other writers out and
// audits the table, so that nothing of theirs is accepted along with the change.
func (k *catalog) beginRehash(ctx context.Context) error {
	if k.rehash.begun {
		return nil
	}
	s, err := k.scope(ctx)
	if err != nil || !s.begun || s.trusting {
		return err
	}
	if _, err := k.conn.Exec(ctx, fmt.Sprintf("LOCK TABLE %s IN SHARE ROW EXCLUSIVE MODE; %s", k.name, scanSettings)); err != nil {
		return k.cannotWrite(err)
	}
	k.rehash.begun = true
	k.rehash.differed, err = k.differs(ctx, s)
	return err
}

// endRehash comes after the change, and after the progress has named the columns.
func (k *catalog) endRehash(ctx context.Context) error {
	if !k.rehash.begun {
		return nil
	}
	s, err := k.scope(ctx)
	if err != nil {
		return err
	}
	if k.rehash.differed {
		return k.requestRepair(ctx, changedByOthers)
	}
	if err := k.accept(ctx, s); err != nil || s.listing == unlisted {
		return err
	}
	rekeyed, err := k.differs(ctx, s)
	if err != nil || !rekeyed {
		return err
	}
	return k.requestRepair(ctx, "its keys have another type")
}
