// Package timetwin tests that random topologies of the steps that go by event time
// give what the batch computation gives, however their input is partitioned, delayed
// and committed.
//
// A seed makes one topology together with its input. Each step is declared beside its
// batch result and writes to a topic of its own, so a failure names the first step
// that is wrong. To run one seed again:
//
//	go test ./internal/testing/timetwin -run 'InOrder/seed=17$'
package timetwin
