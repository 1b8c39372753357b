package target

// An insertBackoff decides when to try a batch as a plain INSERT, which costs the server about
// half of an upsert. That pays while a table is being filled, and on a topic of new keys.
// A failure costs the attempt and a line in the server's log, so each one doubles the wait.
type insertBackoff struct{ failures, wait int }

const (
	// minRows is a number of rows that only a backlog gives. Below it, speed does not matter.
	minRows = 1000

	mostDoublings = 10
)

func (g *insertBackoff) shouldTry(rows int) bool {
	if rows < minRows {
		return false
	}
	g.wait--
	return g.wait < 0
}

func (g *insertBackoff) record(succeeded bool) {
	if succeeded {
		g.failures = max(g.failures-1, 0)
		return
	}
	g.failures = min(g.failures+1, mostDoublings)
	g.wait = 1 << g.failures
}
