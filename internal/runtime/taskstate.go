package runtime

import (
	"cmp"
	"maps"
	"math"
	"time"

	"github.com/weirstreams/weir/internal/protocol"
	"github.com/weirstreams/weir/internal/protocol/assign"
	"github.com/weirstreams/weir/state"
)

const (
	maintainEvery = 100 * time.Millisecond

	// A task that has warmed up waits this long for the others, so that they move
	// in one rebalance.
	warmupTimeout = 10 * time.Second

	// leastInterval between the rebalances that an instance asks for.
	leastInterval = 300 * time.Millisecond

	// loadWindow is the time over which a task's load is measured.
	loadWindow = 30 * time.Second

	// An instance whose load has drifted by this many workers asks for a rebalance,
	// if the last one is long enough ago.
	loadDrift     = 0.5
	driftInterval = 5 * time.Minute
)

// taskStates keeps ready what the instance would tell the group's leader of its tasks,
// and asks for a rebalance when that would change the assignment. It belongs to the loop.
type taskStates struct {
	tasks *taskSet
	group *group

	assignedAt time.Time // zero once it has asked for a new assignment
	ready      bool      // it has said so, under this assignment
	loads      map[protocol.TaskID]float64
	reported   map[protocol.TaskID]float64 // the loads that the assignment rests on
}

type storeID struct {
	name      string
	partition int32
}

func (s *taskStates) publish() error {
	list, err := s.tasks.db.Positions()
	holdings := map[storeID]state.Position{}
	for _, h := range list {
		holdings[storeID{h.Name, h.Partition}] = h
	}
	states := map[assign.Task]assign.TaskState{}
	for id := range s.tasks.layout.Tasks() {
		view := s.tasks.view(id)
		t := assign.TaskState{Role: view.role, Current: view.current()}
		for _, store := range id.Sub.Stores {
			if h := holdings[storeID{store.Name, id.Partition}]; h.Changelog == s.tasks.changelogID(store) {
				t.Position += h.Next
			}
		}
		if load, ok := s.loads[id]; ok {
			t.Load = new(math.Round(load*1000) / 1000)
		}
		if t != (assign.TaskState{}) {
			states[id.Name()] = t
		}
	}
	s.group.taskStates.Store(&states)
	return err
}

// assigned notes a new assignment.
func (s *taskStates) assigned() {
	s.assignedAt, s.ready, s.reported = time.Now(), false, maps.Clone(s.loads)
	var active, standby, warming int
	for id := range s.tasks.layout.Tasks() {
		switch s.tasks.machine.Role(id) {
		case assign.Active:
			active++
		case assign.Warming, assign.Incoming:
			warming++
		case "":
		default:
			standby++
		}
	}
	s.tasks.Log.Info("assigned", "active", active, "standby", standby, "warming", warming, "instances", s.tasks.machine.Assignment.Members)
}

func (s *taskStates) maintain(now time.Time) error {
	s.measureLoads(now)
	if s.tasks.machine.Assignment.Members == 0 {
		return nil
	}
	asks := !s.assignedAt.IsZero() && s.wantsRebalance(now.Sub(s.assignedAt))
	if err := s.publish(); err != nil {
		return err
	}
	if asks {
		s.assignedAt = time.Time{}
		s.group.client.ForceRebalance()
	}
	if view := s.tasks.health.assignment(); !view.wasReady.Load() && view.unready() == "" {
		view.wasReady.Store(true)
		if !s.ready {
			s.ready = true
			s.tasks.Log.Info("ready")
		}
	}
	return nil
}

func (s *taskStates) wantsRebalance(sinceLast time.Duration) bool {
	var warm, cold int
	for id, b := range s.tasks.standbys {
		switch {
		case s.tasks.machine.Role(id) != assign.Warming:
		case b.current():
			warm++
		default:
			cold++
		}
	}
	if warm > 0 && sinceLast > leastInterval && (cold == 0 || sinceLast > warmupTimeout) {
		return true
	}
	var drift float64
	for id := range s.tasks.runners {
		drift += s.loads[id] - s.reported[id]
	}
	return s.tasks.machine.Assignment.Members > 1 && sinceLast > driftInterval && math.Abs(drift) > loadDrift
}

// measureLoads keeps the load of a task that has gone, for its new owner has none yet.
func (s *taskStates) measureLoads(now time.Time) {
	for id, r := range s.tasks.runners {
		if window := now.Sub(r.measured); !r.running.Load() {
			r.measured = now
		} else if window >= loadWindow {
			load := float64(r.worker.worked.Swap(0)) / float64(window)
			if earlier, ok := s.loads[id]; ok {
				load = (load + earlier) / 2
			}
			s.loads[id], r.measured = load, now
		}
	}
}

// A cleaner deletes the local stores that no role has needed for Config.KeepState.
type cleaner struct {
	*env
	owner    *protocol.Ownership
	last     time.Time
	unneeded map[storeID]time.Time // since when
}

func (c *cleaner) clean(now time.Time) error {
	if c.owner.Assignment.Members == 0 {
		c.unneeded = nil // out of the group, it cannot know what it will need
		return nil
	}
	if now.Sub(c.last) < c.KeepState/10 {
		return nil
	}
	needed := map[storeID]bool{}
	for id := range c.layout.Tasks() {
		for _, store := range id.Sub.Stores {
			needed[storeID{store.Name, id.Partition}] = c.owner.Role(id) != ""
		}
	}
	for _, g := range c.Plan.Globals {
		needed[storeID{name: g.Store()}] = true
	}
	holdings, err := c.db.Positions()
	before := c.unneeded
	c.last, c.unneeded = now, map[storeID]time.Time{}
	for i := 0; i < len(holdings) && err == nil; i++ {
		id := storeID{holdings[i].Name, holdings[i].Partition}
		switch since := cmp.Or(before[id], now); {
		case needed[id]:
		case now.Sub(since) < c.KeepState:
			c.unneeded[id] = since
		default:
			c.Log.Info("removing a store that this instance no longer needs", "store", id.name, "partition", id.partition)
			err = c.db.Remove(id.name, id.partition)
		}
	}
	return err
}
