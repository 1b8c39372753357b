package plan

// uniteWrapped makes one key space of those whose keys are wrapped into one. Two
// would each place a key by their own serde, and its windows would never meet.
func (g *Graph) uniteWrapped() {
	for again := true; again; {
		again = false
		within := map[int]int{} // by the space of the wrapped keys
		for _, s := range g.stepsWhere(func(s *Step) bool { return s.Wraps }) {
			for _, parent := range s.parents {
				space, known := within[s.space]
				if !known {
					within[s.space] = parent.space
				} else if space != parent.space && !again {
					for _, other := range g.stepsWhere(func(other *Step) bool { return other.space == parent.space }) {
						other.space = space
					}
					again = true
				}
			}
		}
	}
}

// keysOf returns a key giver's serde. One that Wraps has within it the serde by
// which its parents' records were placed.
func (g *Graph) keysOf(giver *Step) any {
	wrapping, ok := giver.Keys.(interface{ WeirAround(inner any) any })
	if !ok || !giver.Wraps {
		return giver.Keys
	}
	if inner := g.keyGiver(giver.parents[0]); inner != nil {
		return wrapping.WeirAround(g.keysOf(inner))
	}
	return giver.Keys
}
