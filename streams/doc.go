// Package streams runs a topology on Kafka, exactly once.
//
// Each commit is one Kafka transaction that holds the outputs, the changes to
// the stores and the input positions, so consumers of the outputs must read
// with isolation.level=read_committed. Start more instances with the same AppID,
// each with its own state directory, and they share the work.
package streams
