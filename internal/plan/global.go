package plan

import (
	"errors"

	"github.com/weirstreams/weir/internal/task"
)

// ClaimGlobal reserves a topic's copy. The topic may also be read by a Source.
func (b *Builder) ClaimGlobal(n *Node) {
	if b == nil {
		return
	}
	b.CheckName(n)
	for _, other := range b.nodes {
		if other != n && other.Kind == Global && other.Name == n.Name {
			b.Errorf(n, "the topic is already a global table at %s; declare it once and use the result twice", other.site)
		}
	}
}

// copied describes a node of the kind Global for the engine.
func (n *Node) copied() task.Global {
	return task.Global{Topic: n.Name, Step: n.label(), Keys: EncodingOf(n.Keys).String(), Identify: n.Identify}
}

// globalTable describes it for queries.
func (n *Node) globalTable() Table {
	return Table{
		Reading: n.Reading, Name: n.Name, Store: n.copied().Store(), Topic: n.Name, Global: true,
		Keys: n.Keys, KeyTopic: n.Name, Encoding: EncodingOf(n.Keys),
	}
}

// Alone returns the global table that is all that a builder has, with no topology
// around it.
func (b *Builder) Alone() (task.Global, Table, error) {
	return b.nodes[0].copied(), b.nodes[0].globalTable(), errors.Join(b.errs...)
}
