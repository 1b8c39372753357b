package operator

import (
	"bytes"
	"errors"
	"slices"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// A Settler lets the changes to a task's tables flow downstream. It works key
// by key, not table by table: the tables of one settler share their keys, so
// each join sees both of its sides final, and only one key's rows are in memory.
type Settler[K any] struct {
	// The key that is being settled, and its canonical bytes. Those are never
	// nil, which would stand for a null key and not for an empty one.
	Key K
	ID  []byte

	task   *task.Task
	keys   *Codec[K]
	roots  []*root
	taken  []*root        // those that had a change when the key was begun
	leaves []func() error // in topological order
	epoch  uint64         // counts settled keys
	busy   bool
	rests  rests
	traces traces
	trace  []task.Header // of the key that is being settled

	closings []*closing[K] // if the keys are windows
}

func settlerOf[K any](scope *plan.Scope) *Settler[K] {
	if *scope.Shared == nil {
		s := &Settler[K]{ID: []byte{}, task: scope.Task, keys: Keys[K](scope), rests: rests{clock: scope.Task.Now}}
		scope.Task.Buffer(s)
		*scope.Shared = s
	}
	return as[*Settler[K]](*scope.Shared)
}

// touch notes that a root's row has changed. The key may be nil if the caller
// has only its bytes.
func (s *Settler[K]) touch(r *root, id []byte, key *K, m mark) error {
	switch {
	case s.busy:
		// A table fed by a table's stream. No step on the way changes the key,
		// and the leaves that read this root have yet to run.
		r.changed, r.current = true, m.after(r.current, r.changed)
		return nil
	case r.alone:
		return s.settleAlone(r, id, key, m)
	case !r.eager:
		if s.task.Undoable() {
			r.protect(s.task, id)
		}
		r.remember(id, m)
		s.traces.note(s.task, id)
		return nil
	}
	s.begin(id)
	if trace := s.task.Trace(); len(trace) > 0 {
		s.trace = trace
	}
	r.changed, r.current = true, m.after(r.current, r.changed)
	if r.store == nil {
		return s.settle(key) // the key cannot be held back, so a failure is the record's
	}
	return s.settleOrHold(key)
}

// settleAlone settles a change to a table that has no store. Its key could not be
// owed, and holding it back would leave the commit unbounded work, so it settles
// at once; unless it is eager, its outputs replace the key's earlier ones. No step
// reads both this root and another, so the others' changes stay where they are.
func (s *Settler[K]) settleAlone(r *root, id []byte, key *K, m mark) error {
	s.ID = append(s.ID[:0], id...)
	s.epoch++
	for _, other := range s.roots {
		other.changed = other == r
	}
	r.current, s.trace = m, s.task.Trace()
	if r.outputs != nil {
		r.outputs.Begin(s.ID)
		defer r.outputs.End(s.ID)
	}
	return s.settle(key)
}

// settleNow is for a chore. It settles a key that has changed, ahead of the commit.
func (s *Settler[K]) settleNow(id []byte) error {
	if !slices.ContainsFunc(s.roots, func(r *root) bool { return r.isMarked(id) }) {
		return nil
	}
	s.begin(id)
	err := task.Catch(func() error { return s.settleOrHold(nil) })
	return WithKey(s.task, s.Key, err)
}

// owes reports whether a key has a change that has not settled.
func (s *Settler[K]) owes(id []byte) bool {
	return slices.ContainsFunc(s.roots, func(r *root) bool {
		_, held := r.held[string(id)]
		return held || r.isMarked(id)
	})
}

func (s *Settler[K]) begin(id []byte) {
	s.ID, s.trace = append(s.ID[:0], id...), s.traces.take(id)
	s.epoch++
	for _, r := range s.roots {
		if s.task.Undoable() {
			r.protect(s.task, s.ID)
		}
		r.take(s.ID)
	}
}

func (s *Settler[K]) decodeKey() (err error) {
	s.Key, err = s.keys.Decode(s.ID)
	return err
}

func (s *Settler[K]) settle(key *K) error {
	if key != nil {
		s.Key = *key
	} else if err := task.Catch(s.decodeKey); err != nil {
		return &task.KeyError{Step: s.task.Step, Key: task.Quote(s.ID), Err: err}
	}
	cause := s.task.Cause
	s.busy = true
	defer func() { s.busy, s.task.Cause = false, cause }()
	for _, leaf := range s.leaves {
		s.task.Cause = s.trace
		if err := leaf(); err != nil {
			return WithKey(s.task, s.Key, err)
		}
	}
	return nil
}

// OpenBytes implements task.Buffered. The marks' memory is in OwedBytes.
func (s *Settler[K]) OpenBytes() int {
	if slices.ContainsFunc(s.roots, func(r *root) bool { return r.marks.marked > 0 }) {
		return 1
	}
	return 0
}

// DirtyBytes implements task.Owing.
func (s *Settler[K]) DirtyBytes() (total int) {
	for _, r := range s.roots {
		total += r.marks.size()
	}
	return total + s.traces.bytes
}

// Flush settles the changed keys in order, which is the cheapest way to read the
// stores. It ends the round that the last flush left, and then begins one more.
func (s *Settler[K]) Flush(more func() bool) error {
	s.rests.begin(s.task.Ready())
	err := task.Catch(func() error {
		if ended, err := s.settleRound(more); !ended {
			return err
		}
		for _, r := range s.roots {
			r.marks.beginRound()
		}
		_, err := s.settleRound(more)
		return err
	})
	if err != nil && !errors.As(err, new(*task.KeyError)) {
		err = WithKey(s.task, s.Key, err) // a panic
	}
	return err
}

func (s *Settler[K]) settleRound(more func() bool) (ended bool, err error) {
	for id := s.nextInRound(); id != nil; id = s.nextInRound() {
		if s.rests.has(id) {
			continue
		}
		s.begin(id)
		before := s.task.Written()
		if err := s.settleOrHold(nil); err != nil {
			return false, err
		}
		if err := s.sweep(id); err != nil {
			return false, err
		}
		s.rests.settled(id, s.task.Written()-before)
		if !more() {
			return false, nil
		}
	}
	return true, nil
}

// nextInRound takes the least key off the roots' rounds, or returns nil.
func (s *Settler[K]) nextInRound() (least []byte) {
	for _, r := range s.roots {
		if id := r.marks.head(); id != nil && (least == nil || bytes.Compare(id, least) < 0) {
			least = id
		}
	}
	for _, r := range s.roots {
		if id := r.marks.head(); id != nil && bytes.Equal(id, least) {
			r.marks.next++
		}
	}
	return least
}

// Keep implements task.Buffered.
func (s *Settler[K]) Keep() error {
	for _, r := range s.roots {
		r.owed.record(r.store, &r.marks)
	}
	return nil
}
