package operator

import (
	"bytes"
	"fmt"

	"github.com/weirstreams/weir/internal/task"
)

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
		err := task.Catch(func() error { return s.settle(key) })
		return WithKey(s.task, s.Key, err)
	})
	if failure == nil {
		return err
	}
	news := false
	for _, r := range s.taken {
		news = news || !r.current.reported
		r.current.reported = true
		r.hold(s.ID, r.current)
	}
	if !news {
		return nil
	}
	return s.task.HoldBack(failure, s.ID)
}

// hold keeps a key's mark, in the store too: a stamp, and its flags.
func (r *root) hold(id []byte, m mark) {
	if r.held == nil {
		r.held = map[string]mark{}
	}
	r.held[string(id)] = m
	r.store.Put(heldKey(id), append(AppendStamp(nil, m.time), m.flags()))
}

func heldKey(id []byte) []byte { return append([]byte{tagHeld}, id...) }

// release returns the mark of a key that is held back, which it then no longer is.
func (r *root) release(id []byte) (m mark, ok bool) {
	if m, ok = r.held[string(id)]; ok {
		delete(r.held, string(id))
		r.store.Put(heldKey(id), nil)
	}
	return m, ok
}

// loadHeld marks the keys that were held back, so that they are tried again.
func (r *root) loadHeld() error {
	var keys [][]byte
	err := r.store.Scan([]byte{tagHeld}, func(key, value []byte) error {
		time, flags, err := CutStamp(value)
		if err == nil && len(flags) == 0 {
			err = task.ErrMalformed
		}
		if err != nil {
			return fmt.Errorf("key %s: %w", task.Quote(key), err)
		}
		r.remember(key[1:], mark{time: time, existed: entry(flags).has(flagExisted), reported: true})
		keys = append(keys, bytes.Clone(key))
		return nil
	})
	for _, key := range keys {
		r.store.Put(key, nil)
	}
	return err
}

// protect lets what is about to be done to a key's mark be undone.
func (r *root) protect(task *task.Task, key []byte) {
	if r.store == nil {
		return
	}
	id := bytes.Clone(key)
	before, held := r.held[string(id)]
	marked := r.isMarked(id)
	if marked {
		before = r.marks.find(id).mark()
	}
	task.OnUndo(func() error {
		r.release(id)
		r.marks.take(id)
		if held {
			r.hold(id, before)
		} else if marked {
			r.marks.set(id, r.marks.find(id), before)
		}
		return nil
	})
}
