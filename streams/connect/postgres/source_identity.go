package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weirstreams/weir/internal/kafka/retry"
)

// The server refuses to update or delete from a published table that has no replica identity,
// or has one with a column that any of its publications leaves out. So the source never widens
// an identity, as another publication may depend on it, now or later. It only gives its key to
// a table that has none: no publication of updates can have worked on that one.

// An identity is the replica identity of a table, or of one of its partitions.
type identity struct {
	Table    uint32
	Quoted   string
	Setting  string   // pg_class.relreplident
	Index    uint32   // or 0
	Columns  []string // of that
	Virtual  []string // generated columns, which no publication can send
	KeyIndex uint32   // this table's part of the key's index, or 0
	KeyName  string   // that index's, quoted
}

func (i identity) lacking() bool { return i.Setting != "f" && len(i.Columns) == 0 }

// identityIndex is the condition that a row of pg_index is the replica identity of the table c.
const identityIndex = `indrelid = c.oid AND indisvalid AND indimmediate AND (c.relreplident = 'd' AND indisprimary OR c.relreplident = 'i' AND indisreplident)`

func readIdentities(ctx context.Context, db querier, r *relation) ([]identity, error) {
	rows, _ := db.Query(ctx, withTree+`, indexes(part) AS (SELECT $2::oid UNION ALL SELECT inhrelid FROM indexes JOIN pg_inherits ON inhparent = part)
		SELECT c.oid, format('%s.%I', c.relnamespace::regnamespace, c.relname), c.relreplident::text,
			coalesce((SELECT indexrelid FROM pg_index WHERE `+identityIndex+`), 0),
			array(SELECT attname::text FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1]) WHERE `+identityIndex+`),
			array(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attgenerated = 'v' AND NOT attisdropped),
			coalesce(k.oid, 0), coalesce(quote_ident(k.relname), '')
		FROM tree JOIN pg_class c ON c.oid = member
			LEFT JOIN (indexes JOIN pg_index ON indexrelid = part JOIN pg_class k ON k.oid = part) ON indrelid = c.oid`, r.oid, r.keyIndex) // CollectRows returns the error
	all, err := pgx.CollectRows(rows, pgx.RowToStructByPos[identity])
	return all, classify(err)
}

// An unwritableError says why a table's updates and deletes fail while it is published.
type unwritableError string

func (e unwritableError) Error() string { return string(e) }

// ensureIdentity sees to it that a table can be written while it is published, and that its changes name their key.
func (p *publication) ensureIdentity(ctx context.Context, r *relation) error {
	all, err := readIdentities(ctx, p.db, r)
	if err != nil {
		return err
	}
	for _, i := range all {
		if i.Setting == "f" && len(i.Virtual) > 0 {
			return unwritableError(fmt.Sprintf("the server refuses to update a published table that has REPLICA IDENTITY FULL and the virtual columns %q; "+
				"run ALTER TABLE %s REPLICA IDENTITY DEFAULT", i.Virtual, i.Quoted))
		}
	}
	for _, i := range all {
		switch {
		case i.lacking() && i.KeyIndex == 0:
			return errAltered
		case i.lacking():
			err := p.giveIdentity(ctx, i)
			if err != nil {
				return err
			}
		case i.Setting != "f" && slices.ContainsFunc(r.key, func(a attribute) bool { return !slices.Contains(i.Columns, a.Name) }):
			err := p.replaceIdentity(ctx, i, r)
			if err != nil {
				return err
			}
		}
	}
	p.planWritable(r.oid)
	return nil
}

// replaceIdentity gives a table its key in place of an identity that the source gave it when it had another. It leaves anyone else's.
func (p *publication) replaceIdentity(ctx context.Context, i identity, r *relation) error {
	comment, err := readComment(ctx, p.db, p.name)
	if err != nil {
		return err
	}
	for _, note := range notesIn(comment) {
		if note.table == i.Table && note.index == i.Index {
			i.Setting = note.was
			return p.giveIdentity(ctx, i)
		}
	}
	return fmt.Errorf("its replica identity %q lacks the key %q, so a change would not say what key a row had; "+
		"unless another publication needs that identity, run ALTER TABLE %s REPLICA IDENTITY DEFAULT", i.Columns, attributeNames(r.key), i.Quoted)
}

// giveIdentity notes the change in the publication's comment, in the same transaction. That is where DropSource finds it.
func (p *publication) giveIdentity(ctx context.Context, i identity) error {
	p.commenting.Lock()
	defer p.commenting.Unlock()
	comment, err := readComment(ctx, p.db, p.name)
	if err != nil {
		return err
	}
	comment = cmp.Or(p.plannedComment, comment) + fmt.Sprintf("\n"+identityNote, i.Table, i.Setting, i.KeyIndex)
	if p.db.dryRun() {
		p.plannedComment = comment
	}
	note := "COMMENT ON PUBLICATION " + quote(p.name) + " IS '" + strings.ReplaceAll(strings.TrimSpace(comment), "'", "''") + "'"
	return p.alter(ctx, "ALTER TABLE "+i.Quoted+" REPLICA IDENTITY USING INDEX "+i.KeyName, note)
}

