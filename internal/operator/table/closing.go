package table

import (
	"slices"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// A Closer is a WindowTable, whatever its accumulators.
type Closer interface {
	// ClosedUpTo returns the latest end of a window that takes no more records.
	ClosedUpTo() int64

	// IsOpen reports whether a window has yet to be shut.
	IsOpen(id []byte) (bool, error)

	// Shut takes a window off the table's lists, and marks its final result.
	Shut(id []byte, queued bool) error
}

// A Closing ends the windows of one table, or of all that are joined. Those end
// together, once the last has closed the window: a side that expired sooner would
// read as deleted when the other next changed.
//
// To expire is not to be deleted. The steps forget the row, and no change flows.
type Closing[K any] struct {
	flusher *Flusher[K]
	joined  bool
	nodes   []*plan.Node
	tables  []Closer

	waits   []func(id []byte) (bool, error) // whether a step still holds a change
	forgets []func(id []byte) error
}

// followsParents reports whether a table changes only after one of its parents has.
func followsParents(n *plan.Node) bool {
	return n.Table && (n.Kind == plan.Join || n.Kind == plan.Plain && !n.Stores || n.FollowsParent)
}

func madeOfWindows(n *plan.Node) bool {
	return n.WrapsKeys && n.Kind == plan.Root ||
		followsParents(n) && !slices.ContainsFunc(n.Parents, func(p *plan.Node) bool { return !madeOfWindows(p) })
}

// outlivesClosing reports whether a table is joined to one whose rows may change at
// any time, and must then find this one's.
func outlivesClosing(s *plan.Step) bool {
	return slices.ContainsFunc(s.Children, func(c *plan.Step) bool {
		return c.Kind == plan.Join && !madeOfWindows(c.Node) || followsParents(c.Node) && outlivesClosing(c)
	})
}

// ClosedUpTo returns the latest end of a window that all the tables have closed.
func (c *Closing[K]) ClosedUpTo() int64 {
	end := int64(task.Never)
	for _, t := range c.tables {
		end = min(end, t.ClosedUpTo())
	}
	return end
}

// Close ends a window that has just come off the timer queue of one of the tables.
func (c *Closing[K]) Close(due Closer, id []byte) (err error) {
	for _, t := range c.tables {
		queued := false
		if t != due {
			queued, err = t.IsOpen(id)
		}
		if queued || t == due {
			err = t.Shut(id, queued)
		}
		if err != nil {
			return err
		}
	}
	if err := c.flusher.flushNow(id); err != nil {
		return err
	}
	return c.forget(id)
}

// forget expires a window that is shut, unless a change to it has yet to flow.
func (c *Closing[K]) forget(id []byte) error {
	if c.flusher.isPending(id) {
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

func (c *Closing[K]) sweep(id []byte) error {
	if _, s, err := operator.CutSpan(id); err != nil || s.End > c.ClosedUpTo() {
		return err
	}
	for _, t := range c.tables {
		if open, err := t.IsOpen(id); open || err != nil {
			return err
		}
	}
	return c.forget(id)
}
