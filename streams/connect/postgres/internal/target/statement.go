package target

import (
	"fmt"
	"slices"

	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

type statement struct {
	sql        string
	parameters [][]byte

	// upsert may be run in place of an insertion.
	upsert string

	// A write that is tallied gives the number of its rows, and then how it has changed the table's tally.
	// Any other has a query for the tally of its keys, or a statement that lists them. Those take only the keys' parameters.
	tallied     bool
	tally, list string
	keys        int
	deletes     bool

	// A write is for some number of rows. If it reports fewer, the query skipped finds any that is not as it should be.
	rows    int64
	skipped string

	// objection is set for a query, and refuses the rows if that finds anything.
	objection error
}

// statements has a write for each layout among the last rows of their keys. Its error is some row's fault.
func (w *write) statements(some []rows.Row) ([]statement, error) {
	latest, err := w.latest(some)
	if err != nil {
		return nil, err
	}
	var groups [][]*rows.Row
	for _, row := range latest {
		i := len(groups) - 1
		if i < 0 || groups[i][0].Layout != row.Layout {
			i = slices.IndexFunc(groups, func(g []*rows.Row) bool { return g[0].Layout == row.Layout })
			if i < 0 || w.inOrder {
				i, groups = len(groups), append(groups, nil)
			}
		}
		groups[i] = append(groups[i], row)
	}
	var statements []statement
	for _, group := range groups {
		var bindings []binding
		p := w.plans[group[0].Layout]
		s := statement{rows: int64(len(group)), keys: len(p.key), deletes: group[0].Deleted}
		if s.deletes {
			s.sql, bindings = p.deletion(w.name)
			s.skipped = p.leftovers(w.name)
		} else {
			s.sql, bindings = p.insertion(w.name)
			s.skipped = p.omissions(w.name)
			s.upsert = s.sql + p.onConflict(w.filled())
		}
		w.account(&s, p)
		for _, b := range bindings {
			parameter, err := b.parameter(group)
			if err != nil {
				return nil, err
			}
			s.parameters = append(s.parameters, parameter)
			if b.Base == "interval" && b.Modifier >= 0 {
				statements = append(statements, b.roundingCheck(parameter))
			}
		}
		statements = append(statements, s)
	}
	return statements, nil
}

// account has a write keep up what audits go by, in the cheapest way that the table allows.
func (w *write) account(s *statement, p *plan) {
	const whole = "WITH written (hash) AS (%s RETURNING %s) SELECT count(*), %scount(*), coalesce(bit_xor(hash), 0) FROM written"
	switch hash := w.scope.hash("target"); {
	case w.scope.listing != unlisted:
		s.list = w.listWritten(p, s.deletes)
	case w.scope.triggered:
		s.tally = fmt.Sprintf("SELECT %s FROM %s stored WHERE %s", w.scope.tallyOf(), w.name, p.keyIsSent())
	case s.deletes:
		s.tallied, s.sql = true, fmt.Sprintf(whole, s.sql, hash, "-")
	default:
		s.tallied, s.sql = true, fmt.Sprintf(whole, s.sql, hash, "")
		s.upsert = fmt.Sprintf(`
			WITH written (hash, former) AS (%s RETURNING %s, %s)
			SELECT count(*), count(*) - count(former), coalesce(bit_xor(hash # coalesce(former, 0)), 0) FROM written`,
			s.upsert, hash, p.formerHash(w.name, w.scope, w.catalog.shape.partitioned))
	}
}

// roundingCheck leaves it to the server, for a type that has too many spellings to count the digits of.
func (b *binding) roundingCheck(parameter []byte) statement {
	return statement{
		sql:        fmt.Sprintf("SELECT FROM unnest($1::text[]) v WHERE v::%[1]s <> v::%[1]s::%s::%[1]s LIMIT 1", b.Cast, b.Declared),
		parameters: [][]byte{parameter},
		objection:  b.wouldRound(),
	}
}

// latest keeps the last row of each key, in order: an upsert may not touch a row twice.
func (w *write) latest(some []rows.Row) (kept []*rows.Row, err error) {
	seen := make(map[string]bool, len(some))
	kept = make([]*rows.Row, 0, len(some))
	var key []byte
	for i := len(some) - 1; i >= 0; i-- {
		row := &some[i]
		if key, err = w.plans[row.Layout].appendKey(key[:0], row); err != nil {
			return nil, err
		}
		if !seen[string(key)] {
			seen[string(key)], kept = true, append(kept, row)
		}
	}
	slices.Reverse(kept)
	return kept, nil
}
