package flow

import (
	"fmt"

	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/internal/graph"
	"github.com/weirstreams/weir/state"
)

// markSize estimates what a mark takes in memory, apart from its key.
const markSize = 80

// A mark says that a key has changed and not yet settled.
type mark struct {
	time    int64
	existed bool // before the first of those changes
	owed    bool // the store has a row that says so
	stale   bool // that row is out of date

	reported bool // it failed to settle, which was told, and has not changed since
}

// The flags of an owed key in the store.
const (
	flagExisted = 1 << iota
	flagReported
)

// after merges a change into the earlier ones, if there were any.
func (m mark) after(earlier mark, merge bool) mark {
	if !merge {
		return m
	}
	earlier.stale = earlier.stale || earlier.reported || m.time != earlier.time
	earlier.time, earlier.reported = m.time, false
	return earlier
}

// A root is the part of a table's first step that tracks its changed keys.
type root struct {
	store *state.Store // nil if nothing looks the table up
	eager bool
	alone bool // it has no store, and no step reads both it and another root

	outputs *engine.Revisions // if it has no store, and is not eager

	marks map[string]*mark
	held  map[string]mark // keys that failed to settle, and are not among the marks
	bytes int

	key, value []byte

	changed bool // at the key that is being settled
	current mark
}

// A Root is the first step of a table: where its changes come in.
type Root[K any] struct {
	root
	settler *Settler[K]
}

// NewRoot makes the step give a table, whose rows load finds by their key's
// canonical bytes.
func NewRoot[K, V any](scope *graph.Scope, load func(id []byte, row *Row[V]) error) (*Root[K], error) {
	r := &Root[K]{settler: settlerOf[K](scope), root: root{eager: scope.Eager, marks: map[string]*mark{}}}
	r.settler.roots = append(r.settler.roots, &r.root)
	scope.Provide(&Cell[K, V]{
		Settler: r.settler,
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
	if err := r.loadOwed(); err != nil {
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
	if earlier := r.marks[string(id)]; earlier != nil {
		*earlier = m.after(*earlier, true)
		return
	}
	r.marks[string(id)] = new(m.after(r.release(id)))
	r.bytes += markSize + len(id)
}

// take makes a key the current one, and no longer owed.
func (r *root) take(id []byte) {
	if m := r.marks[string(id)]; m != nil {
		r.current, r.changed = *m, true
		delete(r.marks, string(id))
		r.bytes -= markSize + len(id)
	} else {
		r.current, r.changed = r.release(id)
	}
	if r.current.owed {
		r.erase(id)
	}
}

func (r *root) erase(id []byte) {
	r.key = append(append(r.key[:0], tagOwed), id...)
	r.store.Put(r.key, nil)
}

// recordOwed puts the keys that did not settle in the store, and so in the
// changelog, so that whoever runs the task next settles them.
func (r *root) recordOwed() {
	for id, m := range r.marks {
		if !m.owed || m.stale {
			r.record(id, m)
		}
	}
}

func (r *root) record(id string, m *mark) {
	m.owed, m.stale = true, false
	var flags byte
	if m.existed {
		flags |= flagExisted
	}
	if m.reported {
		flags |= flagReported
	}
	if r.value = AppendStamp(r.value[:0], m.time); flags != 0 {
		r.value = append(r.value, flags)
	}
	r.key = append(append(r.key[:0], tagOwed), id...)
	r.store.Put(r.key, r.value)
}

func (r *root) loadOwed() error {
	return r.store.Scan([]byte{tagOwed}, func(key, value []byte) error {
		time, rest, err := CutStamp(value)
		if err != nil {
			return fmt.Errorf("key %s: %w", engine.Quote(key), err)
		}
		var flags byte
		if len(rest) > 0 {
			flags = rest[0]
		}
		r.remember(key[1:], mark{time: time, existed: flags&flagExisted != 0, reported: flags&flagReported != 0, owed: true})
		return nil
	})
}
