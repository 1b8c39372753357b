package streams

import (
	"maps"
	"math"
	"time"

	"github.com/weirstreams/weir/internal/protocol/assign"
	"github.com/weirstreams/weir/state"
)

const (
	stewardEvery = 100 * time.Millisecond

	// A task that has warmed up waits this long for the others, so that they move
	// in one round.
	warmPatience = 10 * time.Second

	// leastRest between the rounds that an instance asks for.
	leastRest = 300 * time.Millisecond

	// loadWindow is the time over which a task's load is measured.
	loadWindow = 30 * time.Second

	// An instance whose load has drifted by this many workers asks for a round,
	// if the last one is long enough ago.
	loadDrift = 0.5
	driftRest = 5 * time.Minute
)

// A steward looks after the instance's share of the work between rebalances.
type steward struct {
	ordered  time.Time // when the orders came; zero once it has asked for new ones
	ready    bool      // it has said so, under these orders
	loads    map[taskID]float64
	reported map[taskID]float64 // the loads that the orders rest on

	inspected time.Time
	unneeded  map[storeID]time.Time // since when
}

type storeID struct {
	name      string
	partition int32
}

// publishStandings renews what the instance would tell the group's leader.
func (in *instance) publishStandings() error {
	standings := map[assign.Task]assign.Standing{}
	list, err := in.db.Holdings()
	holdings := map[storeID]state.Holding{}
	for _, h := range list {
		holdings[storeID{h.Name, h.Partition}] = h
	}

	for id := range in.allTasks() {
		s := assign.Standing{Role: in.group.role(id), Current: in.current(id)}
		for _, store := range id.sub.Stores {
			if h := holdings[storeID{store.Name, id.partition}]; h.Changelog == in.changelogID(store) {
				s.Position += h.Next
			}
		}
		if load, ok := in.steward.loads[id]; ok {
			s.Load = new(math.Round(load*1000) / 1000)
		}
		if s != (assign.Standing{}) {
			standings[id.name()] = s
		}
	}
	in.standings.Store(&standings)
	return err
}

// current reports whether the instance has a task's state as it is now.
func (in *instance) current(id taskID) bool {
	if t := in.tasks[id]; t != nil {
		return t.running.Load()
	}
	return in.standbys[id] != nil && in.standbys[id].current()
}

func (in *instance) noteOrders() {
	in.steward.ordered, in.steward.ready, in.steward.reported = time.Now(), false, maps.Clone(in.steward.loads)
	var active, standby, warming int
	for id := range in.allTasks() {
		switch in.group.role(id) {
		case assign.Active:
			active++
		case assign.Warming, assign.Incoming:
			warming++
		case "":
		default:
			standby++
		}
	}
	in.log.Info("assigned", "active", active, "standby", standby, "warming", warming, "instances", in.group.orders.Members)
}

func (in *instance) lookAfterShare(now time.Time) error {
	s := &in.steward
	in.measureLoads(now)
	if in.group.orders.Members == 0 {
		s.unneeded = nil // out of the group, it cannot know what it will need
		return nil
	}
	asks := !s.ordered.IsZero() && in.wantsRound(now.Sub(s.ordered))
	if err := in.publishStandings(); err != nil {
		return err
	}
	if asks {
		s.ordered = time.Time{}
		in.group.client.ForceRebalance()
	}
	if share := in.health.share(); !share.settled.Load() && share.unready() == "" {
		share.settled.Store(true)
		if !s.ready {
			s.ready = true
			in.log.Info("ready")
		}
	}
	if now.Sub(s.inspected) < in.config.KeepState/10 {
		return nil
	}
	s.inspected = now
	return in.removeUnneeded(now)
}

func (in *instance) wantsRound(rested time.Duration) bool {
	var warm, cold int
	for id, b := range in.standbys {
		switch {
		case in.group.role(id) != assign.Warming:
		case b.current():
			warm++
		default:
			cold++
		}
	}
	if warm > 0 && rested > leastRest && (cold == 0 || rested > warmPatience) {
		return true
	}
	var drift float64
	for id := range in.tasks {
		drift += in.steward.loads[id] - in.steward.reported[id]
	}
	return in.group.orders.Members > 1 && rested > driftRest && math.Abs(drift) > loadDrift
}

// measureLoads keeps the load of a task that has gone, for its new owner has none yet.
func (in *instance) measureLoads(now time.Time) {
	s := &in.steward
	if s.loads == nil {
		s.loads = map[taskID]float64{}
	}
	for id, t := range in.tasks {
		if window := now.Sub(t.measured); !t.running.Load() {
			t.measured = now
		} else if window >= loadWindow {
			load := float64(t.worked.Swap(0)) / float64(window)
			if earlier, ok := s.loads[id]; ok {
				load = (load + earlier) / 2
			}
			s.loads[id], t.measured = load, now
		}
	}
}

// removeUnneeded deletes the stores that no role has needed for Config.KeepState.
func (in *instance) removeUnneeded(now time.Time) error {
	needed := map[storeID]bool{}
	for id := range in.allTasks() {
		for _, store := range id.sub.Stores {
			needed[storeID{store.Name, id.partition}] = in.group.role(id) != ""
		}
	}
	for _, g := range in.plan.Globals {
		needed[storeID{name: g.Store()}] = true
	}
	holdings, err := in.db.Holdings()
	before := in.steward.unneeded
	in.steward.unneeded = map[storeID]time.Time{}
	for i := 0; i < len(holdings) && err == nil; i++ {
		id := storeID{holdings[i].Name, holdings[i].Partition}
		switch since, known := before[id]; {
		case needed[id]:
		case !known:
			in.steward.unneeded[id] = now
		case now.Sub(since) < in.config.KeepState:
			in.steward.unneeded[id] = since
		default:
			in.log.Info("removing a store that this instance no longer needs", "store", id.name, "partition", id.partition)
			err = in.db.Remove(id.name, id.partition)
		}
	}
	return err
}
