package target

import (
	"slices"

	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

type statement struct {
	sql        string
	onConflict string // follows the sql of an insertion
	parameters [][]byte
}

// statements has one for each layout among the last rows of their keys. Its error is some row's fault.
func (w *write) statements(some []rows.Row) ([]statement, error) {
	latest, err := w.latest(some)
	if err != nil {
		return nil, err
	}
	var groups [][]*rows.Row
	for _, row := range latest {
		i := len(groups) - 1
		if i < 0 || groups[i][0].Layout != row.Layout {
			if i = slices.IndexFunc(groups, func(g []*rows.Row) bool { return g[0].Layout == row.Layout }); i < 0 || w.inOrder {
				i, groups = len(groups), append(groups, nil)
			}
		}
		groups[i] = append(groups[i], row)
	}
	statements := make([]statement, len(groups))
	for i, group := range groups {
		var bindings []binding
		if p := w.plans[group[0].Layout]; group[0].Deleted {
			statements[i].sql, bindings = p.deletion(w.name)
		} else {
			statements[i].sql, bindings = p.insertion(w.name)
			statements[i].onConflict = p.onConflict(w.filled)
		}
		for _, b := range bindings {
			parameter, err := b.parameter(group)
			if err != nil {
				return nil, err
			}
			statements[i].parameters = append(statements[i].parameters, parameter)
		}
	}
	return statements, nil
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
