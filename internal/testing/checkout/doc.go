// Package checkout finds weir's source tree and runs its scripts, for tests and
// for the benchmark.
package checkout
