package engine

// Advance moves a step's stream time as a record would, but by any distance.
func (t *Task) Advance(step string, to int64) {
	for _, c := range t.clocks {
		if c.name == step && c.now < to {
			c.now, t.moved = to, true
		}
	}
}
