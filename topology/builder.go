package topology

import "github.com/weirstreams/weir/internal/plan"

// A Builder gathers the steps of a topology. A mistake in a step is kept for
// Build to report, so the steps themselves return no errors.
type Builder plan.Builder

// New returns an empty builder.
func New() *Builder { return &Builder{} }

// Build compiles the steps. Its error lists every mistake, each with the file
// and line of its step.
func (b *Builder) Build() (*Topology, error) {
	g, err := (*plan.Builder)(b).Compile()
	return (*Topology)(g), err
}

// A Topology is a compiled set of steps, ready to run. It does not change, and
// any number of apps and test drivers may share it.
type Topology plan.Graph

// String lists the steps by sub-topology, with their stores and repartitions.
func (t *Topology) String() string { return (*plan.Graph)(t).Text() }

// Mermaid draws the steps as a Mermaid flowchart.
func (t *Topology) Mermaid() string { return (*plan.Graph)(t).Mermaid() }

// WithPins returns the topology with some named choices on which its stored data depends, for
// a program that makes them from what its topics hold. An app records the first value of each
// name before it stores anything, and refuses to start with another. The program finds the
// recorded ones with admin.Client.Pinned.
func (t *Topology) WithPins(pins map[string]string) *Topology {
	return (*Topology)((*plan.Graph)(t).WithPins(pins))
}

// A Stream is a sequence of records, each an event of its own. Any number of
// steps may read it.
type Stream[K, V any] plan.Opaque[plan.Edge[K, V]]

// A Table holds a value for each of its keys, and changes over time. Any number
// of steps may read it.
type Table[K, V any] plan.Opaque[plan.Edge[K, V]]

// An Option is a setting for a step. Build reports one that the step does not take,
// and many steps take none as yet. docs/operators.md lists which takes which.
type Option plan.Opaque[plan.Option]

// A GlobalTable is a table of which every instance holds a whole copy, so that a
// stream can look up any of its keys. See ktable.Global.
type GlobalTable[K, V any] plan.Opaque[plan.Edge[K, V]]
