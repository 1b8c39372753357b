package plan

import (
	"fmt"
	"maps"
	"slices"
)

// Pins are choices, by name, that a program made from what its topics held, and on which its
// stored data depends. The manifest keeps the first that was made of each, so a program reads
// them there before it builds its topology.
type Pins map[string]string

// WithPins returns a graph that has the choices that it was built with.
func (g *Graph) WithPins(pins Pins) *Graph {
	pinned := *g
	pinned.pins = maps.Clone(pins)
	return &pinned
}

// AddPins returns the pins to keep.
func (p *Plan) AddPins(before Pins) (Pins, error) {
	if len(p.pins) == 0 {
		return before, nil
	}
	all := maps.Clone(p.pins)
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if now, ok := all[name]; ok && now != before[name] {
			return nil, fmt.Errorf("%w: %s is pinned as %s, and not %s; build the topology with the pins that the app has", ErrIncompatible, name, before[name], now)
		}
		all[name] = before[name]
	}
	return all, nil
}
