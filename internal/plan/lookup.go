package plan

import "slices"

// LookedUpByStream reports whether a stream is joined to a Root's table, or to one derived from it.
func (s *Step) LookedUpByStream() bool {
	return slices.ContainsFunc(s.Children, func(c *Step) bool {
		return c.Reach != 0 && c.parents[1] == s || c.Table && c.Kind != Root && !c.Shuffled && c.LookedUpByStream()
	})
}

// GoesFirst reports whether the step leads to the table of a join and not to its stream. It
// must then get a record before the steps beside it, so that the join sees that record's change.
func (s *Scope) GoesFirst() bool {
	is := func(u *Step) bool { return u == s.Step }
	return slices.ContainsFunc(s.graph.steps, func(join *Step) bool {
		return join.Reach != 0 && join.parents[1].upstream(is) && !join.parents[0].upstream(is)
	})
}

// ReadsOwnTable reports whether all of a join's table comes in with its stream, as the stream's
// own aggregate does.
func (s *Step) ReadsOwnTable() bool {
	return !slices.ContainsFunc(s.parents[1].timeFeeders(), func(entry *Step) bool { return !slices.Contains(s.parents[0].timeFeeders(), entry) })
}
