package flow

import "github.com/weirstreams/weir/internal/engine"

// settleOrHold settles the key that was begun. If that fails and the policy goes
// on, none of the key's outputs are written and the key is held back: still owed,
// but tried again only when it next changes or the task next starts. Forgetting
// it would lose whether a row lies downstream that a later deletion must remove.
func (s *Settler[K]) settleOrHold(key *K) error {
	if !s.task.Undoes() {
		return s.settle(key)
	}
	s.taken = s.taken[:0]
	for _, r := range s.roots {
		if r.changed {
			s.taken = append(s.taken, r)
		}
	}
	failure, err := s.task.Attempt(func() error {
		err := engine.Catch(func() error { return s.settle(key) })
		return WithKey(s.task, s.Key, err)
	})
	if failure == nil {
		return err
	}
	news := false
	for _, r := range s.taken {
		news = news || !r.current.reported
		r.hold(s.ID)
	}
	if !news {
		return nil
	}
	return s.task.HoldBack(failure, s.ID)
}

// hold keeps the current key's mark, in the store too.
func (r *root) hold(id []byte) {
	if r.held == nil {
		r.held = map[string]mark{}
	}
	m := r.current
	m.reported = true
	r.record(string(id), &m)
	r.held[string(id)] = m
}

// release returns the mark of a key that is held back, which it then no longer is.
func (r *root) release(id []byte) (m mark, ok bool) {
	if m, ok = r.held[string(id)]; ok {
		delete(r.held, string(id))
	}
	return m, ok
}

// protect lets what is about to be done to a key's mark be undone.
func (r *root) protect(task *engine.Task, key []byte) {
	if r.store == nil {
		return
	}
	id := string(key)
	before, held := r.held[id]
	marked := r.marks[id] != nil
	if marked {
		before = *r.marks[id]
	}
	bytes := r.bytes
	task.OnUndo(func() error {
		_, heldSince := r.release([]byte(id))
		delete(r.marks, id)
		r.bytes = bytes
		if before.owed {
			r.record(id, &before)
		} else if heldSince {
			r.erase([]byte(id))
		}
		if held {
			r.held[id] = before
		} else if marked {
			r.marks[id] = &before
		}
		return nil
	})
}
