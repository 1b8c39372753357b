package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"
)

// A scanner reads the rows of tables, to load or to poll them. It is safe for concurrent use.
type scanner struct {
	db       *database
	schemas  *schemas
	parallel *semaphore.Weighted
}

// A scan reads a table in the order of some columns, under one snapshot.
type scan struct {
	table string
	setup *setup
	order []attribute
	after []string // texts of the order's columns; nil for the start

	// upTo is a condition on the order's first column, such as " <= ", and its operand. It may be empty.
	upTo, bound string
}

// A chunk is rows of a scan, and where they end.
type chunk struct {
	batch
	after []string
	part  *loadPart // with a load's first chunk
	last  bool      // of a load
}

// A chunk ends at either size.
const chunkRows, chunkBytes = 4096, 1 << 20

// read hands the rows to send. It has a connection of its own, since it may hold it for hours.
// The last chunk may be empty.
func (s *scanner) read(ctx context.Context, conn *pgx.Conn, sc scan, send func(*chunk) error) error {
	r, next := sc.setup.relation, &chunk{part: &loadPart{After: sc.after}}
	// The lock comes first: to a snapshot from before a rewrite, the table is empty.
	if _, err := conn.Exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; LOCK TABLE "+r.only()+" IN ACCESS SHARE MODE"); err != nil {
		return classify(err)
	}
	var snapshot []byte
	if err := conn.QueryRow(ctx, `SELECT pg_current_snapshot()::text`).Scan(&snapshot); err != nil {
		return classify(err)
	}
	if err := next.part.Snapshot.UnmarshalText(snapshot); err != nil {
		return err
	}
	now, err := findRelation(ctx, conn, sc.table)
	if err != nil {
		return err
	}
	e, err := s.schemas.newEncoder(ctx, conn, sc.table, sc.setup.out, now.attributes, sc.setup.Key)
	if err != nil {
		return err
	}
	orderAt := make([]int, len(sc.order))
	for i, a := range sc.order {
		orderAt[i] = e.index(a.Name)
		if orderAt[i] < 0 || now.oid != r.oid || e.keyID != sc.setup.KeySchema {
			return errors.New("it is being altered")
		}
	}

	sql, arguments, types := sc.query(now)
	rows := conn.PgConn().ExecParams(ctx, sql, arguments, types, nil, nil)
	last := make([][]byte, len(orderAt))
	for more := true; more; next = (&chunk{batch: batch{records: make([]kgo.Record, 0, chunkRows), bytes: make([]byte, 0, len(next.bytes)*9/8)}}) {
		for len(next.records) < chunkRows && len(next.bytes) < chunkBytes && err == nil {
			more = rows.NextRow()
			if !more {
				_, err = rows.Close()
				err, next.last = classify(err), err == nil
				break
			}
			if err = e.add(&next.batch, rows.Values(), nil, false); err == nil {
				for i, at := range orderAt {
					last[i] = append(last[i][:0], rows.Values()[at]...)
				}
			}
		}
		if len(next.records) > 0 {
			next.after = texts(last)
		}
		// The rows before a bad one are sent, so that each retry starts at that row.
		if err == nil || len(next.records) > 0 {
			if err := send(next); err != nil {
				return err
			}
		}
		if err != nil {
			return err
		}
	}
	_, err = conn.Exec(ctx, "COMMIT")
	return classify(err)
}

func texts(values [][]byte) []string {
	all := make([]string, len(values))
	for i, v := range values {
		all[i] = string(v)
	}
	return all
}

func (sc scan) query(r *relation) (sql string, arguments [][]byte, types []uint32) {
	bind := func(a attribute, text string) string {
		arguments, types = append(arguments, []byte(text)), append(types, a.Type)
		return fmt.Sprint("$", len(arguments))
	}
	conditions := []string{"true"}
	if sc.after != nil {
		var operands []string
		for i, a := range sc.order {
			operands = append(operands, bind(a, sc.after[i]))
		}
		conditions = append(conditions, "("+columnList(sc.order)+") > ("+strings.Join(operands, ", ")+")")
	}
	if sc.upTo != "" {
		conditions = append(conditions, quote(sc.order[0].Name)+sc.upTo+bind(sc.order[0], sc.bound))
	}
	return "SELECT " + columnList(r.attributes) + " FROM " + r.only() + " WHERE " + strings.Join(conditions, " AND ") + " ORDER BY " + columnList(sc.order), arguments, types
}

func columnList(attributes []attribute) string {
	names := attributeNames(attributes)
	for i, name := range names {
		names[i] = quote(name)
	}
	return strings.Join(names, ", ")
}

// makeDurable returns once all that any snapshot has seen so far would survive a crash of the server,
// and gives an LSN past it. Otherwise a row from an asynchronous commit could outlive its table's
// copy, and transaction ids and sequence values that were read could be given out again.
func (s *scanner) makeDurable(ctx context.Context, part *loadPart) error {
	return classify(s.db.QueryRow(ctx,
		`SELECT pg_logical_emit_message(true, 'weir', '')::text FROM set_config('synchronous_commit', 'local', true)`).Scan(&part.LSN))
}

// load copies the rows that a table has, from after a key.
func (s *scanner) load(ctx context.Context, name string, p *setup, after []string, send func(*chunk) error) error {
	if after == nil {
		if err := s.awaitWriters(ctx, name); err != nil {
			return err
		}
	}
	return s.scan(ctx, scan{table: name, setup: p, order: p.relation.key, after: after}, send)
}

// scan is read, once it is this table's turn.
func (s *scanner) scan(ctx context.Context, sc scan, send func(*chunk) error) error {
	if err := s.parallel.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.parallel.Release(1)
	conn, err := dial(ctx, s.db.config)
	if err != nil {
		return err
	}
	defer disconnect(conn)
	return s.read(ctx, conn, sc, func(c *chunk) error {
		if c.part != nil {
			if err := s.makeDurable(ctx, c.part); err != nil {
				return err
			}
		}
		return send(c)
	})
}

// awaitWriters returns once every transaction that has written by now has ended. What those
// wrote to a table before it was published will never be in the stream, so its load must see it.
func (s *scanner) awaitWriters(ctx context.Context, table string) error {
	var xid string
	if err := s.db.QueryRow(ctx, `SELECT pg_current_xact_id()::text`).Scan(&xid); err != nil {
		return classify(err)
	}
	return s.db.await(ctx, table, "the transactions that were open when it was published", func() (ended bool, err error) {
		err = s.db.QueryRow(ctx, `SELECT pg_snapshot_xmin(pg_current_snapshot()) > $1::text::xid8`, xid).Scan(&ended)
		return ended, err
	})
}
