package operator

import (
	"github.com/weirstreams/weir/internal/plan"
)

// A Row is what a table holds for one key.
type Row[V any] struct {
	Value   V
	Present bool
	Time    int64  // for an absent row, when it was deleted, if that was just now
	Raw     []byte // as in a Message
}

// A Cell is a table as seen at the key that is being settled. A row is worked
// out only if it is asked for, and then once: a list of children is not built
// for a parent that does not exist, nor built again for each join.
type Cell[K, V any] struct {
	Settler *Settler[K]

	// Changed reports whether the row may have changed since it last settled.
	Changed func() bool

	// Existed, asked only of a changed row, reports whether it may have been
	// present then. Erring towards yes costs a needless tombstone, and erring
	// towards no would leave a stale row downstream, so it is never worked out
	// by running a user's function on an old value.
	Existed func() (bool, error)

	// Load works the row out. Its argument starts as the zero Row.
	Load func(*Row[V]) error

	row   Row[V]
	epoch uint64
	dial  *dial // of a root: the time that Load reads it at
}

// Table returns the cell of one of the step's parents.
func Table[K, V any](scope *plan.Scope, parent int) *Cell[K, V] {
	return as[*Cell[K, V]](scope.Parent(parent))
}

// Row returns the current row, which is read-only.
func (c *Cell[K, V]) Row() (*Row[V], error) {
	if c.epoch == c.Settler.epoch {
		return &c.row, nil
	}
	c.row, c.epoch = Row[V]{}, c.Settler.epoch
	return &c.row, c.Load(&c.row)
}

// Lookup returns the row that the table has now for any key, which is read-only.
// A step that calls it is of the kind plan.Lookup.
func (c *Cell[K, V]) Lookup(id []byte, key K) (Row[V], error) {
	// While the settler is busy, the stream comes from one of its tables. No step
	// on the way changes the key, but one may have changed this table's row.
	s := c.Settler
	s.epoch++
	if !s.busy {
		s.ID, s.Key = append(s.ID[:0], id...), key
		for _, r := range s.roots {
			r.changed = false
		}
	}
	row, err := c.Row()
	s.epoch++ // the key that is settling may yet change this row, or need another version
	return *row, err
}

// Had reports whether the row may have been present when the key last settled.
func (c *Cell[K, V]) Had() (bool, error) {
	if c.Changed() {
		return c.Existed()
	}
	row, err := c.Row()
	return row.Present, err
}

// OnChange has take called with each changed row, as its key settles.
func (c *Cell[K, V]) OnChange(take func(key K, row *Row[V]) error) {
	c.Settler.leaves = append(c.Settler.leaves, func() error {
		if !c.Changed() {
			return nil
		}
		row, err := c.Row()
		if err != nil {
			return err
		}
		if !row.Present {
			if existed, err := c.Existed(); !existed || err != nil {
				return err
			}
		}
		return take(c.Settler.Key, row)
	})
}

// ToStream declares n as the step that gives a table's changes as a stream.
func ToStream[K, V any](in plan.Edge[K, V], n *plan.Node) plan.Edge[K, V] {
	n.Wire = func(scope *plan.Scope) error {
		out := NewPipe[K, V](scope)
		var m Message[K, V]
		Table[K, V](scope, 0).OnChange(func(key K, row *Row[V]) error {
			m = Message[K, V]{Key: key, Value: row.Value, NullValue: !row.Present, Time: row.Time, Headers: scope.Task.Trace(), Raw: row.Raw}
			return out.Send(&m)
		})
		return nil
	}
	return in.At(in.Then(n))
}
