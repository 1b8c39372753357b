package plan

import (
	"fmt"
	"slices"

	"github.com/weirstreams/weir/internal/task"
)

// A Kind is the part that a node plays in the graph.
type Kind int

// The kinds of node.
const (
	Plain   Kind = iota // none of the others
	Source              // reads one of the user's topics
	Sink                // writes one
	Shuffle             // passes its input through a repartition topic
	Root                // starts a table, from a stream or from groups
	Join                // a table that looks up both of its parents
	Lookup              // a stream step that looks up those of its parents that are tables
	Merge               // a stream of the records of all its parents
	Global              // one of the user's topics, of which every instance keeps a copy
	Router              // writes each record to a topic of its own choosing
)

// A Node is one declared step.
type Node struct {
	Op      string // the operator, as the user called it
	Name    string // of a Source or Sink, its topic
	Kind    Kind
	Parents []*Node // unless it Rekeys, their equal keys must lie in one partition

	// Settings are those on which what it stores depends, such as a window's size.
	Settings string

	// Revision stands for what no plan can see: the bodies of its functions.
	Revision int
	FromNow  bool // if it is new, it gets none of the records that were read before

	Folds      bool // a Root whose rows depend on each of a stream's records
	LeftKeys   bool // a Join that has only keys of its first parent
	Channel    bool // a Shuffle of rows that only its parent can make
	HoldsStore bool // it only holds a store for its child, a processor

	Table           bool // it gives a table, or the groups of one; a Sink takes one
	Hidden          bool // the user did not ask for it, so descriptions leave it out
	Optional        bool // a Shuffle that is used only if a join needs it
	Stores          bool // it has a store, whether or not a later step looks it up
	EveryUpdate     bool // its result depends on each update upstream, not just the last
	Picks           bool // it drops, keys or routes a stream's records by what they hold, so it too needs each update
	Retimes         bool // what it gives may have other times than what it took, or come much later
	Redates         bool // a user's function in it may give a record any time
	StoresKeys      bool // its store has its records' keys, though it is no table
	Rekeys          bool // its records may not be in their keys' partitions
	WrapsKeys       bool // its Keys wrap its parents' keys, and lie where those do
	RowsOnlyForJoin bool // a Root whose store keeps its rows only if it feeds a join
	FollowsParent   bool // a Root whose rows change only after those of its parent, a table
	KeepsLatest     bool // a Root in which a record replaces the last of its key
	ReadsRows       bool // it needs the identities and values of a group's rows
	ReadsOld        bool // it needs the values that join a group and those that leave

	Time       *Time // if it goes by event time
	Reach      Reach // of a Lookup of a stream in a table, its second parent
	Unstorable bool  // such a stream's values have no serde
	Defers     bool  // it has two parents, and can keep the records of either waiting in its store
	Requeues   bool  // a Root that keeps its other parents' changes until the last has come as far

	Partitioner task.Partitioner // of a Source or a Sink

	Checks []Check

	// Reading is set if the step's store, should it have one, holds a table.
	Reading *Reading

	// Global is the node of that kind that the step looks up. It is no parent, as
	// it is in no sub-topology.
	Global *Node

	// Identify, of a Global or a Source, turns a key as it was written into its canonical bytes.
	Identify func(key []byte) ([]byte, error)

	// Keys is the serde.Serde of the keys that a Source, a Shuffle or a step that
	// wraps keys gives, or that a Sink writes.
	Keys any

	// Wire sets the step up in a task. For a Shuffle that is the reading half,
	// and Send is the writing half.
	Wire, Send func(*Scope) error

	takes Encoding // of the values of its first parent
	site  string   // file and line of the call
}

// label names the step in an error.
func (n *Node) label() string {
	if n.Name != "" {
		return fmt.Sprintf("%s %q", n.Op, n.Name)
	}
	return n.Op + " at " + n.site
}

// globalCopy describes a node of the kind Global for a task.
func (n *Node) globalCopy() task.Global {
	return task.Global{Topic: n.Name, Step: n.label(), Keys: EncodingOf(n.Keys).String(), Identify: n.Identify}
}

// globalTable describes it for queries.
func (n *Node) globalTable() Table {
	return Table{
		Reading: n.Reading, Name: n.Name, Store: n.globalCopy().Store(), Topic: n.Name, Global: true,
		Keys: n.Keys, KeyTopic: n.Name, Encoding: EncodingOf(n.Keys),
	}
}

// placers returns the steps that last gave the node's records their keys or their
// partitions. Where there are several, a join has made them agree.
func (n *Node) placers() (placers []*Node) {
	if n == nil {
		return nil
	}
	if n.Kind == Source || n.Kind == Shuffle || n.Rekeys || n.WrapsKeys {
		return []*Node{n}
	}
	for _, parent := range n.Parents {
		for _, placer := range parent.placers() {
			if !slices.Contains(placers, placer) {
				placers = append(placers, placer)
			}
		}
	}
	return placers
}

// PlacedAlike reports whether the records of two nodes are sure to have their
// equal keys in one partition, as those of two branches of one stream are.
func PlacedAlike(a, b *Node) bool {
	theirs := b.placers()
	return slices.ContainsFunc(a.placers(), func(n *Node) bool { return slices.Contains(theirs, n) })
}

// A Time says how a step goes by event time.
type Time struct {
	// Ordered says that its results depend on the order of its records.
	Ordered bool

	// Passive says that the passing of time changes nothing that it gives.
	Passive bool

	// Hold is set if it gives records when time passes. For a watermark, it returns the
	// earliest time of a record still to come. It must be monotone.
	Hold func(watermark int64) int64

	// Grace is how far behind its watermark a record may be, and still be passed on at once.
	Grace int64

	// Punctual says that it drops nothing as late, but must act on time. Its watermark does
	// not allow for the Grace of the steps before it, or later records would overtake it.
	Punctual bool

	MaxJump   int64 // the furthest that one record may move the time of its input partition
	IdleAfter int64 // with no input for so long, its watermark follows the wall clock
}

func (t *Time) hold() func(int64) int64 {
	if t.Hold == nil {
		return HoldFor(t.Grace)
	}
	return t.Hold
}

// HoldFor returns the Hold of a step whose records are at most a span behind its watermark.
func HoldFor(span int64) func(int64) int64 {
	return func(watermark int64) int64 { return task.Plus(watermark, -span) }
}

// A Reach is which rows of its table a stream's record looks up.
type Reach int

// The reaches.
const (
	AsOfRecord Reach = iota + 1
	LatestRows
)