// identityNote is a line of the publication's comment.
const identityNote = "weir changed the replica identity of table %d from %s to index %d"

// An identityChange is what such a line says.
type identityChange struct {
	table, index uint32
	was          string
}

// notesIn passes over an administrator's own words.
func notesIn(comment string) (notes []identityChange) {
	for line := range strings.Lines(comment) {
		var note identityChange
		n, _ := fmt.Sscanf(line, identityNote, &note.table, &note.was, &note.index)
		if n == 3 {
			notes = append(notes, note)
		}
	}
	return notes
}

func readComment(ctx context.Context, db querier, publication string) (comment string, err error) {
	err = db.QueryRow(ctx, `SELECT coalesce((SELECT obj_description(oid, 'pg_publication') FROM pg_publication WHERE pubname = $1), '')`, publication).Scan(&comment)
	return comment, classify(err)
}

// restoreIdentities undoes what a comment tells of, once its publication is dropped. It leaves an
// identity that someone has changed since, or that another publication has come to need.
func restoreIdentities(ctx context.Context, tx pgx.Tx, comment string) (restored []string, err error) {
	for _, note := range notesIn(comment) {
		var quoted string
		err := tx.QueryRow(ctx, `
			SELECT format('%s.%I', relnamespace::regnamespace, relname) FROM pg_class c JOIN pg_index ON indrelid = c.oid
			WHERE c.oid = $1 AND indexrelid = $2 AND relreplident = 'i' AND indisreplident AND NOT EXISTS (
				SELECT FROM pg_publication_tables t JOIN pg_publication USING (pubname)
				JOIN pg_namespace n ON nspname = t.schemaname JOIN pg_class p ON p.relnamespace = n.oid AND p.relname = t.tablename
				WHERE (pubupdate OR pubdelete) AND (p.oid = c.oid OR p.oid IN (SELECT relid FROM pg_partition_ancestors(c.oid))))`, note.table, note.index).Scan(&quoted)
		if errors.Is(err, pgx.ErrNoRows) {
			continue
		} else if err != nil {
			return nil, classify(err)
		}
		statement := "ALTER TABLE " + quoted + " REPLICA IDENTITY DEFAULT"
		if note.was == "n" {
			statement = "ALTER TABLE " + quoted + " REPLICA IDENTITY NOTHING"
		}
		_, err = tx.Exec(ctx, statement)
		if err != nil {
			return nil, alterError(statement, err)
		}
		restored = append(restored, quoted)
	}
	return restored, nil
}

// watchIdentities runs as long as the session.
func (p *publication) watchIdentities(ctx context.Context, every time.Duration) error {
	told := map[uint32]string{}
	for retry.Sleep(ctx, every) == nil {
		p.checkIdentities(ctx, told)
	}
	return ctx.Err()
}

// checkIdentities looks for published tables that a statement has made unwritable, such as one that
// dropped the key. It covers retired and renamed tables too. told has the errors that were logged.
func (p *publication) checkIdentities(ctx context.Context, told map[uint32]string) {
	// pg_partition_tree would wait for the tables' locks.
	rows, _ := p.db.Query(ctx, `
		WITH RECURSIVE tree(root, member) AS (
			SELECT prrelid, prrelid FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE pubname = $1
			UNION ALL SELECT root, inhrelid FROM tree JOIN pg_inherits ON inhparent = member JOIN pg_class ON oid = inhrelid WHERE relispartition)
		SELECT DISTINCT root FROM tree JOIN pg_class c ON c.oid = member
		WHERE relkind = 'r' AND CASE relreplident
			WHEN 'f' THEN EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated = 'v' AND NOT attisdropped)
			ELSE NOT EXISTS (SELECT FROM pg_index WHERE `+identityIndex+`) END`, p.name)
	unwritable, _ := pgx.CollectRows(rows, pgx.RowTo[uint32]) // the stream tells of a server that is unavailable
	for _, oid := range unwritable {
		if slices.Contains(p.plannedWritable, oid) {
			continue
		}
		err := p.makeWritable(ctx, oid)
		if err != nil && ctx.Err() == nil && told[oid] != err.Error() {
			told[oid] = err.Error()
			p.db.log.Error("a published table cannot be updated or deleted from", "cause", err)
		}
	}
}

// makeWritable gives a table an identity if it can, and otherwise stops publishing it.
// That costs a reload, but the application's writes come first.
func (p *publication) makeWritable(ctx context.Context, oid uint32) error {
	r := &relation{oid: oid}
	err := p.db.QueryRow(ctx, `SELECT $1::oid::regclass::text`, oid).Scan(&r.quoted)
	if err == nil {
		err = r.readAttributes(ctx, p.db)
	}
	if err == nil {
		err = r.readKey(ctx, p.db)
	}
	if err == nil {
		err = p.ensureIdentity(ctx, r)
	}
	if !errors.As(err, new(unwritableError)) && !errors.Is(err, errNotOwner) {
		return classify(err)
	}
	p.db.log.Error("taking a table out of the publication, since its updates and deletes fail there", "table", r.quoted, "cause", err)
	return p.unpublish(ctx, oid)
}
