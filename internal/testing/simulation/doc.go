// Package simulation runs several instances of an app through a seeded schedule
// of commits, crashes, pauses and task moves, with no network and no clock.
//
// The topologies, the engine's tasks, the stores on Pebble and the balancer are
// the real ones. Kafka is a model, and so is the runtime around the tasks: that
// follows package streams step by step, and a change to the order of a commit or
// a recovery there belongs here too.
//
// A failure names its seed. This replays one, and prints each of its steps:
//
//	go test ./internal/testing/simulation -run Schedules -v -seed 7
//
// The flag -seeds sets how many schedules are tried.
package simulation
