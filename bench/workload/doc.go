// Package workload generates the input of the parent-child job, loads it into
// Kafka, and checks a program's output against the batch computation.
//
// It imports nothing of weir's engine or serdes, so that a fault there cannot
// hide by being on both sides of the comparison. It knows only the job's
// contract, and so checks any program that keeps it:
//
//	<prefix>children           child id → child.avsc
//	<prefix>parents-a, -b, -c  parent id → parent-a.avsc and so on, children empty
//	<prefix>families-a, -b, -c parent id → the parent, children in order of childId
//	<prefix>totals             parent id → [Total]; only with [Config.History]
//
// Keys are Avro strings, all is in Schema Registry framing, and a null value deletes.
//
// It is importable so that a copy of apps/parentchild builds with its demo. It is no
// part of weir's API, and may change in any release.
package workload
