package engine

// Surroundings are what a task may consult beyond its own partition.
type Surroundings struct{}
