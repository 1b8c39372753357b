package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

// A Batch is all that one transaction writes.
type Batch struct {
	Moves []Move

	// Rows are in the order of their offsets within each partition.
	Rows []rows.Row

	// Refused is told of each of the Rows that the table will not take, in order.
	// If it returns nil, the others are written without that one.
	Refused func(row int, cause error) error

	// BeforeCommit is the last step that can give the transaction up. It is not reached
	// by an instance that has been fenced.
	BeforeCommit func() error
}

// Write stores all of a batch or none. After an error, only a new Claim tells which.
func (t *Table) Write(ctx context.Context, b Batch) error {
	tx, err := t.begin(ctx)
	if err != nil {
		return err
	}
	defer rollBack(ctx, tx)
	if err := t.progress.advance(ctx, b.Moves); err != nil {
		return err
	}
	w := &write{Table: t, Batch: b, plans: map[*rows.Layout]*plan{}, filled: t.written}
	if err := w.prepare(ctx); err != nil {
		return err
	}
	if err := w.isolate(ctx, 0, len(b.Rows)); err != nil {
		return err
	}
	if err := b.BeforeCommit(); err != nil {
		return err
	}
	if err := tx.Commit(ctx); err != nil {
		return err
	}
	t.written = w.filled
	if len(b.Rows) > 0 {
		t.catalog.bound = t.catalog.shape.oid
	}
	return nil
}

// rollBack does nothing after a commit. If it fails, the driver closes the connection.
func rollBack(ctx context.Context, tx pgx.Tx) { _ = tx.Rollback(ctx) }

type write struct {
	*Table
	Batch
	plans  map[*rows.Layout]*plan
	filled []string // the table's written, with this batch's

	// inOrder says that rows whose keys look different may be one row to the table.
	inOrder bool
}

// prepare makes the plans, under a lock that keeps the table as they find it.
func (w *write) prepare(ctx context.Context) error {
	var layouts []*rows.Layout
	for _, row := range w.Rows {
		if _, seen := w.plans[row.Layout]; !seen {
			w.plans[row.Layout], layouts = nil, append(layouts, row.Layout)
		}
	}
	if len(layouts) == 0 {
		return nil
	}
	if err := w.catalog.evolve(ctx, layouts); err != nil {
		return err
	}
	if w.catalog.shape.oid != 0 {
		// A deferred constraint would fail the commit, with no row to blame.
		_, err := w.conn.Exec(ctx, fmt.Sprintf("LOCK TABLE ONLY %s IN ROW EXCLUSIVE MODE; SET CONSTRAINTS ALL IMMEDIATE", w.name))
		if err != nil {
			return w.cannotWrite(err)
		}
		if err := w.catalog.refresh(ctx); err != nil {
			return err
		}
	}
	var key []string
	for _, layout := range layouts {
		p, err := w.catalog.plan(layout)
		if err != nil {
			return err
		}
		if len(p.missing) > 0 {
			return fmt.Errorf("%w: table %s has lost column %s", ErrChanged, w.name, quote(p.missing[0].Name))
		}
		w.plans[layout] = p
		if p.unfit != nil {
			continue
		}
		w.filled = union(w.filled, columnsOf(p.rest))
		w.inOrder = w.inOrder || key != nil && !slices.Equal(key, columnsOf(p.key)) ||
			slices.ContainsFunc(p.key, func(b binding) bool { return !b.exactAsKey(b.from) })
		key = columnsOf(p.key)
	}
	if w.catalog.shape.oid == 0 { // no layout is fit to make it from
		return nil
	}
	w.filled = slices.DeleteFunc(slices.Clone(w.filled), func(name string) bool {
		c, exists := w.catalog.shape.columns[name]
		return !exists || c.Generated
	})
	return w.progress.bind(ctx, w.Moves, w.catalog.shape.oid, w.filled)
}

// isolate writes a range of the rows, and if that is refused then each half in turn. So a row
// is blamed only when it fails alone, after all before it, as it would have without batches.
func (w *write) isolate(ctx context.Context, from, to int) error {
	if from == to {
		return nil
	}
	err := w.attempt(ctx, w.Rows[from:to])
	refusal, refused := errors.AsType[refusalError](err)
	switch {
	case !refused:
		return err
	case to-from == 1:
		return w.Refused(from, refusal.error)
	}
	middle := from + (to-from)/2
	if err := w.isolate(ctx, from, middle); err != nil {
		return err
	}
	return w.isolate(ctx, middle, to)
}

// attempt leaves no trace if its error is a refusalError.
func (w *write) attempt(ctx context.Context, some []rows.Row) error {
	statements, err := w.statements(some)
	if err != nil {
		return refusalError{err}
	}
	if len(some) == len(w.Rows) && w.insertBackoff.shouldTry(len(some)) {
		refused, err := w.execute(ctx, statements, false)
		if err != nil {
			return err
		}
		w.insertBackoff.record(refused == nil)
		if refused == nil {
			return nil
		}
	}
	refused, err := w.execute(ctx, statements, true)
	return cmp.Or(err, refused)
}

// execute undoes all of the statements if one is refused.
func (w *write) execute(ctx context.Context, statements []statement, upsert bool) (refused, err error) {
	if _, err := w.conn.Exec(ctx, "SAVEPOINT attempt"); err != nil {
		return nil, err
	}
	end := "RELEASE attempt"
	for _, s := range statements {
		if upsert {
			s.sql += s.onConflict
		}
		// It is planned each time, since a plan for a new table would scan it for ever.
		tag, err := w.conn.PgConn().ExecParams(ctx, s.sql, s.parameters, nil, []int16{pgx.BinaryFormatCode}, nil).Close()
		if err != nil {
			refused = w.refusal(err)
			if refused == nil {
				return nil, w.cannotWrite(err)
			}
		} else if s.objection != nil && tag.RowsAffected() > 0 {
			refused = refusalError{s.objection}
		}
		if refused != nil {
			end = "ROLLBACK TO attempt; " + end
			break
		}
	}
	_, err = w.conn.Exec(ctx, end)
	return refused, err
}

// An insertBackoff decides when to try a batch as a plain INSERT, which costs the server about
// half of an upsert. That pays while a table is being filled, and on a topic of new keys.
// A failure costs the attempt and a line in the server's log, so each one doubles the wait.
type insertBackoff struct{ failures, wait int }

const (
	// minRows is a number of rows that only a backlog gives. Below it, speed does not matter.
	minRows = 1000

	mostDoublings = 10
)

func (g *insertBackoff) shouldTry(rows int) bool {
	if rows < minRows {
		return false
	}
	g.wait--
	return g.wait < 0
}

func (g *insertBackoff) record(succeeded bool) {
	if succeeded {
		g.failures = max(g.failures-1, 0)
		return
	}
	g.failures = min(g.failures+1, mostDoublings)
	g.wait = 1 << g.failures
}
