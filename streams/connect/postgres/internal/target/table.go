package target

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirstreams/weir/internal/kafka"
)

// A Table is one app's way to a table, over one connection. It is for one goroutine.
type Table struct {
	*connection
	catalog  catalog
	progress progress

	database      string   // its name, after the identifier of its cluster
	written       []string // the columns that the app has ever filled
	insertBackoff insertBackoff
}

// A connection is a session on the server, and who writes which table through it.
type connection struct {
	conn *pgx.Conn
	log  *slog.Logger
	app  string
	name Name
	role string

	settings string // SET LOCAL statements, since a pooler may give each transaction another session
}

// Open finds the table's schema, and creates the table for progress there if it is missing.
func Open(ctx context.Context, conn *pgx.Conn, settings, app string, name Name, log *slog.Logger) (*Table, error) {
	c := &connection{conn: conn, log: log, app: app, name: name, settings: settings}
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
	return t, t.progress.ensure(ctx)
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
	return c.conn.BeginTx(ctx, pgx.TxOptions{BeginQuery: "begin isolation level read committed; " + c.settings})
}

// Claim fences whoever had a partition. It waits for a write of theirs that is under
// way, so the offset that it returns is the last word on what the table holds.
func (t *Table) Claim(ctx context.Context, p Partition) (claim Claim, err error) {
	tx, err := t.begin(ctx)
	if err != nil {
		return claim, err
	}
	defer rollBack(ctx, tx)
	var format int
	if err := tx.QueryRow(ctx, fmt.Sprintf("SELECT coalesce(max(format), 0) FROM %s WHERE app_id = $1", t.progressName()), t.app).Scan(&format); err != nil {
		return claim, t.cannotKeepProgress(err)
	}
	if format > progressFormat {
		return claim, fmt.Errorf("table %s has the progress of app %q in format %d, and this release knows format %d; upgrade weir", t.progressName(), t.app, format, progressFormat)
	}
	err = tx.QueryRow(ctx, fmt.Sprintf(`
		INSERT INTO %s AS p (app_id, partition, format, topic, topic_id, epoch, next_offset, table_name) VALUES ($1, $2, $3, $4, $5, 1, $6, $7)
		ON CONFLICT (app_id, partition) DO UPDATE SET epoch = p.epoch + 1, topic_id = CASE WHEN p.topic_id = $8 THEN $5 ELSE p.topic_id END
		RETURNING epoch, next_offset`, t.progressName()),
		t.app, p.Number, progressFormat, p.Topic, p.TopicID, p.Oldest, t.name.table, noID).Scan(&claim.Epoch, &claim.Offset)
	if err != nil {
		return claim, t.cannotKeepProgress(err)
	}
	if err := t.checkProgress(ctx, p); err != nil {
		return claim, err
	}
	if err := t.catalog.checkLogged(ctx); err != nil {
		return claim, err
	}
	return claim, tx.Commit(ctx)
}

// checkProgress requires that all of the app's progress is from this topic to this table.
func (t *Table) checkProgress(ctx context.Context, p Partition) error {
	type stored struct {
		Topic   string
		TopicID [16]byte
		Table   string
		Target  uint32
		Columns []string
	}
	found, _ := t.conn.Query(ctx, fmt.Sprintf( // CollectRows returns the error
		"SELECT topic, topic_id, table_name, coalesce(target::oid, 0), columns FROM %s WHERE app_id = $1", t.progressName()), t.app)
	all, err := pgx.CollectRows(found, pgx.RowToStructByPos[stored])
	if err != nil {
		return t.cannotKeepProgress(err)
	}
	// Looking second, it sees any table that the progress speaks of.
	if t.catalog.shape, err = t.catalog.describe(ctx); err != nil {
		return err
	}
	t.catalog.bound, t.written = 0, nil
	for _, s := range all {
		switch {
		case s.Topic != p.Topic || s.Table != t.name.table:
			return fmt.Errorf("app %q writes topic %q to table %s; give this sink another Config.AppID, or forget that one's progress:\n  %s",
				t.app, s.Topic, Name{t.name.schema, s.Table}, t.forget())
		case !kafka.SameID(kadm.TopicID(s.TopicID).String(), kadm.TopicID(p.TopicID).String()):
			return fmt.Errorf("%w: topic %q was replaced since table %s was written from it. To start over, empty the table and run:\n  %s",
				kafka.ErrDataLoss, p.Topic, t.name, t.forget())
		case s.Target != 0 && s.Target != t.catalog.shape.oid:
			return t.replaced()
		case s.Target != 0:
			t.catalog.bound = s.Target
		}
		t.written = union(t.written, s.Columns)
	}
	return nil
}

func union(names, more []string) []string {
	for _, name := range more {
		if !slices.Contains(names, name) {
			names = append(slices.Clip(names), name)
		}
	}
	return names
}
