package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Pins are choices, by name, that a program made from what its topics held, and on which its
// stored data depends. The manifest keeps the first that was made of each, so a program reads
// them there before it builds its topology.
type Pins map[string]string

// ErrPinned is wrapped by the refusal of a choice that another instance has just made otherwise.
var ErrPinned = errors.New("the app has already made another choice")

// Pin gives the graph the choices that it was built with.
func (g *Graph) Pin(pins Pins) { g.pins = pins }

// AddPins returns the pins to keep.
func (p *Plan) AddPins(before Pins) (Pins, error) {
	if len(p.pins) == 0 {
		return before, nil
	}
	all := maps.Clone(p.pins)
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if now, ok := all[name]; ok && now != before[name] {
			return nil, fmt.Errorf("%w for %s: %s, and not %s; start this instance again", ErrPinned, name, before[name], now)
		}
		all[name] = before[name]
	}
	return all, nil
}
