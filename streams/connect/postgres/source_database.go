package postgres

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/streams/connect/postgres/internal/pgavro"
)

// A database is the source's connections to the server. It is safe for concurrent use.
type database struct {
	*pgxpool.Pool
	config  *pgx.ConnConfig // for those that are held for long
	version serverVersion
	log     *slog.Logger
	types   sync.Map // by OID

	// planned takes the statements that would change the database, in a dry run. It is nil in any other.
	planned *[]string
}

func openDatabase(ctx context.Context, config *pgx.ConnConfig, log *slog.Logger) (*database, error) {
	pooled, err := pgxpool.ParseConfig("")
	if err != nil {
		return nil, err
	}
	pooled.ConnConfig, pooled.MaxConns = config, 4
	pool, err := pgxpool.NewWithConfig(ctx, pooled)
	return &database{Pool: pool, config: config, log: log}, err
}

func (d *database) dryRun() bool { return d.planned != nil }

// plan notes statements that would change the database, and reports whether this is a dry run, in which they are not run.
func (d *database) plan(statements ...string) bool {
	if d.dryRun() {
		*d.planned = append(*d.planned, statements...)
	}
	return d.dryRun()
}

// durableStatement writes an empty message to the log, in a transaction whose commit has the server flush that.
const durableStatement = `SELECT pg_logical_emit_message(true, 'weir', '')::text FROM set_config('synchronous_commit', 'local', true)`

// makeDurable returns once all that any snapshot has seen so far would survive a crash of the server, and gives
// an LSN past it, which the stream will reach. Otherwise a row from an asynchronous commit could outlive its
// table's copy, and transaction ids and sequence values that were read could be given out again.
func (d *database) makeDurable(ctx context.Context) (lsn pglogrepl.LSN, err error) {
	err = d.QueryRow(ctx, durableStatement).Scan(&lsn)
	return lsn, classify(err)
}

// ask runs a query that gives one boolean, with arguments as text of given types.
func (d *database) ask(ctx context.Context, sql string, arguments [][]byte, types []uint32) (bool, error) {
	row, err := d.queryRow(ctx, sql, arguments, types)
	return err == nil && string(row[0]) == "t", err
}

// lockTimeout bounds each wait for a lock on the users' tables. It is well below the default deadlock_timeout, so the
// source gives up before the server would abort a migration that it is in a deadlock with. Nor do such waits use up its connections.
const lockTimeout = "200ms"

// queryRow takes and gives texts, for a query that always has a row. It is for all that read the users' tables outside a snapshot.
func (d *database) queryRow(ctx context.Context, sql string, arguments [][]byte, types []uint32) ([][]byte, error) {
	conn, err := d.Acquire(ctx)
	if err != nil {
		return nil, classify(err)
	}
	defer conn.Release()
	var batch pgconn.Batch // which is one transaction
	batch.ExecParams("SELECT set_config('lock_timeout', '"+lockTimeout+"', true)", nil, nil, nil, nil)
	batch.ExecParams(sql, arguments, types, nil, nil)
	results, err := conn.Conn().PgConn().ExecBatch(ctx, &batch).ReadAll()
	if err != nil {
		return nil, classifyRead(err)
	}
	return results[1].Rows[0], nil
}

var (
	errAltered = errors.New("it is being altered")
	errLocked  = fmt.Errorf("%w, or is locked", errAltered)
)

// classifyRead is classify for a statement that names a table and its columns as they were last seen.
func classifyRead(err error) error {
	switch sqlState(err) {
	case "42P01", "42703":
		return fmt.Errorf("%w: %w", errAltered, err)
	case "55P03":
		return errLocked
	}
	return classify(err)
}

// await asks until something has happened, and says so if that takes long.
func (d *database) await(ctx context.Context, table, what string, happened func() (bool, error)) error {
	defer time.AfterFunc(5*time.Second, func() { d.log.Warn("waiting", "table", table, "for", what) }).Stop()
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second) {
		if done, err := happened(); done || err != nil {
			return classify(err)
		}
		if err := retry.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// awaitWriters returns once the transactions that now hold a lock for writing on any of some relations have ended.
func (d *database) awaitWriters(ctx context.Context, table, whom string, relations []uint32) error {
	var waited []string
	first := true
	return d.await(ctx, table, whom+" to end", func() (bool, error) {
		// A transaction changes its name when it is prepared, so all prepared ones are waited for.
		rows, _ := d.Query(ctx, `
			SELECT CASE WHEN pid IS NULL THEN 'prepared' ELSE virtualtransaction END FROM pg_locks
			WHERE relation = ANY ($1) AND mode = 'RowExclusiveLock' AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`,
			relations) // CollectRows returns the error
		holders, err := pgx.CollectRows(rows, pgx.RowTo[string])
		waited = slices.DeleteFunc(holders, func(h string) bool { return !first && h != "prepared" && !slices.Contains(waited, h) })
		first = false
		return len(waited) == 0, err
	})
}

// findType follows domains down to their base, and arrays to their elements.
func (d *database) findType(ctx context.Context, oid uint32, modifier int32) (pgavro.Type, error) {
	type entry struct {
		pgavro.Type
		base, element uint32
	}
	known, ok := d.types.Load(oid)
	e, _ := known.(entry)
	if !ok {
		var class, delimiter string
		err := d.QueryRow(ctx, `
			SELECT typname::text, typtype::text, typdelim::text, typtypmod, typbasetype, CASE WHEN typoutput = 'array_out'::regproc THEN typelem ELSE 0 END
			FROM pg_type WHERE oid = $1`, oid).Scan(&e.Name, &class, &delimiter, &e.Modifier, &e.base, &e.element)
		if errors.Is(err, pgx.ErrNoRows) {
			return pgavro.Type{Name: fmt.Sprintf("dropped type %d", oid)}, nil
		} else if err != nil {
			return e.Type, classify(err)
		}
		e.Class, e.Delimiter = class[0], delimiter[0]
		d.types.Store(oid, e)
	}
	e.Modifier = max(modifier, e.Modifier)
	switch {
	case e.base != 0:
		return d.findType(ctx, e.base, e.Modifier)
	case e.element != 0:
		element, err := d.findType(ctx, e.element, e.Modifier)
		e.Element = &element
		return e.Type, err
	}
	return e.Type, nil
}

// A serverVersion is a server_version_num.
type serverVersion int

// publishesGenerated reports whether the server can send stored generated columns.
func (v serverVersion) publishesGenerated() bool { return v >= 18_00_00 }

// hasFailoverSlots reports whether a standby can keep a copy of a logical slot.
func (v serverVersion) hasFailoverSlots() bool { return v >= 17_00_00 }

// publishesBesideWriters reports whether a table may be added to a publication while it is being
// written. Earlier releases may go on taking it for unpublished, and drop its changes in silence.
func (v serverVersion) publishesBesideWriters() bool {
	fixedIn := map[serverVersion]serverVersion{13: 21, 14: 18, 15: 13, 16: 9, 17: 5}
	return v%1_00_00 >= fixedIn[v/1_00_00]
}
