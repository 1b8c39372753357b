package task

import (
	"iter"
	"slices"

	"github.com/weirstreams/weir/serde"
)

// A Plan is a topology as one app runs it, with its topics' full names.
type Plan struct {
	Subs        []*Sub
	Globals     []Global
	Groups      []WatermarkGroup
	Definitions []Definition
	Checks      []Check
	Retired     []string // outputs of tables that the user has given up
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

	// Wire sets up the steps of a new task.
	Wire func(*Task) error
}

// Name identifies the sub-topology from one release of an app to the next.
func (s *Sub) Name() string { return s.Inputs[0].Topic }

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

// Zones returns a sub-topology, with nothing but Inputs, for each set of inputs
// that are joined.
func (s *Sub) Zones() (zones []*Sub) {
	for _, in := range s.Inputs {
		i := slices.IndexFunc(zones, func(z *Sub) bool { return z.Inputs[0].Zone == in.Zone })
		if i < 0 {
			i, zones = len(zones), append(zones, &Sub{})
		}
		zones[i].Inputs = append(zones[i].Inputs, in)
	}
	return zones
}

// Zones returns those of every sub-topology.
func (p *Plan) Zones() (zones []*Sub) {
	for _, sub := range p.Subs {
		zones = append(zones, sub.Zones()...)
	}
	return zones
}

// ReadsRepartition reports whether a topic is an input and a repartition topic.
func (s *Sub) ReadsRepartition(topic string) bool {
	i := s.inputIndex(topic)
	return i >= 0 && s.Inputs[i].Repartition
}

// An Input is a topic that a sub-topology reads.
type Input struct {
	Topic       string
	Repartition bool
	Stateful    bool // a store or a table depends on it, however far downstream
	Zone        int  // inputs with the same one are joined, so their equal keys must meet

	Timeline int
	Rank     int      // the lower goes first among records of one instant
	MaxJump  int64    // the furthest that one record may move its time; 0 is no bound
	Leeway   int64    // how far ahead of the wall clock a record may be, and still move its time
	Writers  []string // of a repartition topic, the inputs of the tasks that write it
	Channels int      // and how many timelines of each feed it
}

// A Store is a named store and its changelog topic.
type Store struct{ Name, Changelog string }

// An Output is a topic that a sub-topology writes for others to read.
type Output struct {
	Topic    string
	Table    bool
	Windowed bool // its rows are of windows, which may be meant to expire
}

// A Check is a serde to try before the app starts.
type Check struct {
	What string
	serde.Checker
}

// RepartitionTopic returns the topic of an app's named repartition.
func RepartitionTopic(appID, name string) string { return appID + "-" + name + "-repartition" }

// ChangelogTopic returns the topic of an app's named store.
func ChangelogTopic(appID, name string) string { return appID + "-" + name + "-changelog" }
