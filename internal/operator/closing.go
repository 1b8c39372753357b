package operator

import (
	"slices"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// A closer is a WindowTable, whatever its accumulators.
type closer interface {
	// closedUpTo returns the latest end of a window that takes no more records.
	closedUpTo() int64

	// isOpen reports whether a window has yet to be shut.
	isOpen(id []byte) (bool, error)

	// shut takes a window off the table's lists, and marks its final result.
	shut(id []byte, onAgenda bool) error
}

// A closing ends the windows of one table, or of all that are joined. Those end
// together, once the last has closed the window: a side that expired sooner would
// read as deleted when the other next changed.
//
// To expire is not to be deleted. The steps forget the row, and no change flows.
type closing[K any] struct {
	settler *Settler[K]
	joined  bool
	nodes   []*plan.Node
	tables  []closer

	waits   []func(id []byte) (bool, error) // whether a step still holds a change
	forgets []func(id []byte) error
}

func (s *Settler[K]) closingFor(scope *plan.Scope) *closing[K] {
	joined := scope.FeedsJoin()
	i := slices.IndexFunc(s.closings, func(c *closing[K]) bool { return joined && c.joined })
	if i < 0 {
		i, s.closings = len(s.closings), append(s.closings, &closing[K]{settler: s, joined: joined})
	}
	c := s.closings[i]
	c.nodes = append(c.nodes, scope.Node)
	return c
}

// closingOf returns what ends a table's rows, or nil if they may change at any time.
func (s *Settler[K]) closingOf(table *plan.Node) *closing[K] {
	if !madeOfWindows(table) {
		return nil
	}
	for !table.Wraps {
		table = table.Parents[0]
	}
	return s.closings[slices.IndexFunc(s.closings, func(c *closing[K]) bool { return slices.Contains(c.nodes, table) })]
}

// followsParents reports whether a table changes only after one of its parents has.
func followsParents(n *plan.Node) bool {
	return n.Table && (n.Kind == plan.Join || n.Kind == plan.Plain && !n.Stores || n.Follows)
}

func madeOfWindows(n *plan.Node) bool {
	return n.Wraps && n.Kind == plan.Root ||
		followsParents(n) && !slices.ContainsFunc(n.Parents, func(p *plan.Node) bool { return !madeOfWindows(p) })
}

// outlivesClosing reports whether a table is joined to one whose rows may change at
// any time, and must then find this one's.
func outlivesClosing(s *plan.Step) bool {
	return slices.ContainsFunc(s.Children, func(c *plan.Step) bool {
		return c.Kind == plan.Join && !madeOfWindows(c.Node) || followsParents(c.Node) && outlivesClosing(c)
	})
}

func (c *closing[K]) horizon() int64 {
	end := int64(task.Never)
	for _, t := range c.tables {
		end = min(end, t.closedUpTo())
	}
	return end
}

// close ends a window that has just come off the agenda of one of the tables.
func (c *closing[K]) close(due closer, id []byte) (err error) {
	for _, t := range c.tables {
		onAgenda := false
		if t != due {
			onAgenda, err = t.isOpen(id)
		}
		if onAgenda || t == due {
			err = t.shut(id, onAgenda)
		}
		if err != nil {
			return err
		}
	}
	if err := c.settler.settleNow(id); err != nil {
		return err
	}
	return c.forget(id)
}

// forget expires a window that is shut, unless a change to it has yet to flow.
func (c *closing[K]) forget(id []byte) error {
	if c.settler.owes(id) {
		return nil
	}
	for _, waits := range c.waits {
		if waiting, err := waits(id); waiting || err != nil {
			return err
		}
	}
	for _, forget := range c.forgets {
		if err := forget(id); err != nil {
			return err
		}
	}
	return nil
}

// sweep expires a window whose last change has flowed only after it was shut.
func (s *Settler[K]) sweep(id []byte) error {
	for _, c := range s.closings {
		if err := c.sweep(id); err != nil {
			return err
		}
	}
	return nil
}

func (c *closing[K]) sweep(id []byte) error {
	if _, s, err := CutSpan(id); err != nil || s.End > c.horizon() {
		return err
	}
	for _, t := range c.tables {
		if open, err := t.isOpen(id); open || err != nil {
			return err
		}
	}
	return c.forget(id)
}

// ForgetExpired deletes a step's row for each window of its parent that expires,
// unless a join still needs it. The step's store has its rows under RowKey.
func (c *Cell[K, V]) ForgetExpired(scope *plan.Scope) {
	closing := c.Settler.closingOf(scope.Parents[0])
	if closing == nil || outlivesClosing(scope.Step) {
		return
	}
	var key []byte
	closing.forgets = append(closing.forgets, func(id []byte) error {
		key = RowKey(key, id)
		stored, err := scope.Store().Get(key)
		if stored != nil {
			scope.Store().Put(key, nil)
		}
		return err
	})
}
