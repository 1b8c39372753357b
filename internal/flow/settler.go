package flow

import (
	"errors"
	"maps"
	"slices"

	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/internal/graph"
)

// A Settler lets the changes to a task's tables flow downstream. It works key
// by key, not table by table: the tables of one settler share their keys, so
// each join sees both of its sides final, and only one key's rows are in memory.
type Settler[K any] struct {
	// The key that is being settled, and its canonical bytes. Those are never
	// nil, which would stand for a null key and not for an empty one.
	Key K
	ID  []byte

	task   *engine.Task
	keys   *Codec[K]
	roots  []*root
	taken  []*root        // those that had a change when the key was begun
	leaves []func() error // in topological order
	epoch  uint64         // counts settled keys
	busy   bool
	resume string // the last key that a flush settled
	rests  rests

	closings []*closing[K] // if the keys are windows
}

func settlerOf[K any](scope *graph.Scope) *Settler[K] {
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
		return nil
	}
	s.begin(id)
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
	r.current = m
	if r.outputs != nil {
		r.outputs.Begin(s.ID)
		defer r.outputs.End(s.ID)
	}
	return s.settle(key)
}

// settleNow is for a chore. It settles a key that has changed, ahead of the commit.
func (s *Settler[K]) settleNow(id []byte) error {
	if !slices.ContainsFunc(s.roots, func(r *root) bool { return r.marks[string(id)] != nil }) {
		return nil
	}
	s.begin(id)
	err := engine.Catch(func() error { return s.settleOrHold(nil) })
	return WithKey(s.task, s.Key, err)
}

// owes reports whether a key has a change that has not settled.
func (s *Settler[K]) owes(id []byte) bool {
	return slices.ContainsFunc(s.roots, func(r *root) bool {
		_, held := r.held[string(id)]
		return held || r.marks[string(id)] != nil
	})
}

func (s *Settler[K]) begin(id []byte) {
	s.ID = append(s.ID[:0], id...)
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
	} else if err := engine.Catch(s.decodeKey); err != nil {
		return &engine.KeyError{Step: s.task.Step, Key: engine.Quote(s.ID), Err: err}
	}
	s.busy = true
	defer func() { s.busy = false }()
	for _, leaf := range s.leaves {
		if err := leaf(); err != nil {
			return WithKey(s.task, s.Key, err)
		}
	}
	return nil
}

// OpenBytes implements engine.Buffered.
func (s *Settler[K]) OpenBytes() (total int) {
	for _, r := range s.roots {
		total += r.bytes
	}
	return total
}

// Flush settles the changed keys in order, which is the cheapest way to read the
// stores. It starts where the last flush gave up, so that no key starves.
func (s *Settler[K]) Flush(more func() bool) error {
	var ids []string
	for _, r := range s.roots {
		ids = slices.AppendSeq(ids, maps.Keys(r.marks))
	}
	slices.Sort(ids)
	s.rests.begin(s.task.Ready())
	ids = slices.DeleteFunc(slices.Compact(ids), s.rests.has)
	start, found := slices.BinarySearch(ids, s.resume)
	if found {
		start++
	}

	err := engine.Catch(func() error {
		var id []byte
		for i := range ids {
			s.resume = ids[(start+i)%len(ids)]
			id = append(id[:0], s.resume...)
			s.begin(id)
			before := s.task.Written()
			if err := s.settleOrHold(nil); err != nil {
				return err
			}
			if err := s.sweep(id); err != nil {
				return err
			}
			if s.rests.settled(s.resume, s.task.Written()-before); !more() {
				break
			}
		}
		return nil
	})
	if err != nil && !errors.As(err, new(*engine.KeyError)) {
		err = WithKey(s.task, s.Key, err) // a panic
	}
	return err
}

// Keep implements engine.Buffered.
func (s *Settler[K]) Keep() error {
	for _, r := range s.roots {
		r.recordOwed()
	}
	return nil
}
