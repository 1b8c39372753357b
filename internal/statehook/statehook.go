// Package statehook lets the simulation drive a state.DB by hand, without that being
// part of the public API of package state.
package statehook

import "io"

// A Manual controls a DB that does nothing in the background. The DB's unsaved rows
// must stay within its memory, or a commit waits for good.
type Manual interface {
	// Maintain merges the committed rows in memory, and first writes them to disk if save is set.
	Maintain(save bool) error
	// Crash leaves only what was saved. The stores that the caller holds are useless
	// from then on, and the DB gives new ones.
	Crash()
}

// TakeOver stops the background work of a *state.DB. Package state sets it.
var TakeOver func(db io.Closer) Manual
