package table

import (
	"bytes"
	"slices"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// A Flusher lets the changes to a task's tables flow downstream. It works key
// by key, not table by table: the tables of one flusher share their keys, so
// each join sees both of its sides final, and only one key's rows are in memory.
type Flusher[K any] struct {
	task   *task.Context
	keys   *operator.Codec[K]
	roots  []*root
	leaves []func(*Key[K]) error // in topological order

	flushing, lookedUp Key[K]
	version            uint64        // the last that either was given
	busy               bool          // the leaves are running
	trace              []task.Header // of the key that is being flushed
	taken              []*root       // those at which it had a change to begin with

	throttle throttle
	traces   traces
	closings []*Closing[K] // if the keys are windows
}

// A change is what has happened to a key at one root.
type change struct {
	mark
	changed bool
	scanned bool // it has not changed, but its row is to be given again
}

func (c *change) due() bool { return c.changed || c.scanned }

func (c *change) add(m mark) { c.mark, c.changed = m.after(c.mark, c.changed), true }

func flusherOf[K any](scope *plan.Scope) *Flusher[K] {
	if *scope.Shared == nil {
		s := &Flusher[K]{task: scope.Task, keys: operator.Keys[K](scope), throttle: throttle{clock: scope.Task.Now}}
		s.flushing.ID, s.lookedUp.ID = []byte{}, []byte{}
		scope.Task.Buffers.Add(s)
		*scope.Shared = s
	}
	return operator.As[*Flusher[K]](*scope.Shared)
}

// touch notes that a root's row has changed. The key may be nil if the caller
// has only its bytes.
func (s *Flusher[K]) touch(r *root, id []byte, key *K, m mark) error {
	if s.busy {
		// The root is fed by a table that is being flushed. No step on the way changes
		// the key, and the leaves that read this root have yet to run.
		s.flushing.changes[r.index].add(m)
		return nil
	}
	if r.defers {
		r.logUndo(&s.task.Undo, id)
		r.markDirty(id, m)
		s.traces.note(s.task, id)
		return nil
	}
	s.begin(id, !r.alone)
	s.flushing.changes[r.index].add(m)
	if trace := s.task.Trace(); len(trace) > 0 {
		s.trace = trace
	}
	if r.compactor != nil && s.task.Stages.Audience == task.Everyone { // or it would withdraw what the other audience got
		return r.compactor.Replace(s.flushing.ID, func() error { return s.flush(key, false) })
	}
	return s.flush(key, r.store != nil)
}

// begin makes a key the one to flush, with or without the changes that wait for it.
func (s *Flusher[K]) begin(id []byte, takeDirty bool) {
	key := &s.flushing
	key.ID, key.rescanned, s.trace = append(key.ID[:0], id...), nil, nil
	s.renew(key)
	clear(key.changes)
	if !takeDirty {
		return
	}
	s.trace = s.traces.take(key.ID)
	for i, r := range s.roots {
		r.logUndo(&s.task.Undo, key.ID)
		key.changes[i] = r.take(key.ID)
	}
}

// renew has every view work a key's row out again.
func (s *Flusher[K]) renew(key *Key[K]) {
	s.version++
	key.version = s.version
}

// flush passes on the changes to the key that was begun. If that fails and the policy goes
// on, none of the key's outputs are written and the key is held back: it is tried again
// when it next changes or the task next starts. Forgetting it would lose whether a row lies
// downstream that a later deletion must remove. Where no store can hold it back, the
// failure is that of the record that changed it.
func (s *Flusher[K]) flush(key *K, canHoldBack bool) error {
	if !canHoldBack || !s.task.Failures.Undoes() {
		return s.runLeaves(key)
	}
	s.taken = slices.DeleteFunc(append(s.taken[:0], s.roots...), func(r *root) bool { return !s.flushing.changes[r.index].due() })
	failure, err := s.task.Failures.Attempt(func() error { return s.catch(func() error { return s.runLeaves(key) }) })
	if failure == nil {
		return err
	}
	news := false
	for _, r := range s.taken {
		m := s.flushing.changes[r.index].mark
		news, m.reported = news || !m.reported, true
		r.holdBack(s.flushing.ID, m)
	}
	if !news {
		return nil
	}
	return s.task.Failures.HoldBack(failure, s.flushing.ID)
}

func (s *Flusher[K]) runLeaves(decoded *K) error {
	key := &s.flushing
	if decoded != nil {
		key.Value = *decoded
	} else if err := task.Catch(s.decodeKey); err != nil {
		return &task.KeyError{Step: s.task.Failures.Step, Key: task.Quote(key.ID), Err: err}
	}
	cause := s.task.Cause
	s.busy = true
	defer func() { s.busy, s.task.Cause = false, cause }()
	for _, leaf := range s.leaves {
		s.task.Cause = s.trace
		if err := leaf(key); err != nil {
			return operator.WithKey(s.task, key.Value, err)
		}
	}
	return nil
}

func (s *Flusher[K]) decodeKey() (err error) {
	s.flushing.Value, err = s.keys.Decode(s.flushing.ID)
	return err
}

// catch gives an error or a panic the key that was being flushed.
func (s *Flusher[K]) catch(work func() error) error {
	err := task.Catch(work)
	return operator.WithKey(s.task, s.flushing.Value, err)
}

// flushNow is for a timer. It flushes a key, if that is dirty, ahead of the commit.
func (s *Flusher[K]) flushNow(id []byte) error {
	if !slices.ContainsFunc(s.roots, func(r *root) bool { return r.isDirty(id) }) {
		return nil
	}
	s.begin(id, true)
	return s.catch(func() error { return s.flush(nil, true) })
}

// rescan gives a key's row to one leaf, after any change that waits has gone to all. If that
// fails, the key is held back as if it had changed.
func (s *Flusher[K]) rescan(leaf *rescans, at *root, id []byte) error {
	if err := s.flushNow(id); err != nil {
		return err
	}
	for _, r := range s.roots {
		if m, held := r.heldBack[string(id)]; held && !m.existed {
			m.existed = true // the leaf may have a row from now on
			r.holdBack(id, m)
		}
	}
	s.begin(id, false)
	s.flushing.rescanned, s.flushing.changes[at.index] = leaf, change{mark: mark{existed: true}, scanned: true}
	return s.catch(func() error { return s.flush(nil, true) })
}

// isPending reports whether a key is dirty or held back.
func (s *Flusher[K]) isPending(id []byte) bool {
	return slices.ContainsFunc(s.roots, func(r *root) bool {
		_, held := r.heldBack[string(id)]
		return held || r.isDirty(id)
	})
}

// OpenBytes implements task.Buffered. The marks' memory is in DirtyBytes.
func (s *Flusher[K]) OpenBytes() int {
	if slices.ContainsFunc(s.roots, func(r *root) bool { return r.dirty.marked > 0 }) {
		return 1
	}
	return 0
}

// DirtyBytes implements task.Flusher.
func (s *Flusher[K]) DirtyBytes() (total int) {
	for _, r := range s.roots {
		total += r.dirty.size()
	}
	return total + s.traces.bytes
}

// Flush flushes the dirty keys in order, which is the cheapest way to read the
// stores. It ends the round that the last flush left, and then begins one more.
func (s *Flusher[K]) Flush(more, inputWaits func() bool) error {
	s.throttle.begin(inputWaits())
	return s.catch(func() error {
		if ended, err := s.flushRound(more); !ended {
			return err
		}
		for _, r := range s.roots {
			r.dirty.beginRound()
		}
		_, err := s.flushRound(more)
		return err
	})
}

func (s *Flusher[K]) flushRound(more func() bool) (ended bool, err error) {
	for id := s.nextInRound(); id != nil; id = s.nextInRound() {
		if s.throttle.has(id) {
			continue
		}
		s.begin(id, true)
		before := s.task.Outputs.Written()
		if err := s.flush(nil, true); err != nil {
			return false, err
		}
		if err := s.sweep(id); err != nil {
			return false, err
		}
		s.throttle.flushed(id, s.task.Outputs.Written()-before)
		if !more() {
			return false, nil
		}
	}
	return true, nil
}

// nextInRound takes the least key off the roots' rounds, or returns nil.
func (s *Flusher[K]) nextInRound() (least []byte) {
	for _, r := range s.roots {
		if id := r.dirty.head(); id != nil && (least == nil || bytes.Compare(id, least) < 0) {
			least = id
		}
	}
	for _, r := range s.roots {
		if id := r.dirty.head(); id != nil && bytes.Equal(id, least) {
			r.dirty.next++
		}
	}
	return least
}

// Save implements task.Buffered.
func (s *Flusher[K]) Save() error {
	for _, r := range s.roots {
		r.pages.record(r.store, &r.dirty)
	}
	return nil
}

// closingOf returns what ends a table's rows, or nil if they may change at any time.
func (s *Flusher[K]) closingOf(table *plan.Node) *Closing[K] {
	if !madeOfWindows(table) {
		return nil
	}
	for !table.WrapsKeys {
		table = table.Parents[0]
	}
	return s.closings[slices.IndexFunc(s.closings, func(c *Closing[K]) bool { return slices.Contains(c.nodes, table) })]
}

// sweep expires a window whose last change has flowed only after it was shut.
func (s *Flusher[K]) sweep(id []byte) error {
	for _, c := range s.closings {
		if err := c.sweep(id); err != nil {
			return err
		}
	}
	return nil
}
