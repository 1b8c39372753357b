package state

import "time"

// A position says how much of which changelog a store holds.
type position struct {
	Changelog string    `json:"changelog"`
	Next      int64     `json:"next"`
	CaughtUp  time.Time `json:"caughtUp"` // when it last lacked nothing, or began from empty
}

// A Changelog describes the partition that holds a store's durable copy.
type Changelog struct {
	ID         string        // differs for another cluster, and for a topic that was made again
	Start, End int64         // its offsets
	Tombstones time.Duration // how long compaction keeps a deletion
}

// Resume returns the offset from which log must be replayed into the store. A
// store that a replay would not make right is emptied first, and starts at 0.
func (s *Store) Resume(log Changelog) (int64, error) {
	at := s.layers.Load().position
	if at.Next > 0 {
		reason := at.unfit(log)
		if reason == "" {
			return at.Next, nil
		}
		s.db.log.Warn("rebuilding a store from its changelog", "store", s.disk.name, "reason", reason)
		if err := s.db.erase(s); err != nil {
			return 0, err
		}
	}
	s.change(func(l *layers) { l.position = position{Changelog: log.ID, CaughtUp: time.Now()} })
	return 0, nil
}

func (p position) unfit(log Changelog) (reason string) {
	switch {
	case p.Changelog != log.ID:
		return "it belongs to another cluster or topic"
	case p.Next < log.Start || p.Next > log.End:
		return "it lies outside the changelog's offsets"
	case time.Since(p.CaughtUp) > log.Tombstones && log.End-p.Next > 1: // the last record is never cleaned away
		return "it is older than the deletions that the changelog still holds"
	}
	return ""
}

// CaughtUp records that the store lacks nothing of a changelog that ends at next.
func (s *Store) CaughtUp(next int64) {
	s.change(func(l *layers) { l.position.Next, l.position.CaughtUp, l.moved = next, time.Now(), true })
}
