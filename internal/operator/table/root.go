package table

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/state"
)

// A root is the part of a table's first step that tracks its changed keys.
type root struct {
	index      int          // among those of its flusher
	store      *state.Store // nil if nothing looks the table up
	lookupTime *lookupTime  // the time that its rows are read at

	grouped   bool            // a row is made of all that is stored under its operator.GroupKey
	defers    bool            // its changes wait for the commit
	alone     bool            // it has no store, and no step reads both it and another root
	compactor *task.Compactor // if its changes should wait, but it has no store

	dirty    dirtyKeys
	pages    dirtyPages
	heldBack map[string]mark // keys that failed to flush, and are not among the marks
}

// A Root is the first step of a table: where its changes come in.
type Root[K any] struct {
	root
	scope   *plan.Scope
	flusher *Flusher[K]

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
	f := flusherOf[K](scope)
	r := &Root[K]{root: root{index: len(f.roots), grouped: scope.ReadsRows, lookupTime: &history.lookupTime}, scope: scope, flusher: f, History: history}
	f.roots, f.flushing.changes = append(f.roots, &r.root), append(f.flushing.changes, change{})
	view := &View[K, V]{
		Flusher: f,
		root:    &r.root,
		Changed: func(key *Key[K]) bool { return len(key.changes) > 0 && key.changes[r.index].changed },
		Existed: func(key *Key[K]) (bool, error) { return key.changes[r.index].existed, nil },
	}
	view.Load = func(key *Key[K], row *Row[V]) error {
		scope.Enter()
		err := load(key.ID, row)
		if view.Changed(key) {
			row.Time = max(row.Time, key.changes[r.index].time)
		}
		return err
	}
	scope.Provide(view)
	if !scope.Stored {
		r.alone = !scope.Eager || !scope.FeedsJoin()
		if !scope.Eager {
			r.compactor = scope.Task.Outputs.Compactor()
		}
		return r, nil
	}
	r.store, r.defers = scope.Store, !scope.Eager
	scope.Task.Buffers.CountPending(func() task.Pending {
		return task.Pending{Keys: int64(r.dirty.marked), HeldBack: int64(len(r.heldBack))}
	})
	operator.Expose(scope, view.inspect)
	if err := cmp.Or(r.pages.load(r.store, &r.dirty), r.loadHeldBack()); err != nil {
		return nil, fmt.Errorf("%s: changelog %q: %w", scope.Label, scope.Changelog(), err)
	}
	return r, nil
}

// Touch notes that the row of a key, which may be nil if it was never decoded,
// has changed. Existed says whether there may have been a row before.
func (r *Root[K]) Touch(id []byte, key *K, existed bool, time int64) error {
	return r.flusher.touch(&r.root, id, key, mark{existed: existed, time: time})
}

// MarkCreated is for a timer. It makes the key of a new row dirty, and flushes nothing.
func (r *Root[K]) MarkCreated(id []byte, time int64) { r.markDirty(id, mark{time: time}) }

// ClosesWindows says that the rows are windows, which a table closes and expire forgets.
func (r *Root[K]) ClosesWindows(table Closer, expire func(id []byte) error) *Closing[K] {
	f, joined := r.flusher, r.scope.FeedsJoin()
	i := slices.IndexFunc(f.closings, func(c *Closing[K]) bool { return joined && c.joined })
	if i < 0 {
		i, f.closings = len(f.closings), append(f.closings, &Closing[K]{flusher: f, joined: joined})
	}
	c := f.closings[i]
	c.nodes, c.tables = append(c.nodes, r.scope.Node), append(c.tables, table)
	if !outlivesClosing(r.scope.Step) {
		c.forgets = append(c.forgets, expire)
	}
	return c
}

func (r *root) markDirty(id []byte, m mark) {
	e := r.dirty.find(id)
	if e.has(flagMarked) {
		m = m.after(e.mark(), true)
	} else {
		m = m.after(r.release(id))
	}
	r.dirty.set(id, e, m)
}

func (r *root) isDirty(id []byte) bool { return r.dirty.find(id).has(flagMarked) }

// take returns a key's change, which is then neither dirty nor held back.
func (r *root) take(id []byte) (c change) {
	if c.mark, c.changed = r.dirty.take(id); !c.changed {
		c.mark, c.changed = r.release(id)
	}
	return c
}

const tagHeldBack = 'h' // starts the store key of a key that is held back

// holdBack keeps a key's mark, in the store too: a stamp, and its flags.
func (r *root) holdBack(id []byte, m mark) {
	if r.heldBack == nil {
		r.heldBack = map[string]mark{}
	}
	r.heldBack[string(id)] = m
	r.store.Put(heldBackKey(id), append(operator.AppendStamp(nil, m.time), m.flags()))
}

func heldBackKey(id []byte) []byte { return append([]byte{tagHeldBack}, id...) }

// release returns the mark of a key that is held back, which it then no longer is.
func (r *root) release(id []byte) (m mark, ok bool) {
	if m, ok = r.heldBack[string(id)]; ok {
		delete(r.heldBack, string(id))
		r.store.Put(heldBackKey(id), nil)
	}
	return m, ok
}

// loadHeldBack marks the keys that were held back, so that they are tried again.
func (r *root) loadHeldBack() error {
	var keys [][]byte
	err := r.store.Scan([]byte{tagHeldBack}, func(key, value []byte) error {
		time, flags, err := operator.CutStamp(value)
		if err == nil && len(flags) == 0 {
			err = task.ErrMalformed
		}
		if err != nil {
			return fmt.Errorf("key %s: %w", task.Quote(key), err)
		}
		r.markDirty(key[1:], mark{time: time, existed: entry(flags).has(flagExisted), reported: true})
		keys = append(keys, bytes.Clone(key))
		return nil
	})
	for _, key := range keys {
		r.store.Put(key, nil)
	}
	return err
}

// logUndo lets what is about to be done to a key's mark be undone.
func (r *root) logUndo(undo *task.Undo, key []byte) {
	if r.store == nil || !undo.Active() {
		return
	}
	id := bytes.Clone(key)
	before, held := r.heldBack[string(id)]
	marked := r.isDirty(id)
	if marked {
		before = r.dirty.find(id).mark()
	}
	undo.Log(func() error {
		delete(r.heldBack, string(id))
		r.dirty.take(id)
		if held {
			r.heldBack[string(id)] = before
		} else if marked {
			r.dirty.set(id, r.dirty.find(id), before)
		}
		return nil
	})
}
