// Package process runs a user's processor: its calls, stores, timers and punctuation.
// Package topology/processor declares them, and has the types that the user's functions see.
package process
