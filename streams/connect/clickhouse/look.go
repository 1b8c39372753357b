package clickhouse

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
)

// A look is how a table and its server were at an audit. The server numbers a table's inserts and
// mutations in one sequence, and a part's name has the block numbers of those that made it.
type look struct {
	Started int64  `json:"started,omitempty"` // when the server did, in seconds since 1970
	Shape   uint32 `json:"shape,omitempty"`   // a checksum of the table's definition
	Columns int    `json:"columns,omitempty"` // less those that the sink has added, so only a DROP COLUMN lowers it

	// Altering says that a change of the definition was under way, or that its mutation had yet to show.
	Altering bool `json:"altering,omitempty"`

	// These count from 1, and are 0 for an empty table.
	First    int64 `json:"first,omitempty"`
	Newest   int64 `json:"newest,omitempty"`
	Mutation int64 `json:"mutation,omitempty"`

	// Patched counts the rows of lightweight updates, which show in no name until a merge applies them.
	Patched int64 `json:"patched,omitempty"`

	// Kept is what the table had. Under a TTL it is what would outlast each of the horizons, counted from At.
	Kept [len(horizons)]tally `json:"kept,omitzero"`
	At   int64                `json:"at,omitempty"`

	// Added is what the partition's owners have inserted since, from any partition.
	Added tally `json:"added,omitzero"`

	Digest uint32 `json:"digest,omitempty"` // of the versions that a mirror showed, or 0
	Ends   int64  `json:"ends,omitempty"`   // the sum of a mirror's last offsets, which only the sink's inserts raise
	Strays int64  `json:"strays,omitempty"` // rows that lack what the sink gives each of its own
}

// A tally counts rows, and the block numbers that their parts cover. No merge lowers the second.
type tally struct {
	Rows   int64 `json:"rows,omitempty"`
	Blocks int64 `json:"blocks,omitempty"`
}

// horizons are in seconds. An audit goes by the first that has not passed, however long the sink was away.
var horizons = [...]int64{0, 1 << 6, 1 << 10, 1 << 14, 1 << 18, 1 << 22}

// after returns the look to keep in place of an earlier one.
func (s survey) after(earlier look) look {
	l := s.look
	if s.converting && (l.Shape != earlier.Shape || earlier.Altering) && l.Mutation <= earlier.Mutation {
		l.Altering = true
	}
	if l.Shape != earlier.Shape {
		l.Mutation = max(l.Mutation, l.Newest)
	} else if l.Newest >= earlier.Newest {
		l.Mutation = max(l.Mutation, earlier.Mutation)
	}
	if l.Patched == uncounted {
		l.Patched = earlier.Patched
	}
	if sameStart(l.Started, earlier.Started) {
		l.Started = earlier.Started
	}
	return l
}

// sameStart allows for the rounding of a server's clock and of its uptime.
func sameStart(a, b int64) bool { return max(a-b, b-a) <= 2 }

// uncounted is the number of patched rows in a table that changed while they were being counted.
const uncounted = -1

// A part is one that has rows to show.
type part struct {
	First, Last, Mutation int64
	Rows                  []int64 // that outlast each horizon, or all
}

// parts needs no grant on system.parts.
func (t *table) parts(ctx context.Context, now int64) ([]part, error) {
	counts := []string{"count()"}
	if len(t.expiries()) > 0 {
		counts = nil
		for _, horizon := range horizons {
			counts = append(counts, "countIf(NOT "+t.expiredBy(now+horizon)+")")
		}
	}
	return query[part](ctx, t.server, `
		SELECT toInt64(_weir_s[2]) + {from0:Bool} AS first, toInt64(_weir_s[3]) + {from0:Bool} AS last,
			if(_weir_s[5] = '', 0, toInt64OrZero(_weir_s[5]) + {from0:Bool}) AS mutation, _weir_n AS rows
		FROM (SELECT splitByChar('_', _part) AS _weir_s, [`+strings.Join(counts, ", ")+`] AS _weir_n FROM `+quote(t.name)+` GROUP BY _part)`,
		values{"from0": fmt.Sprint(t.replicated())})
}

// covered counts the block numbers up to a limit that parts cover.
func covered(parts []part, limit int64) (n int64) {
	for _, p := range parts {
		n += max(min(p.Last, limit)-p.First+1, 0)
	}
	return n
}

// activity is what system.tables says of the work on a table. An older server lacks the counts of mutations.
type activity struct {
	Rows      int64  `json:"total_rows"` // with those that are deleted, and those of patches
	Statement string `json:"create_table_query"`
	Mutations int    `json:"active_on_fly_data_mutations"`
	Retypes   int    `json:"active_on_fly_alter_mutations"`
	Renames   int    `json:"active_on_fly_metadata_mutations"`
}

func (t *table) activity(ctx context.Context) (a activity, now int64, err error) {
	type entry struct {
		activity
		Now int64
	}
	found, err := query[entry](ctx, t.server, `SELECT COLUMNS('^(total_rows|create_table_query|active_on_fly_.*)$'), toInt64(now()) AS now
		FROM system.tables WHERE database = currentDatabase() AND name = {table:String}`, values{"table": t.name})
	if len(found) == 0 { // the next query says that the table has gone
		return a, 0, err
	}
	return found[0].activity, found[0].Now, nil
}

// look returns a survey with no holdings.
func (t *table) look(ctx context.Context) (s survey, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot look at the parts of table %q: %w", t.name, err)
		}
	}()
	before, now, err := t.activity(ctx)
	if err != nil {
		return s, err
	}
	if s.parts, err = t.parts(ctx, now); err != nil {
		return s, err
	}
	stored, err := queryRow[tally](ctx, t.server, "SELECT count() AS rows FROM "+quote(t.name)+" SETTINGS apply_deleted_mask = 0", nil)
	if err != nil {
		return s, err
	}
	after, _, err := t.activity(ctx)
	if err != nil {
		return s, err
	}
	s.look = lookAt(s.parts)
	_, rewriting := t.rewriteUnderWay()
	s.Started, s.Shape, s.Columns = t.started, t.shape(), t.givenColumns()
	s.Altering = rewriting || after.Statement != t.Statement
	s.converting = before.Retypes+before.Renames+after.Retypes+after.Renames > 0
	s.Patched = max(after.Rows-stored.Rows, 0)
	if before != after {
		s.Patched = uncounted
	}
	// A mutation counts once it has reached all parts. The server goes on calling it active for a while.
	unreached := func(p part) bool { return max(p.First, p.Mutation) < s.Mutation }
	if (s.converting || before.Mutations+after.Mutations > 0) && slices.ContainsFunc(s.parts, unreached) {
		s.Mutation = 0
	}
	if len(t.expiries()) > 0 {
		s.At = now
	}
	return s, nil
}

func lookAt(parts []part) (l look) {
	for _, p := range parts {
		if l.First == 0 || p.First < l.First {
			l.First = p.First
		}
		l.Newest, l.Mutation = max(l.Newest, p.Last), max(l.Mutation, p.Mutation)
		for i, rows := range p.Rows {
			if rows > 0 {
				l.Kept[i].Rows += rows
				l.Kept[i].Blocks += p.Last - p.First + 1
			}
		}
	}
	return l
}

func (t *table) shape() uint32 { return crc32.ChecksumIEEE([]byte(t.Statement)) }

func (t *table) givenColumns() (n int) {
	for _, c := range t.columns {
		if !strings.HasPrefix(c.name, copyPrefix) {
			n++
		}
	}
	for _, note := range t.notes {
		n -= len(note.Added)
	}
	return n
}
