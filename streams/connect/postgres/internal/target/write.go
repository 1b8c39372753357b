package target

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

// A Batch is all that one transaction writes.
type Batch struct {
	// Moves has each partition that the writer has claimed, in order, whether it moves or not.
	Moves []Move

	// Records are in the order of their offsets within each partition.
	Records []*kgo.Record

	// KeysMove says that a key may have records in several partitions, and AtHome which of them its next would go to.
	KeysMove bool
	AtHome   func(*kgo.Record) bool

	// Refused is told of each record that cannot be decoded, with rows.ErrBadRecord, and of each that
	// the table will not take. If it returns nil, the others are written without that one.
	Refused func(record *kgo.Record, cause error) error

	// BeforeCommit is the last step that can give the transaction up. It is not reached
	// by an instance that has been fenced.
	BeforeCommit func() error
}

// ErrRewound is the error of a write that has been stored, and after which some
// partitions have gone back to repair the table. The caller claims them again.
var ErrRewound = errors.New("the topic is read again, to make the table equal to it")

// Write stores all of a batch or none. After an error, only a new Claim tells which. With no
// records, it checks that the claims hold and that the table is as it was left.
func (t *Table) Write(ctx context.Context, b Batch) error {
	// The registry may take longer than a transaction is allowed to be idle.
	w := &write{Table: t, Batch: b, mode: shared, undecodable: map[int]error{}}
	if err := w.decode(); err != nil {
		return err
	}
	err := w.run(ctx)
	if errors.Is(err, errNotAlone) {
		w.mode = exclusive
		return w.run(ctx)
	}
	return err
}

// rollBack does nothing after a commit. If it fails, the driver closes the connection.
func rollBack(ctx context.Context, tx pgx.Tx) { _ = tx.Rollback(ctx) }

type write struct {
	*Table
	Batch
	mode lockMode

	state  state
	shared sharedState // the state's, as this write leaves it

	rows        []rows.Row
	sources     []int // the place of each row among the Records
	undecodable map[int]error

	plans map[*rows.Layout]*plan
	unfit map[uint32]error // why some schemas have not become the reader's

	found  shape // before this write changed it
	scope  scope
	change tally

	// inOrder says that rows whose keys look different may be one row to the table.
	inOrder bool
}

func (w *write) record(row int) *kgo.Record { return w.Records[w.sources[row]] }

func (w *write) keepRows(keep func(row int) bool) {
	kept := 0
	for i := range w.rows {
		if keep(i) {
			w.rows[kept], w.sources[kept] = w.rows[i], w.sources[i]
			kept++
		}
	}
	w.rows, w.sources = w.rows[:kept], w.sources[:kept]
}

func (w *write) run(ctx context.Context) error {
	tx, err := w.begin(ctx, w.mode)
	if err != nil {
		return err
	}
	defer rollBack(ctx, tx)
	if w.state, err = w.progress.advance(ctx, w.Moves); err != nil {
		return err
	}
	if err := w.prepare(ctx); err != nil {
		return err
	}
	if err := w.store(ctx); err != nil {
		return err
	}
	rewound, err := w.progress.rewind(ctx, w.state, w.Moves)
	if err != nil {
		return err
	}
	if err := w.BeforeCommit(); err != nil {
		return err
	}
	if err := tx.Commit(ctx); err != nil {
		return err
	}
	w.refilling = w.state.refilling() || w.scope.awaitsAudit()
	if rewound {
		return ErrRewound
	}
	return nil
}

func (w *write) store(ctx context.Context) error {
	for _, i := range slices.Sorted(maps.Keys(w.undecodable)) {
		if r := w.Records[i]; w.state[r.Partition].skips(r.Offset) {
			continue
		}
		if err := w.Refused(w.Records[i], w.undecodable[i]); err != nil {
			return err
		}
	}
	if len(w.rows) == 0 {
		return nil
	}
	written := w.lastRecords()
	if w.repairing() {
		if err := w.repair(ctx); err != nil {
			return err
		}
	}
	if w.shared.keysMove {
		if err := w.dropOutranked(ctx); err != nil {
			return err
		}
	}
	if err := w.isolate(ctx, 0, len(w.rows)); err != nil {
		return err
	}
	return w.progress.note(ctx, written, w.change)
}

