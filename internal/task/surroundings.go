package task

import "sync/atomic"

// Surroundings are what a task may consult beyond its own partition.
type Surroundings struct {
	// Globals are the task's own readers of the global tables, by topic.
	Globals GlobalReaders

	// Describe is asked about a topic that was chosen for a record. It is given to
	// wait while Kafka is away.
	Describe func(topic string) (Destination, error)

	// Backpressure, if set, returns a flag that is up while the readers of a repartition
	// topic are far behind. Whoever lowers it must have the task run again.
	Backpressure func(topic string) *atomic.Bool
}
