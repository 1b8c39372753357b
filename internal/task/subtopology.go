package task

import (
	"iter"
	"slices"
)

// InputIndex returns the index of a topic among the Inputs, or -1.
func (s *Sub) InputIndex(topic string) int {
	return slices.IndexFunc(s.Inputs, func(in Input) bool { return in.Topic == topic })
}

// A Sub is a sub-topology: the steps that records reach without passing through
// Kafka again.
type Sub struct {
	Inputs       []Input // sorted by topic
	Stores       []Store
	Repartitions []string // the repartition topics that it writes
	Outputs      []Output
	Policy       Policy
	Timelines    []Timeline // with none, all inputs are in one that is Untimed
	Graces       Graces

	Change Change

	// Wire sets up the steps of a new task.
	Wire func(*Context) error
}

// Name identifies the sub-topology from one release of an app to the next.
func (s *Sub) Name() string { return s.Inputs[0].Topic }

// InputTopics lists the topics of its Inputs.
func (s *Sub) InputTopics() (topics []string) {
	for _, in := range s.Inputs {
		topics = append(topics, in.Topic)
	}
	return topics
}

// Tasks returns how many tasks run the sub-topology, given the topics' partition counts.
func (s *Sub) Tasks(counts map[string]int32) (tasks int32) {
	for _, in := range s.Inputs {
		tasks = max(tasks, counts[in.Topic])
	}
	return tasks
}

// InputsAt yields the inputs that have a partition, with their indexes. Merged
// topics need not have the same count.
func (s *Sub) InputsAt(partition int32, counts map[string]int32) iter.Seq2[int, Input] {
	return func(yield func(int, Input) bool) {
		for i, in := range s.Inputs {
			if partition < counts[in.Topic] && !yield(i, in) {
				return
			}
		}
	}
}

// ReadsRepartition reports whether a topic is an input and a repartition topic.
func (s *Sub) ReadsRepartition(topic string) bool {
	i := s.InputIndex(topic)
	return i >= 0 && s.Inputs[i].Repartition
}

// An Input is a topic that a sub-topology reads.
type Input struct {
	Topic            string
	Repartition      bool
	Stateful         bool // a store or a table depends on it, however far downstream
	CopartitionGroup int  // inputs with the same one are joined, so their equal keys must meet

	Timeline     int
	Priority     int      // the lower goes first among records of one instant
	MaxJump      int64    // the furthest that one record may move its time; 0 is no bound
	MaxClockSkew int64    // how far ahead of the wall clock a record may be, and still move its time
	Writers      []string // of a repartition topic, the inputs of the tasks that write it
	Channels     int      // and how many timelines of each feed it

	Rerouted bool // its keys have moved, so its records go on through a repartition
	Awaited  bool // no stage of the Change ends before it has been read
	Shared   bool // its rows carry their Audience
	Cut      bool // it is read only up to a Cutoff
}

// A Store is a named store and its changelog topic.
type Store struct {
	Name, Changelog string
	Complete        int // the stage of the Change at whose end it has all its rows
}

// An Output is a topic that a sub-topology writes for others to read.
type Output struct {
	Topic    string
	Table    bool
	Windowed bool // its rows are of windows, which may be meant to expire

	Partitions int32  // that its rows are placed over, if that is not all
	Staging    string // the repartition topic that takes its rows for a Publisher, if any
	Signature  string // the value of each row's OwnerHeader, if they have one
}

// An Order says how strictly a timeline keeps to the order of instants.
type Order int

// The orders.
const (
	// Untimed inputs feed no step that goes by time. They are merged by their timestamps.
	Untimed Order = iota

	// Eager waits only for the inputs that have a backlog. It serves the steps that give
	// the same results in any order, and keeps their state small.
	Eager

	// Strict waits for every input that is not idle.
	Strict
)

// A Timeline is a set of a sub-topology's inputs that are read in one order.
type Timeline struct {
	Order Order
	Group int // among the plan's WatermarkGroups, unless it is Untimed

	// Awaits lists the timelines of the tables that its records look up.
	Awaits []int

	// Gated says that it looks them up as time passes too, so its time must pass barriers as its records do.
	Gated bool

	// Sources are the user's topics that reach it through repartitions.
	Sources []string
}

// A WatermarkGroup is a set of the user's topics that share one event time.
type WatermarkGroup struct {
	Topics    []string
	IdleAfter int64 // milliseconds
	Drifts    bool  // a step follows the wall clock while they are quiet
}

// A TopicPartition names a partition.
type TopicPartition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

// GoesByTime reports whether any step needs the time of one of its inputs.
func (s *Sub) GoesByTime() bool {
	return slices.ContainsFunc(s.Timelines, func(l Timeline) bool { return l.Order != Untimed })
}

// Times reports whether a step goes by the time of an input, which never goes back.
func (s *Sub) Times(in Input) bool {
	return len(s.Timelines) > 0 && s.Timelines[in.Timeline].Order != Untimed
}
