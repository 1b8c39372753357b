package plan

import (
	"fmt"

	"github.com/weirstreams/weir/internal/task"
)

// A Kind is the part that a node plays in the graph.
type Kind int

// The kinds of node.
const (
	Plain   Kind = iota // keeps nothing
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

	Table       bool // it gives a table, or the groups of one; a Sink takes one
	Hidden      bool // the user did not ask for it, so descriptions leave it out
	Optional    bool // a Shuffle that is used only if a join needs it
	Stores      bool // it has a store, whether or not a later step looks it up
	EveryUpdate bool // its result depends on each update upstream, not just the last
	Picks       bool // it drops, keys or routes a stream's records by what they hold, so it too needs each update
	Retimes     bool // what it gives may have other times than what it took, or come much later
	Redates     bool // a user's function in it may give a record any time
	StoresKeys  bool // its store has its records' keys, though it is no table
	Rekeys      bool // its records may not be in their keys' partitions
	Wraps       bool // its Keys wrap its parents' keys, and lie where those do
	Thrifty     bool // a Root whose store keeps its rows only if it feeds a join
	Follows     bool // a Root whose rows change only after those of its parent, a table
	ReadsRows   bool // it needs the identities and values of a group's rows
	ReadsOld    bool // it needs the values that join a group and those that leave

	Time       *Time // if it goes by event time
	Reach      Reach // of a Lookup of a stream in a table, its second parent
	Unstorable bool  // such a stream's values have no serde
	Defers     bool  // it has two parents, and can keep the records of either waiting in its store
	Requeues   bool  // a Root that keeps its other parents' changes until the last has come as far

	Partitioner task.Partitioner // of a Source or a Sink
	Framed      bool             // a Source whose keys have more to them than their canonical bytes
	Checks      []Check

	// Reading is set if the step's store, should it have one, holds a table.
	Reading *Reading

	// Global is the node of that kind that the step looks up. It is no parent, as
	// it is in no sub-topology.
	Global *Node

	// Identify, of a Global, turns a key as it was written into its canonical bytes.
	Identify func(key []byte) ([]byte, error)

	// Keys is the serde.Serde of the keys that a Source, a Shuffle or a step that
	// Wraps gives, or that a Sink writes.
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
