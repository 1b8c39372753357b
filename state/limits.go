package state

import (
	"errors"
	"fmt"
	"slices"
)

// A run finds its rows by 32-bit offsets, and all that a store seals at once is
// one run. Pebble copies keys into its indexes and its manifest.
const (
	largestKey   = 1 << 20
	largestValue = 1 << 30
	largestOpen  = 2<<30 - 1 // before the last write
)

// LongestKey returns the most bytes of a key that [Store.Seal] takes with a limit,
// whatever its value.
func LongestKey(limit int) int { return min(largestKey, limit-largestHead) }

var errCommitTooLarge = errors.New("over 2 GiB of it changed in one commit; spread its largest values over more keys and partitions")

// A RowError from [Store.Seal] says why the row at Key cannot be stored.
type RowError struct {
	Key   []byte
	Needs int // the limit for records with which it could be, or 0 if none would do

	reason string
}

func (e *RowError) Error() string { return e.reason }

// refusal returns the reason, if any, why the open layer cannot take a write.
func (s *Store) refusal(key, value []byte) error {
	var reason string
	switch {
	case len(key) > largestKey:
		reason = fmt.Sprintf("the key takes %d bytes, and a store holds none over %d (1 MiB); choose a shorter key", len(key), largestKey)
	case len(value) > largestValue:
		reason = fmt.Sprintf("the value takes %d bytes, and a store holds none over %d (1 GiB); spread it over several keys", len(value), largestValue)
	case isOwn(key) || isOwn(value):
		reason = "keys and values that start with byte 0xff are the store's own; start them with a tag"
	case int64(len(s.buffer.rows))+s.frozenBytes > largestOpen:
		return errCommitTooLarge
	default:
		return nil
	}
	return &RowError{Key: slices.Clone(key), reason: reason}
}
