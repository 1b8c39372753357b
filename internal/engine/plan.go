package engine

import "github.com/weirstreams/weir/serde"

// A Plan is a topology as one app runs it, with its topics' full names.
type Plan struct {
	Subs        []*Sub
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

	// Wire sets up the steps of a new task.
	Wire func(*Task) error
}

// Name identifies the sub-topology from one release of an app to the next.
func (s *Sub) Name() string { return s.Inputs[0].Topic }

// An Input is a topic that a sub-topology reads.
type Input struct {
	Topic       string
	Repartition bool
	Stateful    bool // a store or a table depends on it, however far downstream
	Zone        int  // inputs with the same one are joined, so their equal keys must meet
}

// A Store is a named store and its changelog topic.
type Store struct{ Name, Changelog string }

// An Output is a topic that a sub-topology writes for others to read.
type Output struct {
	Topic string
	Table bool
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
