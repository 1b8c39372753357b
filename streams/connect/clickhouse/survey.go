package clickhouse

import (
	"context"
	"fmt"
	"regexp"
	"time"
)

// unwritten is the partition of the user's own rows, in a table to which the sink has added that column.
const unwritten = -1

// A holding is what a table has of one partition.
type holding struct {
	Partition int32
	Rows      int64
	Strays    int64
	Least     int64 // the offset of its first row
	Last      int64 // the offset after its last row
	Version   int64 // the highest, in a mirror
}

// clock returns one with which the records after the holding outrank it.
func (h holding) clock() clock {
	return clock{Floor: max(h.Version-h.Last+1, 0) >> clockShift, FloorFrom: h.Last}
}

type survey struct {
	look
	parts      []part
	converting bool // the server says that a mutation for a change of the definition is active
	partitions map[int32]holding
	version    int64 // the highest of all
}

// survey reads a few narrow columns of all rows.
func (t *table) survey(ctx context.Context, digestTimeout time.Duration) (s survey, err error) {
	if s, err = t.look(ctx); err != nil || !t.showsOffsets() && t.mode == Append {
		return s, err
	}
	version := "0"
	if t.mode == Mirror {
		version = "toInt64(max(" + t.versionedBy() + "))"
	}
	holdings, err := query[holding](ctx, t.server, fmt.Sprintf(`
		SELECT _weir_p AS partition, _weir_n AS rows, _weir_l AS least, _weir_o AS last, _weir_v AS version, _weir_s AS strays
		FROM (SELECT %s AS _weir_p, count() AS _weir_n, min(toInt64(%s)) AS _weir_l, max(toInt64(%[2]s)) + 1 AS _weir_o, %s AS _weir_v, countIf(%s) AS _weir_s
			FROM %s GROUP BY _weir_p)`,
		t.partitionOr(unwritten), offsetColumn, version, t.stray(), quote(t.name)), nil)
	if err != nil {
		return s, fmt.Errorf("cannot count the rows of table %q: %w", t.name, err)
	}
	s.partitions = map[int32]holding{}
	for _, h := range holdings {
		s.partitions[h.Partition], s.version, s.Strays = h, max(s.version, h.Version), s.Strays+h.Strays
		if t.mode == Mirror && h.Partition != unwritten {
			s.Ends += h.Last
		}
	}
	if t.mode == Mirror && !t.shedsRows() {
		s.Digest, err = t.digest(ctx, s.Newest, digestTimeout)
	}
	return s, err
}

// partitionOr is a row's partition, or a number if the table has no such column.
func (t *table) partitionOr(number int32) string {
	if !t.has(partitionColumn) {
		return fmt.Sprint(number)
	}
	return fmt.Sprintf("ifNull(toInt32(%s), %d)", partitionColumn, unwritten)
}

// stray is the condition on a row that another program has inserted into a table which the sink made.
func (t *table) stray() string {
	switch {
	case !t.created():
		return "0"
	case t.versionedBy() == versionColumn:
		return fmt.Sprintf("%s < %d", versionColumn, leastVersion)
	}
	return offsetColumn + " = 0 AND " + timestampColumn + " = toDateTime(0)"
}

// digest sums up which of the sink's rows a mirror shows, which no merge changes. It is 0 if there has been an insert
// since the newest block, or if the server cannot afford the query: an audit can do without it.
func (t *table) digest(ctx context.Context, newest int64, timeout time.Duration) (uint32, error) {
	written := "1"
	if t.has(partitionColumn) {
		written = partitionColumn + " >= 0"
	}
	type sum struct{ Digest uint32 }
	shown, err := queryRow[sum](ctx, t.server, fmt.Sprintf(
		"SELECT (SELECT bitOr(toUInt32(sumIf(intHash32(%s), %s)), 1) FROM %s FINAL) AS digest SETTINGS max_execution_time = %g",
		t.versionedBy(), written, quote(t.name), timeout.Seconds()), nil)
	if codeOf(err) != 0 {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	parts, err := t.parts(ctx, 0)
	if err != nil || lookAt(parts).Newest != newest {
		return 0, err
	}
	return shown.Digest, nil
}

func (t *table) countBefore(ctx context.Context, partition int32, offset int64) (int64, error) {
	counted, err := queryRow[holding](ctx, t.server, fmt.Sprintf("SELECT (SELECT count() FROM %s WHERE toInt32(%s) = %d AND toInt64(%s) < %d) AS rows",
		quote(t.name), partitionColumn, partition, offsetColumn, offset), nil)
	return counted.Rows, err
}

var rowPolicy = regexp.MustCompile(`(?i)row.level`)

// hidesRows reports whether a row policy applies to the sink's queries of the table.
func (t *table) hidesRows(ctx context.Context) (bool, error) {
	plan, err := t.server.do(ctx, request{sql: "EXPLAIN actions = 1 SELECT _part FROM " + quote(t.name) + " FORMAT TSVRaw"})
	return rowPolicy.Match(plan), err
}
