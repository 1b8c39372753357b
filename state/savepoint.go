package state

import "slices"

// A savepoint is the open layer as it stood at one moment. Runs never change and the
// buffer only grows, so a list and a count say it all.
type savepoint struct {
	frozen   runs
	buffered int // rows; 0 once a freeze has moved them into frozen
	refused  error
}

// Savepoint marks the open layer, so that later writes can be taken back. It copies
// nothing. Savepoints nest, and each must be ended by [Store.Release] before a seal.
func (s *Store) Savepoint() {
	s.savepoints = append(s.savepoints, savepoint{s.frozen, len(s.buffer.offsets), s.refused})
}

// Release ends the latest savepoint, and keeps the writes that have not been rolled back.
func (s *Store) Release() {
	s.savepoints = slices.Delete(s.savepoints, len(s.savepoints)-1, len(s.savepoints))
}

// Rollback takes back the writes since the latest savepoint. None reaches the changelog.
func (s *Store) Rollback() {
	to := s.savepoints[len(s.savepoints)-1]
	s.frozen, s.frozenBytes, s.refused = to.frozen, to.frozen.size(), to.refused
	if b := &s.buffer; len(b.offsets) > to.buffered {
		b.rows, b.offsets = b.rows[:b.offsets[to.buffered]], b.offsets[:to.buffered]
		s.freeze() // which drops the index, and spares each rollback the building of another
	}
}

// freeze sorts the buffer into runs, and empties it. No run spans a savepoint until
// that has taken the runs before it.
func (s *Store) freeze() {
	if len(s.buffer.offsets) == 0 && s.buffer.indexed == 0 {
		return
	}
	done := 0
	freezeUpTo := func(end int) {
		if end > done {
			s.frozen = append(slices.Clip(s.frozen), s.buffer.sorted(done, end)).tidied(largestRun, true)
			s.frozenBytes, done = s.frozen.size(), end
		}
	}
	for i := range s.savepoints {
		if at := &s.savepoints[i]; at.buffered > 0 {
			freezeUpTo(at.buffered)
			at.frozen, at.buffered = s.frozen, 0
		}
	}
	freezeUpTo(len(s.buffer.offsets))
	s.buffer.empty()
}
