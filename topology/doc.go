// Package topology declares what an app computes. Start a [Builder], name the
// topics with [NewTopic], add steps with the functions of packages kstream and
// ktable, and hand the result of [Builder.Build] to package streams.
//
// The values that a step's function is given are read-only, except for an
// aggregator's accumulator. Functions are called from many goroutines at once,
// and again for the same record after a crash, so they should have no effects.
package topology
