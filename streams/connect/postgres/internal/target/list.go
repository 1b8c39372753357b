package target

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

// listTable has the hash of each row by its key, where a tally of the whole table will not do: during
// a repair, and in a table that has other rows too. Its last is twice the offset of the key's last
// record, plus one if that has a value. Its matched is the offset of the last that the row is equal to.
const (
	listTable   = "weir_sink_rows"
	listColumns = `(table_name text NOT NULL, key bytea NOT NULL, app_id text NOT NULL, hash bigint,
		partition integer NOT NULL, last bigint NOT NULL, matched bigint NOT NULL, PRIMARY KEY (table_name, key, app_id))`
)

func (c *connection) listName() Name { return Name{c.name.schema, listTable} }

// A listing says whether listTable is in use.
type listing int16

const (
	unlisted      listing = iota
	listedForNow          // until a repair has ended, and the table has been searched for other rows
	listedForGood         // since it has some, or is cascaded to
)

// startList needs the exclusive lock.
func (k *catalog) startList(ctx context.Context, to listing) error {
	if err := k.createBeside(ctx, k.listName(), listColumns); err != nil {
		return err
	}
	return k.setListing(ctx, to, "true")
}

// setListing also deletes the entries that meet a condition.
func (k *catalog) setListing(ctx context.Context, to listing, condition string) error {
	_, err := k.conn.Exec(ctx, fmt.Sprintf("%s; DELETE FROM %s WHERE table_name = %s AND %s; UPDATE %s SET listing = %d WHERE %s",
		scanSettings, k.listName(), literal(k.name.table), condition, k.progressName(), to, k.writers()))
	return k.cannotList(err)
}

// listKey is the same for keys that the table takes for equal. It gets each column's value from a function.
func listKey(key []column, value func(i int) string) string {
	terms := make([]string, len(key))
	for i, c := range key {
		switch terms[i] = value(i); {
		case c.Array:
		case c.Base == "numeric":
			terms[i] = fmt.Sprintf("trim_scale(%s)", terms[i])
		case !c.Bytewise || strings.HasSuffix(c.Cast, "citext"):
			terms[i] = fmt.Sprintf(`lower(%s::text COLLATE "default")`, terms[i])
		}
	}
	return fmt.Sprintf("substr(sha256(convert_to(ROW(%s)::text, 'UTF8')), 1, 16)", strings.Join(terms, ", "))
}

func (s scope) storedKey() string {
	return listKey(s.key, func(i int) string { return "stored." + quote(s.key[i].Name) })
}

// live is the condition that an entry is of this table, and of a key that has a value.
func (c *connection) live() string {
	return fmt.Sprintf("entry.table_name = %s AND entry.last & 1 = 1", literal(c.name.table))
}

// unlikeTheList returns the first of the listed keys whose rows are not as they were left.
func (k *catalog) unlikeTheList(ctx context.Context, s scope) (keys []string, err error) {
	err = k.conn.QueryRow(ctx, fmt.Sprintf(`
		SELECT ARRAY(SELECT encode(key, 'hex') FROM %s entry LEFT JOIN (SELECT %s, %s FROM %s stored) found (key, hash) USING (key)
			WHERE %s AND entry.hash IS DISTINCT FROM found.hash ORDER BY key LIMIT 1000)`,
		k.listName(), s.storedKey(), s.hash("stored"), k.name, k.live())).Scan(&keys)
	return keys, k.cannotList(err)
}

// relist gives each entry the hash that its row has now. One whose row is gone stays as it is, unless the table is trusted.
func (k *catalog) relist(ctx context.Context, s scope) error {
	statement := fmt.Sprintf("UPDATE %s entry SET hash = %s FROM %s stored WHERE %s AND entry.key = %s AND entry.hash IS DISTINCT FROM %[2]s",
		k.listName(), s.hash("stored"), k.name, k.live(), s.storedKey())
	if s.trusting {
		statement += fmt.Sprintf("; DELETE FROM %s entry WHERE %s AND NOT EXISTS (SELECT FROM %s stored WHERE entry.key = %s)", k.listName(), k.live(), k.name, s.storedKey())
	}
	_, err := k.conn.Exec(ctx, statement)
	return k.cannotList(err)
}

// ErrOtherWriter is wrapped by the error of an audit that only a person can put right.
var ErrOtherWriter = errors.New("something else writes to the table")

// mostNamed is how many keys an error names.
const mostNamed = 20

