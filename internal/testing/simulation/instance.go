package simulation

import (
	"maps"
	"math"
	"slices"

	"github.com/weirstreams/weir/internal/protocol/assign"
	"github.com/weirstreams/weir/internal/task"
)

// An instance is one run of the app on a machine.
type instance struct {
	*world
	*machine
	workers                    int
	frozen, stopping, restless bool

	// busy is held for what the runtime's loop does, one thing at a time.
	busy bool

	producer   producer
	member     *member
	generation int
	share      assign.Roles
	copies     []*activeTask // active and standby
	sealed     []report
	aborts     int // in a row
	purgeable  []purge
	keyHeaders task.KeyHeaders
	retired    map[taskID]*task.Task // for cacheKeptAcrossMove
}

func (w *world) start(m *machine) {
	w.note("%s starts", m.name)
	w.must(m.openDisk())
	in := &instance{world: w, machine: m, workers: 1 << w.random.IntN(2), retired: map[taskID]*task.Task{}}
	m.instance = in
	in.producer = w.broker.fence(m.name)
	w.spawn(in, m.name+" member", w.speed(), in.keepMembership)
	w.spawn(in, m.name+" committer", w.speed(), in.keepCommitting)
	w.spawn(in, m.name+" purger", w.speed()/4, in.keepPurging)
}

// halt ends the instance's processes, and with them all that it has not saved.
func (in *instance) halt() {
	for _, p := range in.processes {
		p.ended = p.ended || p.owner == in
	}
	in.disk.Crash()
	in.instance = nil
}

// inLoop runs f once the loop is free and ready holds.
func (in *instance) inLoop(ready func() bool, f func()) {
	in.await(func() bool { return !in.busy && (ready == nil || ready()) })
	in.busy = true
	f()
	in.busy = false
}

func (in *instance) keepMembership() {
	for {
		m := in.group.enrol(in.name)
		in.member, in.generation = m, m.generation
		if share := m.share; share != nil {
			in.count("share inherited")
			in.inLoop(nil, func() { in.obey(share) })
		}
		for in.group.has(m) {
			in.rejoin(m)
		}
		// No new member id is taken before the old one's work is dropped.
		in.inLoop(nil, func() {
			in.note("has lost its tasks")
			in.share = nil
			in.stop(func(*activeTask) bool { return true })
		})
	}
}

// rejoin takes part in one round, and returns when the next is due.
func (in *instance) rejoin(m *member) {
	var report assign.Member
	in.inLoop(nil, func() { report = in.report() })
	in.pause()
	in.group.join(m, report)
	in.await(func() bool { return m.joined == nil || !in.group.has(m) })
	in.generation = m.generation
	in.pause()
	if !in.group.has(m) || in.group.rebalancing {
		return // without its share
	}
	share, revoked := m.share, false
	in.inLoop(nil, func() { revoked = in.obey(share) })
	if !revoked {
		in.await(func() bool {
			return in.group.rebalancing || in.restless || !in.group.has(m) ||
				slices.ContainsFunc(in.copies, func(t *activeTask) bool { return t.current() && in.share[t.Task] == assign.Warming })
		})
	}
}

func (in *instance) report() assign.Member {
	in.restless = false
	report := assign.Member{Workers: in.workers, Standbys: in.standbys, Tasks: map[assign.Task]assign.TaskState{}}
	for _, sub := range in.plan.Subs {
		described := assign.Sub{Partitions: in.counts[sub.Name()], Stateful: len(sub.Stores) > 0}
		for _, input := range sub.Inputs {
			described.Inputs = append(described.Inputs, input.Topic)
		}
		report.Subs = append(report.Subs, described)
	}
	holdings, err := in.disk.Positions()
	in.must(err)
	for _, id := range in.tasks {
		t := in.copyOf(id)
		standing := assign.TaskState{Role: in.share[id.Task], Current: t != nil && t.current()}
		for _, h := range holdings {
			if h.Partition == id.Partition && slices.ContainsFunc(id.sub.Stores, func(s task.Store) bool { return s.Name == h.Name }) {
				standing.Position += h.Next
			}
		}
		report.Tasks[id.Task] = standing
	}
	return report
}

func (in *instance) copyOf(id taskID) *activeTask {
	if i := slices.IndexFunc(in.copies, func(t *activeTask) bool { return t.taskID == id }); i >= 0 {
		return in.copies[i]
	}
	return nil
}

// obey takes up a share, and reports whether that took any task away.
func (in *instance) obey(share assign.Roles) (revoked bool) {
	in.share = maps.Clone(share)
	misplaced := func(t *activeTask) bool { return share[t.Task] == "" || t.active != (share[t.Task] == assign.Active) }
	for _, t := range in.copies {
		switch {
		case !misplaced(t):
		case t.active:
			revoked = true
			in.count("task revoked")
		case share[t.Task] == assign.Active:
			in.count("standby promoted")
		}
	}
	if revoked {
		in.commit()
	}
	in.stop(misplaced)
	in.startTasks()
	return revoked
}

func (in *instance) startTasks() {
	for _, id := range in.tasks {
		if role := in.share[id.Task]; in.copyOf(id) == nil && (role == assign.Active || role != "" && len(id.sub.Stores) > 0) {
			t := &activeTask{taskID: id, in: in, active: role == assign.Active}
			t.process = in.spawn(in, in.name+" "+id.String(), in.speed(), t.run)
			in.copies = append(in.copies, t)
		}
	}
}

// stop ends some tasks, and drops the work of theirs that is not committed.
func (in *instance) stop(match func(*activeTask) bool) {
	in.copies = slices.DeleteFunc(in.copies, func(t *activeTask) bool {
		if !match(t) {
			return false
		}
		if in.bug == cacheKeptAcrossMove && in.aborts == 0 && t.engine != nil && !t.engine.Dirty() && !t.engine.Ready() {
			in.retired[t.taskID] = t.engine
		}
		t.process.ended = true
		for _, tail := range t.tails {
			tail.store.Abort()
		}
		return true
	})
	in.sealed = slices.DeleteFunc(in.sealed, func(r report) bool { return r.task.process.ended })
}

// following returns how far the instance has replayed a changelog that it is
// still replaying.
func (in *instance) following(p *partition) int64 {
	for _, t := range in.copies {
		for _, tail := range t.tails {
			if tail.log == p && t.engine == nil {
				return tail.next
			}
		}
	}
	return math.MaxInt64
}
