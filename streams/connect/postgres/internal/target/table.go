package target

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"log/slog"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

// A Table is one app's way to a table, over one connection. It is for one goroutine.
type Table struct {
	*connection
	catalog  catalog
	progress progress

	database      string // its name, after the identifier of its cluster
	decoder       *rows.Decoder
	refilling     bool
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
func Open(ctx context.Context, conn *pgx.Conn, settings, app string, name Name, decoder *rows.Decoder, log *slog.Logger) (*Table, error) {
	c := &connection{conn: conn, log: log, app: app, name: name, settings: settings}
	t := &Table{connection: c, catalog: catalog{connection: c}, progress: progress{c}, decoder: decoder}
	var (
		schema  *string
		usable  *bool
		version int
	)
	err := conn.QueryRow(ctx, `
		SELECT current_setting('server_version_num')::int / 10000, current_user, chosen, (SELECT has_schema_privilege(oid, 'USAGE') FROM pg_namespace WHERE nspname = chosen)
		FROM coalesce(nullif($1::text, ''),
			(SELECT nspname::text FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = to_regclass($2)),
			current_schema()::text) chosen`,
		name.schema, quote(name.table)).Scan(&version, &t.role, &schema, &usable)
	switch {
	case err != nil:
		return nil, err
	case version < 14:
		return nil, fmt.Errorf("the server is PostgreSQL %d, and a sink needs 14 or later to audit its table; upgrade the server", version)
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

// A lockMode is how a transaction holds its table's advisory lock, which comes before any other.
// Whoever changes the table's shape, or what all partitions share, holds it alone.
type lockMode string

const (
	shared    lockMode = "pg_advisory_xact_lock_shared"
	exclusive lockMode = "pg_advisory_xact_lock"
)

// errNotAlone asks for a transaction to be begun again, with the exclusive lock. Two that
// each held the shared one and asked for more would deadlock.
var errNotAlone = errors.New("the table's lock is not held alone")

func lockKey(name string) int64 {
	hash := fnv.New64a()
	hash.Write([]byte("weir sink " + name))
	return int64(hash.Sum64() >> 1)
}

func (c *connection) hasRows(ctx context.Context, condition string) (found bool, err error) {
	err = c.conn.QueryRow(ctx, fmt.Sprintf("SELECT EXISTS (SELECT FROM %s WHERE %s)", c.name, condition)).Scan(&found)
	return found, c.cannotWrite(err)
}

func (c *connection) tableLock() int64 { return lockKey("table " + c.name.String()) }

// begin does not leave the level to the server's default: each statement has to see what
// was committed while it waited for a lock. It waits for the table's for as long as another
// instance takes to rewrite the table; the server ends one that has frozen.
func (c *connection) begin(ctx context.Context, mode lockMode) (pgx.Tx, error) {
	return c.conn.BeginTx(ctx, pgx.TxOptions{
		BeginQuery: fmt.Sprintf("begin isolation level read committed; SET LOCAL lock_timeout = 0; SELECT %s(%d); %s", mode, c.tableLock(), c.settings),
	})
}

// Busy reports whether a write would now have to wait for a change to the table.
func (t *Table) Busy(ctx context.Context) (busy bool, err error) {
	err = t.conn.QueryRow(ctx, "SELECT NOT pg_try_advisory_xact_lock_shared($1)", t.tableLock()).Scan(&busy)
	return busy, err
}

// Refilling reports whether the table was found to differ from the topic, and has yet to be found equal again.
func (t *Table) Refilling() bool { return t.refilling }

// Reached returns, by partition, the offset up to which the table has been written.
func (t *Table) Reached(ctx context.Context) (map[int32]int64, error) {
	s, err := t.progress.read(ctx)
	reached := map[int32]int64{}
	for partition, at := range s {
		reached[partition] = max(at.Next, at.RefillUntil)
	}
	return reached, err
}

// Claim fences whoever had a partition. It waits for a write of theirs that is under
// way, so the offset that it returns is the last word on what the table holds.
func (t *Table) Claim(ctx context.Context, p Partition) (Claim, error) {
	claim := Claim{end: p.End}
	tx, err := t.begin(ctx, shared)
	if err != nil {
		return claim, err
	}
	defer rollBack(ctx, tx)
	if err := t.progress.checkFormat(ctx); err != nil {
		return claim, err
	}
	err = tx.QueryRow(ctx, fmt.Sprintf(`
		INSERT INTO %s AS p (app_id, partition, format, topic, topic_id, epoch, first_offset, next_offset, table_name, digest) VALUES ($1, $2, $3, $4, $5, 1, $6, $6, $7, 0)
		ON CONFLICT (app_id, partition) DO UPDATE SET format = $3, epoch = p.epoch + 1, topic_id = CASE WHEN p.topic_id = $8 THEN $5 ELSE p.topic_id END
		RETURNING epoch`, t.progressName()),
		t.app, p.Number, progressFormat, p.Topic, p.TopicID, p.Oldest, t.name.table, noID).Scan(&claim.Epoch)
	if err != nil {
		return claim, t.cannotKeepProgress(err)
	}
	if err := t.checkProgress(ctx, p); err != nil {
		return claim, err
	}
	if claim.Offset, err = t.checkRepair(ctx, p); err != nil {
		return claim, err
	}
	if err := t.catalog.checkLogged(ctx); err != nil {
		return claim, err
	}
	return claim, tx.Commit(ctx)
}

// checkProgress requires that all of the app's progress is from this topic to this table.
func (t *Table) checkProgress(ctx context.Context, p Partition) error {
	all, err := t.progress.read(ctx)
	if err != nil {
		return err
	}
	// Looking second, it sees any table that the progress speaks of.
	if t.catalog.shape, err = t.catalog.describe(ctx); err != nil {
		return err
	}
	for _, s := range all {
		switch {
		case s.Topic != p.Topic || s.Table != t.name.table:
			return fmt.Errorf("app %q writes topic %q to table %s; give this sink another Config.AppID, or forget that one's progress:\n  %s",
				t.app, s.Topic, Name{t.name.schema, s.Table}, t.forget())
		case !kafka.SameID(kadm.TopicID(s.TopicID).String(), kadm.TopicID(p.TopicID).String()):
			return fmt.Errorf("%w: topic %q was replaced since table %s was written from it. %s", kafka.ErrDataLoss, p.Topic, t.name, StartOver(t.app))
		case s.Target != 0 && s.Target != t.catalog.shape.oid:
			return t.replaced()
		}
	}
	return nil
}

// checkRepair deals with a repair that needs records which the topic has deleted, and returns where the partition goes on.
// In a table that has the user's rows too, such a repair may be for one of those, and a row with no record is theirs.
func (t *Table) checkRepair(ctx context.Context, p Partition) (next int64, err error) {
	all, err := t.progress.read(ctx)
	if err != nil {
		return 0, err
	}
	scope, err := t.catalog.scope(ctx)
	t.refilling = all.refilling() || scope.awaitsAudit()
	own := all[p.Number]
	lacksRecords := (own.Refill || own.Comparing) && own.First < p.Oldest || own.Next < min(own.RefillUntil, p.Oldest)
	if err != nil || !lacksRecords {
		return own.Next, err
	}
	if scope.alone {
		return 0, fmt.Errorf("%w: table %s has lost rows or a column, or someone else has written to it, and topic %q has deleted records that a repair needs. "+
			"To fill it from those that are left, and keep its other rows, run:\n  COMMENT ON TABLE %[2]s IS NULL; %[4]s", kafka.ErrDataLoss, t.name, p.Topic, t.forget())
	}
	t.log.Warn("the topic has deleted its oldest records, so their rows are left as they are", "partition", p.Number, "oldest", p.Oldest)
	next = max(own.Next, min(own.RefillUntil, p.Oldest))
	_, err = t.conn.Exec(ctx, fmt.Sprintf("UPDATE %s SET first_offset = $3, next_offset = $4 WHERE app_id = $1 AND partition = $2", t.progressName()), t.app, p.Number, p.Oldest, next)
	return next, t.cannotKeepProgress(err)
}

func union(names, more []string) []string {
	for _, name := range more {
		if !slices.Contains(names, name) {
			names = append(slices.Clip(names), name)
		}
	}
	return names
}
