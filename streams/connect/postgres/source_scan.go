package postgres

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/semaphore"

	"github.com/weirstreams/weir/internal/kafka/retry"
)

// A scanner reads the rows of tables, to load, reload or poll them. It is safe for concurrent use.
type scanner struct {
	db       *database
	parallel *semaphore.Weighted
}

var errBlocking = fmt.Errorf("%w, by a statement that was waiting for the source's lock", errAltered)

// inTurn calls f once fewer than SourceOptions.Parallel tables are being read.
func (s *scanner) inTurn(ctx context.Context, f func() error) error {
	if err := s.parallel.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.parallel.Release(1)
	return f()
}

// A tableSnapshot is a table as of one moment, at which it had the shape of a setup.
type tableSnapshot struct {
	conn  *pgx.Conn
	setup *setup
	part  loadPart
}

// withSnapshot gives use a snapshot on a connection of its own, since it may hold that for hours.
func (s *scanner) withSnapshot(ctx context.Context, name string, p *setup, use func(context.Context, *tableSnapshot) error) error {
	conn, err := dial(ctx, s.db.config)
	if err != nil {
		return err
	}
	defer disconnect(conn)
	// The lock comes first: to a snapshot from before a rewrite, the table is empty.
	_, err = conn.Exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; "+setLocal(readSettings())+
		"; SET LOCAL lock_timeout = '"+lockTimeout+"'; LOCK TABLE "+p.relation.only()+" IN ACCESS SHARE MODE")
	if err != nil {
		return classifyRead(err)
	}
	sn := &tableSnapshot{conn: conn, setup: p}
	var text []byte
	var pid int32
	if err := conn.QueryRow(ctx, `SELECT pg_current_snapshot()::text, pg_backend_pid()`).Scan(&text, &pid); err != nil {
		return classify(err)
	}
	if err := sn.part.Snapshot.UnmarshalText(text); err != nil {
		return err
	}
	if err := sn.checkShape(ctx, name); err != nil {
		return err
	}
	if sn.part.LSN, err = s.db.makeDurable(ctx); err != nil {
		return err
	}

	var watching sync.WaitGroup
	defer watching.Wait()
	reading, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	watching.Go(func() { stop(s.awaitBlocked(reading, pid)) })
	if err := use(reading, sn); err != nil && ctx.Err() == nil && reading.Err() != nil {
		return errBlocking
	} else if err != nil {
		return err
	}
	_, _ = conn.Exec(ctx, "COMMIT") // so that a pooler keeps its connection; nothing was written
	return nil
}

func (sn *tableSnapshot) checkShape(ctx context.Context, name string) error {
	r, err := findRelation(ctx, sn.conn, name, sn.setup.Relation)
	if err != nil {
		return err
	}
	now, err := readShape(ctx, sn.conn, r)
	if err == nil && (!now.sameCatalog(sn.setup.shape) || r.quoted != sn.setup.relation.quoted || r.keyIndex != sn.setup.relation.keyIndex) {
		return errAltered
	}
	return err
}

// awaitBlocked returns once a statement waits for a reader's lock, or ctx ends. All of the
// table's users queue behind such a statement, so the reader gives way, and starts again later.
func (s *scanner) awaitBlocked(ctx context.Context, reader int32) error {
	for retry.Sleep(ctx, 200*time.Millisecond) == nil {
		var blocked bool
		err := s.db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND locktype = 'relation' AND $1 = ANY (pg_blocking_pids(pid)))`, reader).Scan(&blocked)
		if err == nil && blocked { // the reader tells of a server that is unavailable
			return errBlocking
		}
	}
	return ctx.Err()
}

// A scan is a range of a table, in the order of some columns.
type scan struct {
	order []attribute
	after []string // texts of the order's first columns; nil for the start

	// upTo is a condition on the order's first column, such as " <= ", and its operand. It may be empty.
	upTo, bound string
}

// each gives visit the texts of each row, in the encoder's columns. They hold until it returns.
func (sn *tableSnapshot) each(ctx context.Context, sc scan, visit func(row [][]byte) error) error {
	sql, arguments, types := sc.query(sn.setup)
	rows := sn.conn.PgConn().ExecParams(ctx, sql, arguments, types, nil, nil)
	for rows.NextRow() {
		if err := visit(rows.Values()); err != nil {
			return err
		}
	}
	_, err := rows.Close()
	return classifyRead(err)
}

func (sc scan) query(p *setup) (sql string, arguments [][]byte, types []uint32) {
	bind := func(a attribute, text string) string {
		arguments, types = append(arguments, []byte(text)), append(types, a.Type)
		return fmt.Sprint("$", len(arguments))
	}
	conditions := []string{"true"}
	if sc.after != nil {
		var operands []string
		for i, text := range sc.after {
			operands = append(operands, bind(sc.order[i], text))
		}
		conditions = append(conditions, "("+columnList(sc.order[:len(operands)])+") > ("+strings.Join(operands, ", ")+")")
	}
	if sc.upTo != "" {
		conditions = append(conditions, quote(sc.order[0].Name)+sc.upTo+bind(sc.order[0], sc.bound))
	}
	var columns []attribute
	for _, c := range p.encoder.columns {
		columns = append(columns, attribute{Name: c.Name})
	}
	return "SELECT " + columnList(columns) + " FROM " + p.relation.only() + " WHERE " + strings.Join(conditions, " AND ") + " ORDER BY " + columnList(sc.order), arguments, types
}

func columnList(attributes []attribute) string {
	names := attributeNames(attributes)
	for i, name := range names {
		names[i] = quote(name)
	}
	return strings.Join(names, ", ")
}
