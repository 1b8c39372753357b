package clickhouse

import (
	"context"
	"fmt"
	"hash/crc32"
	"regexp"
)

// A look is how a table and its server were at an audit. The server numbers a table's inserts and
// mutations in one sequence, and a part's name has the numbers of those that made it.
type look struct {
	Started int64  `json:"started,omitempty"` // when the server did, in seconds since 1970
	Shape   uint32 `json:"shape,omitempty"`   // a checksum of the table's definition

	// These count from 1, and are 0 for an empty table.
	First    int64 `json:"first,omitempty"`
	Newest   int64 `json:"newest,omitempty"`
	Mutation int64 `json:"mutation,omitempty"`
}

// after returns the look to keep in place of an earlier one. A change of the table's
// definition brings a mutation of its own, which may have yet to show.
func (l look) after(earlier look) look {
	if l.Shape != earlier.Shape {
		l.Mutation = max(l.Mutation, l.Newest)
	} else if l.Newest >= earlier.Newest {
		l.Mutation = max(l.Mutation, earlier.Mutation)
	}
	if sameStart(l.Started, earlier.Started) {
		l.Started = earlier.Started
	}
	return l
}

// sameStart allows for the rounding of a server's clock and of its uptime.
func sameStart(a, b int64) bool { return max(a-b, b-a) <= 2 }

// A holding is what a table has of one partition.
type holding struct {
	Partition int32
	Rows      int64
	Last      int64 // the offset after its last row
	Version   int64 // the highest, in a mirror
}

// clock returns one with which the records after the holding outrank it.
func (h holding) clock() clock {
	return clock{Floor: max(h.Version-h.Last+1, 0) >> clockShift, FloorFrom: h.Last}
}

type survey struct {
	look
	partitions map[int32]holding
	version    int64 // the highest of all
}

func (t *table) look(ctx context.Context) (look, error) {
	l, err := queryRow[look](ctx, t.server, `
		SELECT min(toInt64(name[2]) + {from0:Bool}) AS first, max(toInt64(name[3]) + {from0:Bool}) AS newest,
			max(toInt64OrZero(name[5]) + {from0:Bool}) AS mutation
		FROM (SELECT splitByChar('_', _part) AS name FROM (SELECT DISTINCT _part FROM `+quote(t.name)+`))`,
		values{"from0": fmt.Sprint(t.replicated())})
	if err != nil {
		return l, fmt.Errorf("cannot look at the parts of table %q: %w", t.name, err)
	}
	l.Started, l.Shape = t.started, t.shape()
	return l, nil
}

func (t *table) shape() uint32 { return crc32.ChecksumIEEE([]byte(t.Statement)) }

// survey reads two or three narrow columns of all rows.
func (t *table) survey(ctx context.Context) (s survey, err error) {
	if s.look, err = t.look(ctx); err != nil || !t.showsOffsets() && t.mode == Append {
		return s, err
	}
	partition, version := "-1", "0"
	if t.has(partitionColumn) {
		partition = "ifNull(toInt32(" + partitionColumn + "), -1)"
	}
	if t.mode == Mirror {
		version = "toInt64(max(" + t.versionedBy() + "))"
	}
	holdings, err := query[holding](ctx, t.server, fmt.Sprintf(`
		SELECT _weir_p AS partition, _weir_n AS rows, _weir_o AS last, _weir_v AS version
		FROM (SELECT %s AS _weir_p, count() AS _weir_n, max(toInt64(%s)) + 1 AS _weir_o, %s AS _weir_v FROM %s GROUP BY _weir_p)`,
		partition, offsetColumn, version, quote(t.name)), nil)
	if err != nil {
		return s, fmt.Errorf("cannot count the rows of table %q: %w", t.name, err)
	}
	s.partitions = map[int32]holding{}
	for _, h := range holdings {
		s.partitions[h.Partition], s.version = h, max(s.version, h.Version)
	}
	return s, nil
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
