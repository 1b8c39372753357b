package target

import (
	"fmt"
	"slices"

	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

type statement struct {
	sql        string
	parameters [][]byte

	// upsert may be run in place of an insertion. It gives the number of rows that it wrote, and of those that are new.
	upsert string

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
		s := statement{rows: int64(len(group))}
		if p := w.plans[group[0].Layout]; group[0].Deleted {
			s.sql, bindings = p.deletion(w.name)
			s.skipped = p.leftovers(w.name)
		} else {
			s.sql, bindings = p.insertion(w.name)
			s.skipped = p.omissions(w.name)
			s.upsert = fmt.Sprintf("WITH written (new) AS (%s%s RETURNING %s) SELECT count(*), count(*) FILTER (WHERE new) FROM written",
				s.sql, p.onConflict(w.filled()), p.isNew(w.name, w.catalog.shape.partitioned))
		}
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
