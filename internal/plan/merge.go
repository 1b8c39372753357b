package plan

import (
	"slices"
	"strings"
)

// PlacedAlike reports whether the records of two nodes are sure to have their
// equal keys in one partition, as those of two branches of one stream are.
func PlacedAlike(a, b *Node) bool {
	theirs := b.placers()
	return slices.ContainsFunc(a.placers(), func(n *Node) bool { return slices.Contains(theirs, n) })
}

// placers returns the steps that last gave the node's records their keys or their
// partitions. Where there are several, a join has made them agree.
func (n *Node) placers() (placers []*Node) {
	if n == nil {
		return nil
	}
	if n.Kind == Source || n.Kind == Shuffle || n.Rekeys || n.Wraps {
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

// mergesPlaces reports whether the step merges more than the branches of one stream.
func (s *Step) mergesPlaces() bool {
	return s.Kind == Merge && slices.ContainsFunc(s.Parents, func(p *Node) bool { return !PlacedAlike(s.Parents[0], p) })
}

// mergeDerivation does not depend on the order of the streams, and makes nothing
// of one that was only split and put together again.
func (s *Step) mergeDerivation() string {
	var from []string
	for _, parent := range s.parents {
		from = append(from, parent.derivation())
	}
	slices.Sort(from)
	from = slices.Compact(from)
	if len(from) == 1 {
		return from[0]
	}
	return "Merge(" + strings.Join(from, ", ") + ")"
}

// defineMerge describes the checkpoints that merged topics share. Under another
// grouping a topic would have none, and be read again from its start.
func (g *Graph) defineMerge(sub int, appID string) Definition {
	var topics, inputs []string
	for _, entry := range g.entries(sub) {
		topics = append(topics, entry.topic(appID))
		for _, source := range entry.sources() {
			inputs = append(inputs, source.Name)
		}
	}
	slices.Sort(topics)
	slices.Sort(inputs)
	return Definition{Kind: MergeResource, Name: "of " + strings.Join(topics, ", "), Inputs: slices.Compact(inputs)}
}
