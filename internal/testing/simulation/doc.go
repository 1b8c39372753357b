// Package simulation runs several instances of an app through a seeded schedule
// of commits, crashes, pauses and task moves, with no network and no clock.
//
// The protocol, the topologies, the tasks with their timers and watermarks, and the stores
// on Pebble are the code that ships. Kafka and its client are a model, and the instances
// here take the place of package runtime: they only carry out what the protocol asks. They
// run each transaction off their loop, so any event may come in the middle of one.
//
// A failure names its seed. This replays one, and prints each of its steps:
//
//	go test ./internal/testing/simulation -run Schedules -v -seed 7
//
// The flag -seeds sets how many schedules are tried.
package simulation
