// Instance is the program that the fault harness tests: the parent-child join
// with a running count and sum, and a windowed count and a stream-table join after
// a rekey. It reaches each broker through a proxy.
package main
