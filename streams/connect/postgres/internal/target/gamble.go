package target

// A gamble decides when to try a batch as a plain INSERT, which costs the server about
// half of an upsert. That pays while a table is being filled, and on a topic of new keys.
// A loss costs the attempt and a line in the server's log, so each one doubles the wait.
type gamble struct{ losses, wait int }

const (
	// leastStake is a number of rows that only a backlog gives. Below it, speed does not matter.
	leastStake = 1000

	mostDoublings = 10
)

func (g *gamble) worthTaking(rows int) bool {
	if rows < leastStake {
		return false
	}
	g.wait--
	return g.wait < 0
}

func (g *gamble) settle(won bool) {
	if won {
		g.losses = max(g.losses-1, 0)
		return
	}
	g.losses = min(g.losses+1, mostDoublings)
	g.wait = 1 << g.losses
}
