package assign

import "slices"

// kindWeight makes it worth one uneven step in two members' totals to even out
// their tasks of one sub-topology, while nothing is known of the loads.
const kindWeight = 3 * idleLoad * idleLoad

// A replica is one copy of a task that needs a member.
type replica struct {
	*task
	slot     int // in holders
	weight   float64
	moveCost []float64 // for each member
}

// A spread places replicas so that each member's load fits its workers. It seeks
// the least sum of squared loads, one move at a time.
type spread struct {
	capacity []float64   // of each member; they average 1
	load     []float64   // of each member
	kinds    [][]float64 // how many of each sub-topology's replicas each member has
	replicas []*replica
}

func newSpread(members []Member, subs int) *spread {
	s := &spread{load: make([]float64, len(members))}
	var workers float64
	for _, m := range members {
		workers += float64(max(1, m.Workers))
	}
	for _, m := range members {
		s.capacity = append(s.capacity, float64(max(1, m.Workers)*len(members))/workers)
	}
	for range subs {
		s.kinds = append(s.kinds, make([]float64, len(members)))
	}
	return s
}

// add gives a task one more copy, with a member to which it costs least to move, and
// reports whether any could take it.
func (s *spread) add(t *task, weight float64, has func(member int) bool) bool {
	r := &replica{task: t, slot: len(t.holders), weight: weight}
	best := -1
	for m := range s.load {
		r.moveCost = append(r.moveCost, t.moveCost(m, has(m)))
		if t.able[m] && !slices.Contains(t.holders, m) &&
			(best < 0 || r.moveCost[m] < r.moveCost[best] || r.moveCost[m] == r.moveCost[best] && s.cost(r, m) < s.cost(r, best)) {
			best = m
		}
	}
	if best < 0 {
		return false
	}
	t.holders, s.replicas = append(t.holders, best), append(s.replicas, r)
	s.count(r, 1)
	return true
}

func (s *spread) count(r *replica, sign float64) {
	m := r.holders[r.slot]
	s.load[m] += sign * r.weight
	s.kinds[r.sub][m] += sign
}

// cost returns what a replica adds by being with a member.
func (s *spread) cost(r *replica, m int) float64 {
	load, kind := s.load[m], s.kinds[r.sub][m]
	if r.slot < len(r.holders) && r.holders[r.slot] == m {
		load, kind = load-r.weight, kind-1
	}
	return (r.weight*(2*load+r.weight)+kindWeight*(2*kind+1))/s.capacity[m] + r.weight*r.weight*r.moveCost[m]
}

// even makes the best move for as long as there is one that gains.
func (s *spread) even() {
	const negligible = 1e-9
	for {
		var mover *replica
		to, most := 0, 0.0
		for _, r := range s.replicas {
			here := s.cost(r, r.holders[r.slot])
			for m := range s.load {
				if gain := here - s.cost(r, m); gain > most+negligible && !slices.Contains(r.holders, m) {
					mover, to, most = r, m, gain
				}
			}
		}
		if mover == nil {
			return
		}
		s.count(mover, -1)
		mover.holders[mover.slot] = to
		s.count(mover, 1)
	}
}
