package assign

import "slices"

// Balance returns each member's roles for one rebalance. It plans where all copies
// should end up, and goes as far towards that as it can with no task waiting for
// a restore. A task that moves is given to nobody until its owner has let go.
func Balance(members []Member) []Roles {
	subs := union(members)
	tasks := listTasks(members, subs)

	actives := newSpread(members, len(subs))
	for _, t := range tasks {
		actives.add(t, t.weight, t.runs)
	}
	meanwhile := make([]int, len(tasks)) // a member that is ready, as the cheapest always is
	for i, t := range tasks {
		meanwhile[i] = t.holders[0]
	}
	actives.even()

	standbys := newSpread(members, len(subs))
	for _, t := range tasks {
		for t.stateful && len(t.holders) <= members[t.holders[0]].Standbys && standbys.add(t, idleLoad, t.keeps) {
			continue
		}
	}
	standbys.even()

	shares := make([]Roles, len(members))
	for m := range shares {
		shares[m] = Roles{}
	}
	for i, t := range tasks {
		for m, role := range t.roles(meanwhile[i]) {
			if role != "" {
				shares[m][t.Task] = role
			}
		}
	}
	return shares
}

// roles returns each member's role in the first step towards the plan.
func (t *task) roles(meanwhile int) []Role {
	roles := make([]Role, len(t.able))
	runner := t.holders[0]
	if !t.ready(runner) {
		runner = meanwhile
	}
	roles[runner] = Active
	if slices.ContainsFunc(t.claims, func(m int) bool { return m != runner }) {
		roles[runner] = Incoming
	}

	// A standby that has caught up stays until there are enough without it.
	lacking, waiting := len(t.holders)-1, runner != t.holders[0]
	for _, m := range t.holders {
		if m != runner && t.ready(m) {
			lacking--
		}
	}
	for m, s := range t.states {
		if lacking > 0 && s.Current && m != runner && !slices.Contains(t.holders, m) {
			roles[m], lacking, waiting = Spare, lacking-1, true
		}
	}

	for _, m := range t.holders {
		switch {
		case m == runner:
		case waiting && !t.ready(m):
			roles[m] = Warming
		default:
			roles[m] = Standby
		}
	}
	return roles
}