// repairing reports whether any record is read for a repair.
func (w *write) repairing() bool {
	return slices.ContainsFunc(w.Moves, func(m Move) bool {
		return w.state[m.Partition].Comparing || m.Offset < w.state[m.Partition].RefillUntil
	})
}

// lastRecords returns the positions of the partitions that have rows, each with its last record that has a value.
func (w *write) lastRecords() (written []position) {
	for i, row := range w.rows {
		r := w.record(i)
		if len(written) == 0 || written[len(written)-1].Partition != r.Partition {
			written = append(written, w.state[r.Partition])
		}
		if at := &written[len(written)-1]; !row.Deleted && w.plans[row.Layout].unfit == nil {
			at.LastSchema, at.LastTime = row.Schema, r.Timestamp.UnixMilli()
		}
	}
	return written
}

// isolate writes a range of the rows, and if that is refused then each half in turn. So a row
// is blamed only when it fails alone, after all before it, as it would have without batches.
func (w *write) isolate(ctx context.Context, from, to int) error {
	if from == to {
		return nil
	}
	err := w.attempt(ctx, w.rows[from:to])
	refusal, refused := errors.AsType[refusalError](err)
	switch {
	case !refused:
		return err
	case to-from == 1:
		if fix := w.plans[w.rows[from].Layout].widening(w.name, &w.rows[from]); fix != "" {
			return w.Refused(w.record(from), fmt.Errorf("%w. Run:\n  %s", refusal.error, fix))
		}
		return w.Refused(w.record(from), refusal.error)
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
	if len(some) == len(w.rows) && w.insertBackoff.shouldTry(len(some)) {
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
	var total tally
	for _, s := range statements {
		change, err := w.apply(ctx, s, upsert)
		if err == nil {
			total.add(change)
			continue
		}
		refused = w.refusal(err)
		if refused == nil {
			return nil, w.cannotWrite(err)
		}
		_, err = w.conn.Exec(ctx, "ROLLBACK TO attempt; RELEASE attempt")
		return refused, err
	}
	w.change.add(total)
	_, err = w.conn.Exec(ctx, "RELEASE attempt")
	return nil, err
}

// exec has the statement planned each time, since a plan for a new table would scan it for ever.
func (w *write) exec(ctx context.Context, sql string, parameters [][]byte) *pgconn.Result {
	return w.conn.PgConn().ExecParams(ctx, sql, parameters, nil, []int16{pgx.BinaryFormatCode}, []int16{pgx.BinaryFormatCode}).Read()
}

func bigint(result *pgconn.Result, column int) int64 {
	return int64(binary.BigEndian.Uint64(result.Rows[0][column]))
}

// apply returns how a statement has changed the table's tally.
func (w *write) apply(ctx context.Context, s statement, upsert bool) (change tally, err error) {
	keys := s.parameters[:s.keys]
	if s.tally != "" {
		before := w.exec(ctx, s.tally, keys)
		if before.Err != nil {
			return change, before.Err
		}
		change = tally{-bigint(before, 0), bigint(before, 1)}
	}
	if upsert {
		s.sql = cmp.Or(s.upsert, s.sql)
	}
	result := w.exec(ctx, s.sql, s.parameters)
	written := result.CommandTag.RowsAffected()
	switch {
	case result.Err != nil:
		return change, result.Err
	case s.objection != nil && written > 0:
		return change, refusalError{s.objection}
	case s.tallied:
		written, change = bigint(result, 0), tally{bigint(result, 1), bigint(result, 2)}
	case s.list != "":
		if err := w.exec(ctx, s.list, keys).Err; err != nil {
			return change, w.cannotList(err)
		}
	case s.tally != "" && !s.deletes:
		after := w.exec(ctx, s.tally, keys)
		if after.Err != nil {
			return change, after.Err
		}
		change.add(tally{bigint(after, 0), bigint(after, 1)})
	}
	if written >= s.rows {
		return change, nil
	}
	result = w.exec(ctx, s.skipped, s.parameters)
	if result.Err == nil && result.CommandTag.RowsAffected() > 0 {
		return change, w.skippedWrite()
	}
	return change, result.Err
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
