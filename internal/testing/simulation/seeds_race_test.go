//go:build race

package simulation

// The race detector makes a schedule many times slower.
const defaultSeeds = 500
