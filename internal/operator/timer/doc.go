// Package timer keeps what falls due with time in a step's store. A [Queue] is a
// task.Timer, so its entries fire between records, and a commit may fall between any two.
package timer
