package verify

import (
	"slices"

	"github.com/weirstreams/weir/apps/weir/internal/scalar"
)

// A match says which row an item of a collection stands for: none if it is a stray.
type match struct {
	row    *expectedRow
	equal  bool
	repeat bool // another item has the row
}

// A group is the rows that look alike. A user's id need not be unique, nor a whole value.
type group struct {
	rows []*expectedRow
	from int // those before are taken
}

func (g *group) take(fits func(*expectedRow) bool) *expectedRow {
	for g.from < len(g.rows) && g.rows[g.from].taken {
		g.from++
	}
	for _, row := range g.rows[g.from:] {
		if !row.taken && fits(row) {
			row.taken = true
			return row
		}
	}
	return nil
}

// match pairs equal items first, so that an old copy beside the right one is the double.
func (n *nest) match(parent scalar.Key, rows []*expectedRow, items []value) []match {
	if len(items) == 0 {
		return nil
	}
	byValue := n.report.Identity == ByValue
	label := func(v *value) scalar.Key {
		if byValue {
			return n.digest(v)
		}
		return n.identity.of(v, parent)
	}
	groups := make(map[scalar.Key]*group, len(rows))
	groupOf := func(label scalar.Key) *group {
		if groups[label] == nil {
			groups[label] = &group{}
		}
		return groups[label]
	}
	for _, row := range rows {
		key := row.key
		if n.report.Identity != ByKeyField {
			key = label(&row.value)
		}
		g := groupOf(key)
		g.rows = append(g.rows, row)
	}
	equals := func(i int) func(*expectedRow) bool {
		return func(row *expectedRow) bool { return n.differ(&row.value, &items[i]) == nil }
	}

	matches := make([]match, len(items))
	for i := range items {
		row := groupOf(label(&items[i])).take(equals(i))
		matches[i] = match{row: row, equal: row != nil}
	}
	all := group{rows: rows}
	for i := range items {
		m := &matches[i]
		if m.row != nil {
			continue
		}
		alike, original := groupOf(label(&items[i])), 0
		if byValue {
			// Equal values have two digests if their schemas show them differently.
			m.row, original = all.take(equals(i)), slices.IndexFunc(alike.rows, equals(i))
			m.equal = m.row != nil
		} else {
			m.row = alike.take(func(*expectedRow) bool { return true })
		}
		if m.row == nil && original >= 0 && len(alike.rows) > 0 {
			m.row, m.repeat = alike.rows[original], true
		}
	}
	return matches
}

// order leaves ties open, since other programs do not break them by key.
func (n *nest) order(a, b *expectedRow) int {
	for i, term := range n.spec.OrderBy {
		if order, _ := scalar.Compare(a.order[i], b.order[i]); order != 0 && term.Descending {
			return -order
		} else if order != 0 {
			return order
		}
	}
	return 0
}

// digest is the same for nearly all values that are equal, and spares comparing each with each.
func (n *nest) digest(v *value) scalar.Key {
	if v.form != object {
		return scalar.KeyOf(v.appendLeaves(nil)...)
	}
	var leaves []scalar.Value
	for i := range v.parts {
		if part := &v.parts[i]; n.compares(part.name) && n.input.names.has(part.name) && !n.equality.blank(part, part.field) {
			leaves = part.appendLeaves(leaves)
		}
	}
	return scalar.KeyOf(leaves...)
}

// differ compares a row with an item of the output, apart from what is nested in them.
func (n *nest) differ(want, got *value) *difference {
	e := &n.equality
	if want.form != object || got.form != object {
		return e.differ(want, got)
	}
	for i := range want.parts {
		w := &want.parts[i]
		if !n.compares(w.name) {
			continue
		}
		g := got.member(w.name)
		if g == nil && !e.blank(w, w.field) && !n.input.dropped(w.name) {
			return &difference{w.name, w, nil}
		} else if g == nil {
			continue
		}
		d := e.differ(w, g)
		if d != nil && n.input.retyped(w) {
			d = e.differRetyped(w, g)
		}
		if d != nil {
			return d.under(w.name)
		}
	}
	for i := range got.parts {
		g := &got.parts[i]
		known := n.input.names.has(g.name) || n.input.dropped(g.name) // compaction may have left no row that has it
		if n.fills(g.name) || !known || n.keeps(g.name) && want.member(g.name) != nil {
			continue
		}
		if !e.blank(g, g.field) && !e.blank(g, n.input.field(g.name)) {
			return &difference{g.name, nil, g}
		}
	}
	return nil
}
