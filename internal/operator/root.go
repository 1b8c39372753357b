package operator

import (
	"cmp"
	"fmt"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/state"
)

// A root is the part of a table's first step that tracks its changed keys.
type root struct {
	store *state.Store // nil if nothing looks the table up
	eager bool
	alone bool // it has no store, and no step reads both it and another root

	outputs *task.Revisions // if it has no store, and is not eager

	marks marks
	owed  owed
	held  map[string]mark // keys that failed to settle, and are not among the marks

	changed bool // at the key that is being settled
	current mark
}

// A Root is the first step of a table: where its changes come in.
type Root[K any] struct {
	root
	settler *Settler[K]

	// History stands between the step and its rows in the store.
	History *History
}

// NewRoot makes the step give a table, whose rows load finds by their key's
// canonical bytes.
func NewRoot[K, V any](scope *plan.Scope, load func(id []byte, row *Row[V]) error) (*Root[K], error) {
	history, err := openHistory(scope)
	if err != nil {
		return nil, err
	}
	r := &Root[K]{settler: settlerOf[K](scope), root: root{eager: scope.Eager}, History: history}
	r.settler.roots = append(r.settler.roots, &r.root)
	scope.Provide(&Cell[K, V]{
		Settler: r.settler,
		dial:    &history.dial,
		Changed: func() bool { return r.changed },
		Existed: func() (bool, error) { return r.current.existed, nil },
		Load: func(row *Row[V]) error {
			scope.Enter()
			err := load(r.settler.ID, row)
			if r.changed {
				row.Time = max(row.Time, r.current.time)
			}
			return err
		},
	})
	if !scope.Stored {
		r.alone = !scope.Eager || !scope.FeedsJoin()
		if !scope.Eager {
			r.outputs = scope.Task.Revisions()
		}
		return r, nil
	}
	r.store = scope.Store()
	scope.Task.CountPending(func() task.Pending {
		return task.Pending{Keys: int64(r.marks.marked), HeldBack: int64(len(r.held))}
	})
	if err := cmp.Or(r.owed.load(r.store, &r.marks), r.loadHeld()); err != nil {
		return nil, fmt.Errorf("%s: changelog %q: %w", scope.Label, scope.Changelog(), err)
	}
	return r, nil
}

// Touch notes that the row of a key, which may be nil if it was never decoded,
// has changed. Existed says whether there may have been a row before.
func (r *Root[K]) Touch(id []byte, key *K, existed bool, time int64) error {
	return r.settler.touch(&r.root, id, key, mark{existed: existed, time: time})
}

func (r *root) remember(id []byte, m mark) {
	e := r.marks.find(id)
	if e.has(flagMarked) {
		m = m.after(e.mark(), true)
	} else {
		m = m.after(r.release(id))
	}
	r.marks.set(id, e, m)
}

func (r *root) isMarked(id []byte) bool { return r.marks.find(id).has(flagMarked) }

// take makes a key the current one, and no longer owed.
func (r *root) take(id []byte) {
	r.current, r.changed = r.marks.take(id)
	if !r.changed {
		r.current, r.changed = r.release(id)
	}
}
