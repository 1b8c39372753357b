package target

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

const changedByOthers = "its rows are not as the sink left them"

// requestRepair asks each partition of each app to read its records twice more: first to
// compare them with the table, and then to write those that come after the last that their
// row is equal to. So a row that is right is never written. It needs the exclusive lock.
func (k *catalog) requestRepair(ctx context.Context, why string) error {
	s, err := k.scope(ctx)
	if err != nil {
		return err
	}
	if s.otherKey {
		return fmt.Errorf("%w: %s cannot be repaired, though %s, since its sinks write it by different keys. %s", ErrOtherWriter, k.name, why, StartOver(k.app))
	}
	if err := k.startList(ctx, listedForNow); err != nil {
		return err
	}
	k.log.Warn("the table is compared with its topic, and will be filled again where it differs", "table", k.name.String(), "cause", why)
	_, err = k.conn.Exec(ctx, fmt.Sprintf("UPDATE %s SET refill = true, digest = coalesce(digest, 0) WHERE %s", k.progressName(), k.writers()))
	return k.cannotKeepProgress(err)
}

// skips reports whether a partition's record is not to be written now, since it will be read again.
func (p position) skips(offset int64) bool {
	return p.Comparing || p.Refill && offset < p.RefillUntil
}

// repair compares the rows that are read for that, and leaves only those that are to be written.
func (w *write) repair(ctx context.Context) error {
	var compared, repeated []int
	dropped := make([]bool, len(w.rows))
	for i := range w.rows {
		r := w.record(i)
		at := w.state[r.Partition]
		dropped[i] = at.skips(r.Offset)
		if r.Offset >= at.RefillUntil || at.Refill {
			continue
		}
		if _, err := w.plans[w.rows[i].Layout].appendKey(nil, &w.rows[i]); err != nil {
			continue
		}
		if at.Comparing {
			compared = append(compared, i)
		} else {
			repeated = append(repeated, i)
		}
	}
	compared, err := w.onlyWinners(ctx, compared)
	if err != nil {
		return err
	}
	if err := w.byLayout(ctx, compared, func(some []int) error { return w.compare(ctx, some) }); err != nil {
		return err
	}
	if err := w.byLayout(ctx, repeated, func(some []int) error { return w.findMatched(ctx, some, dropped) }); err != nil {
		return err
	}
	w.keepRows(func(i int) bool { return !dropped[i] })
	return nil
}

// byLayout runs a statement for the rows of each layout, less any that the table would refuse.
func (w *write) byLayout(ctx context.Context, picked []int, run func(some []int) error) error {
	groups := map[*rows.Layout][]int{}
	for _, i := range picked {
		groups[w.rows[i].Layout] = append(groups[w.rows[i].Layout], i)
	}
	for _, group := range groups {
		if err := w.withoutRefused(ctx, group, run); err != nil {
			return w.cannotList(err)
		}
	}
	return nil
}

func (w *write) withoutRefused(ctx context.Context, some []int, run func(some []int) error) error {
	if _, err := w.conn.Exec(ctx, "SAVEPOINT repair"); err != nil {
		return err
	}
	err := run(some)
	if err == nil {
		_, err = w.conn.Exec(ctx, "RELEASE repair")
		return err
	}
	if w.refusal(err) == nil {
		return err
	}
	if _, err := w.conn.Exec(ctx, "ROLLBACK TO repair; RELEASE repair"); err != nil || len(some) == 1 {
		return err
	}
	if err := w.withoutRefused(ctx, some[:len(some)/2], run); err != nil {
		return err
	}
	return w.withoutRefused(ctx, some[len(some)/2:], run)
}

// runWithPlaces gives a statement the parameters for sent(bindings, "partition", "offset", "row").
func (w *write) runWithPlaces(ctx context.Context, sql string, bindings []binding, some []int) *pgconn.Result {
	group := make([]*rows.Row, len(some))
	places := [][]byte{arrayHeader(len(some)), arrayHeader(len(some)), arrayHeader(len(some))}
	for n, i := range some {
		group[n] = &w.rows[i]
		for j, number := range [...]int64{int64(w.record(i).Partition), w.record(i).Offset, int64(i)} {
			text := strconv.FormatInt(number, 10)
			places[j] = append(binary.BigEndian.AppendUint32(places[j], uint32(len(text))), text...)
		}
	}
	var parameters [][]byte
	for _, b := range bindings {
		parameter, err := b.parameter(group)
		if err != nil {
			return &pgconn.Result{Err: refusalError{err}}
		}
		parameters = append(parameters, parameter)
	}
	return w.exec(ctx, sql, append(parameters, places...))
}

