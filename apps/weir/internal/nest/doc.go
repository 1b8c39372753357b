// Package nest runs a spec.Join. Rows go through the stores in the bytes that they came
// in, and meet a schema only when a family is written. So the inputs' schemas may evolve
// under a running join, and its state never has to follow.
package nest