// closeList follows a repair, under the exclusive lock. It looks for rows that no topic has.
func (k *catalog) closeList(ctx context.Context, s scope) error {
	var names, texts []string
	for _, c := range s.key {
		names, texts = append(names, c.Name), append(texts, "stored."+quote(c.Name)+"::text")
	}
	found, _ := k.conn.Query(ctx, fmt.Sprintf(`
		SELECT ARRAY[%s], count(*) OVER () FROM %s stored WHERE NOT EXISTS (SELECT FROM %s entry WHERE %s AND entry.key = %s) LIMIT %d`,
		strings.Join(texts, ", "), k.name, k.listName(), k.live(), s.storedKey(), mostNamed)) // ForEachRow returns the error
	var (
		key    []*string
		others int64
		named  []string
	)
	_, err := pgx.ForEachRow(found, []any{&key, &others}, func() error {
		terms := make([]string, len(key))
		for i, text := range key {
			terms[i] = quote(names[i]) + " IS NULL"
			if text != nil {
				terms[i] = quote(names[i]) + " = " + literal(*text)
			}
		}
		named = append(named, strings.Join(terms, " AND "))
		return nil
	})
	switch {
	case err != nil:
		return k.cannotList(err)
	case others > 0 && s.alone:
		return fmt.Errorf("%w: %s has rows whose keys its topic lacks, %d in all. Unless they are from records that it has deleted, move or delete them; this deletes the first %d:\n  DELETE FROM %[2]s WHERE %[5]s\n"+
			"To keep them, declare the table shared:\n  COMMENT ON TABLE %[2]s IS NULL\n%[6]s",
			ErrOtherWriter, k.name, others, len(named), strings.Join(named, " OR "), StartOver(k.app))
	case others > 0 || s.cascaded:
		k.log.Info("the table has rows of its own, or a foreign key that changes rows, so from now on the topic's are listed", "table", k.listName().String())
		return k.setListing(ctx, listedForGood, "last & 1 = 0")
	}
	// The tally is that of the list, since the table may have changed since it was compared with that.
	var listed tally
	err = k.conn.QueryRow(ctx, fmt.Sprintf("SELECT count(hash), coalesce(bit_xor(hash), 0) FROM (SELECT DISTINCT key, hash FROM %s entry WHERE %s) entries",
		k.listName(), k.live())).Scan(&listed.rows, &listed.digest)
	if err != nil {
		return err
	}
	if _, err := k.conn.Exec(ctx, fmt.Sprintf("UPDATE %s SET row_count = 0, digest = 0 WHERE %s", k.progressName(), k.writers())); err != nil {
		return err
	}
	if err := k.addTally(ctx, listed); err != nil {
		return err
	}
	return k.setListing(ctx, unlisted, "true")
}

// sent is a table of the parameters, with the columns v0, v1 and so on, and then any of numbers.
func sent(bindings []binding, numbers ...string) string {
	selected := []string{selection(bindings)}
	var names []string
	for i := range bindings {
		names = append(names, fmt.Sprint("v", i))
	}
	for _, name := range numbers {
		names = append(names, quote(name))
		selected = append(selected, fmt.Sprintf("unnest($%d::text[])::bigint", len(names)))
	}
	return fmt.Sprintf("(%s) sent (%s)", strings.Join(selected, ", "), strings.Join(names, ", "))
}

func (p *plan) sentKey() string {
	key := make([]column, len(p.key))
	for i, b := range p.key {
		key[i] = b.column
	}
	return listKey(key, func(i int) string { return fmt.Sprintf("sent.v%d::%s", i, key[i].Declared) })
}

// storedBeside joins each row that is sent to that of its key, or to nulls.
func (p *plan) storedBeside(table Name) string {
	same := make([]string, len(p.key))
	for i, b := range p.key {
		same[i] = fmt.Sprintf("stored.%s = sent.v%d", quote(b.Name), i)
	}
	return fmt.Sprintf("LEFT JOIN %s stored ON %s", table, strings.Join(same, " AND "))
}

func (s scope) hashIfStored() string {
	return fmt.Sprintf("CASE WHEN stored.tableoid IS NOT NULL THEN %s END", s.hash("stored"))
}

// listWritten brings the list up to date with the keys that a statement has just written.
func (w *write) listWritten(p *plan, deleted bool) string {
	table, app := literal(w.name.table), literal(w.app)
	if deleted {
		return fmt.Sprintf("DELETE FROM %s WHERE table_name = %s AND key IN (SELECT %s FROM %s)", w.listName(), table, p.sentKey(), sent(p.key))
	}
	return fmt.Sprintf(`
		WITH written (key, hash) AS (SELECT %[4]s, max(%[5]s) FROM %[6]s %[7]s GROUP BY 1),
		others AS (UPDATE %[1]s entry SET hash = written.hash FROM written WHERE %[8]t AND table_name = %[2]s AND entry.key = written.key AND app_id <> %[3]s)
		INSERT INTO %[1]s AS entry SELECT %[2]s, key, %[3]s, hash, -1, 1, -1 FROM written ORDER BY key
		ON CONFLICT (table_name, key, app_id) DO UPDATE SET hash = excluded.hash, last = entry.last | 1`,
		w.listName(), table, app, p.sentKey(), w.scope.hashIfStored(), sent(p.key), p.storedBeside(w.name), w.scope.several)
}

var errCannotList = errors.New("cannot list the rows")

func (c *connection) cannotList(err error) error {
	switch codeOf(err) {
	case noPrivilege:
		return fmt.Errorf("%w of table %s: %w. Run:\n  GRANT SELECT, INSERT, UPDATE, DELETE ON %s TO %s", errCannotList, c.name, err, c.listName(), quote(c.role))
	case noTable:
		return fmt.Errorf("%w of table %s, since table %s is gone. To read the topic again, run:\n  %s", errCannotList, c.name, c.listName(), c.forget())
	}
	return err
}
