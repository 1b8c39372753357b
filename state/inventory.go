package state

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// A Position says how much of which changelog one store has.
type Position struct {
	Name      string
	Partition int32
	Changelog string // as in [Changelog.ID]
	Next      int64
}

// Positions lists the stores that are not empty, those that only an earlier run
// has used included. It may be called while they are in use.
func (db *DB) Positions() (positions []Position, err error) {
	db.listed.Do(func() { db.listErr = db.openAll() })
	for _, s := range db.allStores() {
		if at := s.layers.Load().position; at.Next > 0 {
			name, partition, _ := splitPrefix(s.prefix)
			positions = append(positions, Position{name, partition, at.Changelog, at.Next})
		}
	}
	slices.SortFunc(positions, func(a, b Position) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Partition, b.Partition))
	})
	return positions, db.listErr
}

// openAll opens each store that Pebble has.
func (db *DB) openAll() error {
	iter, err := db.pebble.NewIter(nil)
	if err != nil {
		return err
	}
	for found := iter.First(); found; {
		name, partition, ok := splitPrefix(iter.Key())
		if !ok {
			err = fmt.Errorf("key %q belongs to no store", iter.Key())
			break
		}
		var s *Store
		if s, err = db.Store(name, partition); err != nil {
			break
		}
		found = iter.SeekGE(s.tagged(tagEnd + 1))
	}
	if err = errors.Join(err, iter.Close()); err != nil {
		return db.trouble(fmt.Errorf("listing the stores: %w", err))
	}
	return nil
}

// splitPrefix is the inverse of prefixOf, for any key that starts with one.
func splitPrefix(key []byte) (name string, partition int32, ok bool) {
	size, n := binary.Uvarint(key)
	if n <= 0 || size > uint64(len(key)) || n+int(size)+4 > len(key) {
		return "", 0, false
	}
	name, partition = string(key[n:][:size]), int32(binary.BigEndian.Uint32(key[n+int(size):]))
	return name, partition, bytes.HasPrefix(key, prefixOf(name, partition)) // a size can be spelt in several ways
}

// Remove empties a store that is not in use, and frees its memory and disk.
func (db *DB) Remove(name string, partition int32) error {
	s, err := db.Store(name, partition)
	if err != nil {
		return err
	}
	return db.erase(s)
}
