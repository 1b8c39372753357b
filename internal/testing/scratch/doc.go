// Package scratch lets tests and benchmarks borrow a shared cluster: each takes
// a random prefix for its topics and groups, and deletes what is under it.
package scratch