// compare lists the keys of some rows of one layout. A tombstone always counts as
// matched: it has been applied, so a row that its key has now is someone else's.
func (w *write) compare(ctx context.Context, some []int) error {
	first := &w.rows[some[0]]
	p := w.plans[first.Layout]
	bindings, live, same := p.key, 0, []string{"true"}
	if !first.Deleted {
		bindings, live, same = slices.Concat(p.key, p.rest), 1, []string{"stored.tableoid IS NOT NULL"}
		for _, c := range w.catalog.shape.pick(w.filled()) {
			value := c.Default
			switch i := slices.Index(columnsOf(bindings), c.Name); {
			case i >= len(p.key):
				value = fmt.Sprint("sent.v", i)
				if c.Modifier >= 0 && c.Base != "" { // the cast below would cut the value as someone has cut the row's
					same = append(same, fmt.Sprintf("%s::%s::%s IS NOT DISTINCT FROM %[1]s::%[3]s", value, c.Declared, c.Cast))
				}
			case i >= 0:
				continue
			}
			same = append(same, fmt.Sprintf(`stored.%s::text COLLATE "C" IS NOT DISTINCT FROM (%s)::%s::text COLLATE "C"`, quote(c.Name), value, c.Declared))
		}
	}
	return w.runWithPlaces(ctx, fmt.Sprintf(`
		INSERT INTO %s AS entry
		SELECT %s, %s, %s, max(%s), max(sent.partition), max(2 * sent.offset + %d), coalesce(max(sent.offset) FILTER (WHERE %s), -1) FROM %s %s GROUP BY 2 ORDER BY 2
		ON CONFLICT (table_name, key, app_id) DO UPDATE SET hash = excluded.hash, partition = excluded.partition,
			last = greatest(excluded.last, CASE WHEN entry.partition = excluded.partition THEN entry.last END),
			matched = greatest(excluded.matched, CASE WHEN entry.partition = excluded.partition THEN entry.matched END)`,
		w.listName(), literal(w.name.table), p.sentKey(), literal(w.app), w.scope.hashIfStored(), live, strings.Join(same, " AND "),
		sent(bindings, "partition", "offset", "row"), p.storedBeside(w.name)), bindings, some).Err
}

// findMatched marks those of some rows of one layout that the table has, or has something later for.
func (w *write) findMatched(ctx context.Context, some []int, matched []bool) error {
	p := w.plans[w.rows[some[0]].Layout]
	result := w.runWithPlaces(ctx, fmt.Sprintf(`
		SELECT sent.row FROM %s, LATERAL (SELECT FROM %s entry WHERE table_name = %s AND key = %s AND app_id = %s
			AND entry.partition = sent.partition AND sent.offset <= matched LIMIT 1) found`,
		sent(p.key, "partition", "offset", "row"), w.listName(), literal(w.name.table), p.sentKey(), literal(w.app)), p.key, some)
	for _, row := range result.Rows {
		matched[binary.BigEndian.Uint64(row[0])] = true
	}
	return result.Err
}

// rewind takes partitions back to their first offsets, for the next pass of a repair, and reports
// whether there were any. Each first reads up to where its log ended when it was claimed. From
// the start it could not tell a tombstone that is lost from one that was read. The second pass
// begins for all of an instance's partitions at once, since each rewind costs a rebalance.
func (p progress) rewind(ctx context.Context, s state, moves []Move) (rewound bool, err error) {
	compared := !slices.ContainsFunc(moves, func(m Move) bool { return s[m.Partition].Comparing && m.Next < s[m.Partition].RefillUntil })
	for _, m := range moves {
		var change string
		switch at := s[m.Partition]; {
		case at.Refill && (at.Comparing || m.Next < at.RefillUntil):
			change = "refill = false, comparing = true"
		case at.Refill && m.Next >= m.end:
			change = "refill = false, comparing = true, refill_until = next_offset"
		case at.Comparing && compared:
			change = "comparing = false"
		default:
			continue
		}
		rewound = true
		_, failure := p.conn.Exec(ctx, fmt.Sprintf("UPDATE %s SET %s, next_offset = first_offset WHERE app_id = $1 AND partition = $2 AND epoch = $3", p.progressName(), change),
			p.app, m.Partition, m.Epoch)
		if failure != nil {
			return false, p.cannotKeepProgress(failure)
		}
	}
	return rewound, nil
}
