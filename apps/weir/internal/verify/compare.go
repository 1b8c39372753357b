package verify

import (
	"fmt"
	"slices"

	"github.com/weirstreams/weir/apps/weir/internal/scalar"
)

// A comparer finds where the output differs from what it should hold.
type comparer struct{ *check }

// A place is where an item is, or should be.
type place struct{ family, parent scalar.Key }

// An expectedRow is a node, decoded.
type expectedRow struct {
	value
	key   scalar.Key
	nests []byte
	order []scalar.Value
	taken bool // by an item of the output
}

func (c comparer) expected(n *nest, from node) *expectedRow {
	key, packed, nests := from.split()
	row := c.schemas.unpack(packed)
	w := &expectedRow{value: decode(row), key: key, nests: nests}
	n.renameRow(&w.value)
	for _, field := range n.orderBy {
		w.order = append(w.order, field.Operand(row))
	}
	return w
}

func (c comparer) compare(root *nest, families, output run) {
	step, finish := c.stage("comparing", families.entries)
	defer finish()
	got := c.disk.open(output)
	defer got.close()
	family := func() *value {
		v := decode(c.schemas.unpack(got.value))
		root.rename(&v)
		return &v
	}
	stray := func() {
		if len(got.value) > 0 {
			c.stray(root, place{family: got.key}, got.key, family())
		}
	}
	c.disk.each(families, func(key scalar.Key, want []byte) {
		step()
		if node(want).dropped() {
			return
		}
		for ; got.ok && got.key < key; got.next() {
			stray()
		}
		at := place{family: key}
		if !got.at(key) {
			c.missing(root, at, c.expected(root, want))
			return
		}
		if len(got.value) > 0 { // or else it has been reported as unreadable
			c.pair(root, at, c.expected(root, want), family())
		}
		got.next()
	})
	for ; got.ok; got.next() {
		stray()
	}
}

func (c comparer) missing(n *nest, at place, want *expectedRow) {
	n.report.Expected++
	c.note(n, Missing, at, want.key, "")
	c.descend(n, place{at.family, want.key}, want, nil)
}

func (c comparer) stray(n *nest, at place, key scalar.Key, got *value) {
	var detail string
	if key == "" {
		detail = got.String()
	}
	c.note(n, Stray, at, key, detail)
	for _, inner := range n.nests {
		items, _ := inner.items(got)
		for i := range items {
			c.stray(inner, place{at.family, key}, inner.identity.of(&items[i], key), &items[i])
		}
	}
}

// pair compares a row with the item that stands for it.
func (c comparer) pair(n *nest, at place, want *expectedRow, got *value) {
	n.report.Expected++
	if d := n.differ(&want.value, got); d != nil {
		c.note(n, Stale, at, want.key, d.String())
	}
	c.descend(n, place{at.family, want.key}, want, got)
}

// descend compares what is nested in a row and in its item, which is nil if it is missing.
func (c comparer) descend(n *nest, at place, want *expectedRow, got *value) {
	rest := want.nests
	for _, inner := range n.nests {
		var nodes []node
		nodes, rest = cutNest(rest)
		rows := make([]*expectedRow, len(nodes))
		for i := range nodes {
			rows[i] = c.expected(inner, nodes[i])
		}
		switch items, inMap := inner.items(got); {
		case !inner.spec.Lookup:
			c.collection(inner, at, rows, items, inMap)
		case len(rows) > 0 && len(items) > 0:
			c.pair(inner, at, rows[0], &items[0])
		case len(rows) > 0:
			c.missing(inner, at, rows[0])
		case len(items) > 0:
			c.stray(inner, at, "", &items[0])
		}
	}
}

func (c comparer) collection(n *nest, at place, rows []*expectedRow, items []value, inMap bool) {
	// Rows that look alike in the output are matched in this order, so they cannot seem out of it.
	slices.SortStableFunc(rows, n.order)
	var previous *expectedRow
	ordered := !inMap // so far; a map has no order to check
	for i, m := range n.match(at.parent, rows, items) {
		switch {
		case m.row == nil:
			c.stray(n, at, n.identity.of(&items[i], at.parent), &items[i])
			continue
		case m.repeat:
			c.note(n, Doubled, at, m.row.key, "")
			continue
		case !m.equal: // its place in the list follows its old values
		case ordered && previous != nil && n.order(previous, m.row) > 0:
			c.note(n, Unordered, at, m.row.key, fmt.Sprintf("it should come before %v", previous.key))
			ordered = false
		default:
			previous = m.row
		}
		c.pair(n, at, m.row, &items[i])
	}
	for _, row := range rows {
		if !row.taken {
			c.missing(n, at, row)
		}
	}
}
