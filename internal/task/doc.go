// Package task runs tasks. A [Task] is one partition of one sub-topology: it
// takes records and gives [Work] to commit. It has no clock, network or
// goroutine, and knows none of the user's types. The Kafka runtime and the test
// driver are its two callers.
package task
