package state

import "errors"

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
