package table

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// A Row is what a table holds for one key.
type Row[V any] struct {
	Value   V
	Present bool
	Time    int64  // for an absent row, when it was deleted, if that was just now
	Raw     []byte // as in a Message
}

// A Key is a key whose rows are being worked out, for a flush or for a lookup.
type Key[K any] struct {
	Value K
	ID    []byte // its canonical bytes; never nil, which would stand for a null key

	changes   []change // that are being flushed, by root; none in a lookup
	rescanned *rescans // those of the leaf that gets its row whether or not that has changed
	version   uint64   // changes whenever a row that was worked out may no longer hold
}

// A View is a table as the steps after it see it, one key at a time. A row is worked
// out only if it is asked for, and then once: a list of children is not built
// for a parent that does not exist, nor built again for each join.
type View[K, V any] struct {
	Flusher *Flusher[K]

	// Changed reports whether the row may have changed since it was last flushed.
	Changed func(*Key[K]) bool

	// Existed, asked only of a changed row, reports whether it may have been
	// present then. Erring towards yes costs a needless tombstone, and erring
	// towards no would leave a stale row downstream, so it is never worked out
	// by running a user's function on an old value.
	Existed func(*Key[K]) (bool, error)

	// Load works the row out. That starts as the zero Row.
	Load func(*Key[K], *Row[V]) error

	row     Row[V]
	version uint64
	root    *root // if the table is one
}

// Parent returns the view of one of the step's parents.
func Parent[K, V any](scope *plan.Scope, parent int) *View[K, V] {
	return operator.As[*View[K, V]](scope.Parent(parent))
}

// Row returns a key's row, which is read-only.
func (c *View[K, V]) Row(key *Key[K]) (*Row[V], error) {
	if c.version == key.version {
		return &c.row, nil
	}
	c.row, c.version = Row[V]{}, key.version
	return &c.row, c.Load(key, &c.row)
}

// Lookup returns the row that the table has now for any key, which is read-only.
// A step that calls it is of the kind plan.Lookup.
func (c *View[K, V]) Lookup(id []byte, value K) (Row[V], error) {
	// During a flush the stream comes from one of these tables. No step on the way
	// changes the key, but one may have changed this table's row.
	f := c.Flusher
	key := &f.flushing
	if !f.busy {
		key = &f.lookedUp
		key.ID, key.Value = append(key.ID[:0], id...), value
	}
	f.renew(key)
	row, err := c.Row(key)
	f.renew(key) // the flush may yet change this row, or need it as of another time
	return *row, err
}

// Had reports whether the row may have been present when the key was last flushed.
func (c *View[K, V]) Had(key *Key[K]) (bool, error) {
	if c.Changed(key) {
		return c.Existed(key)
	}
	row, err := c.Row(key)
	return row.Present, err
}

// OnChange has take called with each changed row, as its key is flushed.
func (c *View[K, V]) OnChange(scope *plan.Scope, take func(*Key[K], *Row[V]) error) {
	rescans := openRescans(scope, c.Flusher)
	leaf := plan.Gated(scope, func(key *Key[K]) error {
		row, err := c.Row(key)
		if err != nil {
			return err
		}
		if !row.Present && !rescans.mayHaveUnknownRow(key.changes, c.Flusher.roots) {
			if existed, err := c.Existed(key); !existed || err != nil {
				return err
			}
		}
		return take(key, row)
	})
	c.Flusher.leaves = append(c.Flusher.leaves, func(key *Key[K]) error {
		if key.rescanned != nil && key.rescanned == rescans {
			return rescans.give(func() error { return c.giveAgain(key, leaf) })
		}
		if !c.Changed(key) || rescans.hold(key.ID, key.changes) {
			return nil
		}
		return leaf(key)
	})
}

// giveAgain dates a deletion at its commit, as nothing says when the row went.
func (c *View[K, V]) giveAgain(key *Key[K], leaf func(*Key[K]) error) error {
	row, err := c.Row(key)
	if err != nil {
		return err
	}
	if !row.Present {
		row.Time = task.NoTimestamp
	}
	return leaf(key)
}

// inspect reads a root's store through its Load, so the test driver need not know each format.
func (c *View[K, V]) inspect(id, _ []byte) (key K, value V, err error) {
	if key, err = c.Flusher.keys.Decode(id); err != nil {
		return key, value, err
	}
	row, err := c.Lookup(id, key)
	if !row.Present && err == nil {
		err = operator.ErrNoRow
	}
	return key, row.Value, err
}

func (c *View[K, V]) rootOf() *root { return c.root }

func (c *View[K, V]) lookupTime() *lookupTime { return c.root.lookupTime }

// LookupAt is Lookup with the tables as they were at some time.
func (c *View[K, V]) LookupAt(past LookupTimes, time int64, id []byte, key K) (Row[V], error) {
	past.set(time)
	defer past.set(task.Never)
	return c.Lookup(id, key)
}

// forgetExpired deletes a step's row for each window of its parent that expires,
// unless a join still needs it. The step's store has its rows under RowKey.
func (c *View[K, V]) forgetExpired(scope *plan.Scope) {
	closing := c.Flusher.closingOf(scope.Parents[0])
	if closing == nil || outlivesClosing(scope.Step) {
		return
	}
	var key []byte
	closing.forgets = append(closing.forgets, func(id []byte) error {
		key = operator.RowKey(key, id)
		stored, err := scope.Store.Get(key)
		if stored != nil {
			scope.Store.Put(key, nil)
		}
		return err
	})
}

// Derive declares a table whose rows follow from those present in another.
func Derive[K, V, W any](in plan.Edge[K, V], op string, f func(key K, from *Row[V], to *Row[W]) error) *plan.Node {
	return in.Then(&plan.Node{Op: op, Table: true, Wire: func(scope *plan.Scope) error {
		parent := Parent[K, V](scope, 0)
		scope.Provide(&View[K, W]{
			Flusher: parent.Flusher, Changed: parent.Changed, Existed: parent.Existed,
			Load: func(key *Key[K], to *Row[W]) error {
				from, err := parent.Row(key)
				to.Time = from.Time
				if err != nil || !from.Present {
					return err
				}
				scope.Enter()
				watch := operator.WatchValue(scope, &from.Value)
				return watch.End(f(key.Value, from, to))
			},
		})
		return nil
	}})
}

// ToStream declares n as the step that gives a table's changes as a stream.
func ToStream[K, V any](in plan.Edge[K, V], n *plan.Node) plan.Edge[K, V] {
	n.Wire = func(scope *plan.Scope) error {
		out := operator.NewPipe[K, V](scope)
		Parent[K, V](scope, 0).OnChange(scope, func(key *Key[K], row *Row[V]) error {
			return out.Give(operator.Message[K, V]{Key: key.Value, Value: row.Value, NullValue: !row.Present, Time: row.Time, Headers: scope.Task.Trace(), Raw: row.Raw})
		})
		return nil
	}
	return in.At(in.Then(n))
}
