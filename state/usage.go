package state

import "slices"

// Reads counts a store's gets and scans.
type Reads struct {
	Hits   int64 // those that memory answered
	Misses int64 // those that went to Pebble
}

// TakeReads returns the reads since the last call.
func (s *Store) TakeReads() Reads {
	misses := min(s.disk.reads, s.reads) // a value in chunks takes several
	r := Reads{Hits: s.reads - misses, Misses: misses}
	s.reads, s.disk.reads = 0, 0
	return r
}

// Usage is the room that a DB takes.
type Usage struct {
	Stores map[string]int64 // the committed bytes of all partitions, by name; an estimate
	Disk   int64            // the bytes of all files, also those that wait to be deleted
}

// Usage may be called while the stores are in use.
func (db *DB) Usage() (Usage, error) {
	u := Usage{Stores: map[string]int64{}}
	err := db.await(func() error {
		for _, s := range db.allStores() {
			name, _, _ := splitPrefix(s.prefix)
			if _, seen := u.Stores[name]; !seen {
				first := prefixOf(name, 0)
				onDisk, err := db.pebble.EstimateDiskUsage(first, append(slices.Clone(first[:len(first)-4]), 0xff))
				if err != nil {
					return err
				}
				u.Stores[name] = int64(onDisk)
			}
			u.Stores[name] += s.layers.Load().unsavedSize
		}
		u.Disk = int64(db.pebble.Metrics().DiskSpaceUsage())
		return nil
	})
	if err != nil {
		return Usage{}, err // the call may still be at work on u
	}
	return u, nil
}
