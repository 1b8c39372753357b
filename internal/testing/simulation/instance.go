package simulation

import (
	"errors"
	"math"
	"slices"

	"github.com/weirstreams/weir/internal/protocol"
	"github.com/weirstreams/weir/internal/protocol/assign"
	"github.com/weirstreams/weir/internal/task"
)

// An instance is one run of the app on a host.
type instance struct {
	*world
	*host
	frozen bool

	machine    *protocol.Machine
	events     []event // for the loop
	consumer   consumer
	producer   producer
	copies     []*replica // active and standby
	purgeable  []protocol.Purge
	sources    *task.Sources
	placements task.Placements
	checked    task.Checked
}

// An event is a call of the machine. That of a task is void once the task is stopped.
type event struct {
	from *process
	call func()
}

func (w *world) start(h *host) {
	w.note("%s starts", h.name)
	w.must(h.openDisk())
	in := &instance{world: w, host: h, machine: protocol.NewMachine(w.layout), producer: w.broker.fence(h.name)}
	h.instance, in.consumer = in, consumer{in: in, workers: 1 << w.random.IntN(2)}
	w.spawn(in, h.name+" member", w.speed(), in.consumer.run)
	w.spawn(in, h.name+" loop", 2*w.speed(), in.loop)
	w.spawn(in, h.name+" purger", w.speed()/4, in.keepPurging)
	if w.plan.GoesByTime() {
		w.spawn(in, h.name+" sources", w.speed()/4, in.watchSources)
	}
	if w.plan.LooksUp() {
		w.spawn(in, h.name+" checks", w.speed()/4, in.followChecks)
	}
}

// halt ends the instance's processes, and with them all that it has not saved.
func (in *instance) halt() {
	for _, p := range in.processes {
		p.ended = p.ended || p.owner == in
	}
	in.disk.Crash()
	in.instance = nil
}

func (in *instance) tell(call func()) { in.events = append(in.events, event{in.current, call}) }

func (in *instance) loop() {
	for {
		in.await(func() bool {
			return len(in.events) > 0 || in.machine.Idle() && (in.machine.HasSealed() || slices.ContainsFunc(in.copies, (*replica).dirty))
		})
		if len(in.events) == 0 {
			in.machine.Commit()
		} else {
			next := in.events[0]
			in.events = in.events[1:]
			next.call()
		}
		for action := range in.machine.Actions() {
			in.act(action)
		}
	}
}

func (in *instance) act(action protocol.Action) {
	switch a := action.(type) {
	case protocol.Start:
		in.startTasks(a)
	case protocol.Stop:
		in.stopTasks(a)
	case protocol.Seal:
		in.seal(a.Tasks)
	case protocol.Transact:
		in.spawn(in, in.name+" committer", in.speed(), (&committer{instance: in, Transaction: a.Transaction}).run)
	case protocol.Purge:
		in.purgeable = append(in.purgeable, a)
	case protocol.RenewProducer:
		in.note("the commit failed: %v", a.Cause)
		in.spawn(in, in.name+" committer", in.speed(), func() {
			in.reach(stepRenew)
			in.producer = in.broker.fence(in.name)
			in.tell(in.machine.ProducerRenewed)
		})
	case protocol.Fence:
		for _, departed := range a.Instances {
			in.spawn(in, in.name+" fencer", in.speed(), func() { in.abortOpen(departed, "departed instance fenced") })
		}
	case protocol.Rebalanced:
		in.consumer.waiting = false
	case protocol.Exit:
		if !errors.Is(a.Err, protocol.ErrUncommitted) {
			in.must(a.Err)
		}
		in.count("clean stop")
		in.must(in.disk.Maintain(true))
		in.halt()
		in.group.expel(in.name)
		in.spawn(nil, "operator", slow, func() { in.start(in.host) })
		in.pause()
	}
}

func (in *instance) copyOf(id protocol.TaskID) *replica {
	if i := slices.IndexFunc(in.copies, func(r *replica) bool { return r.TaskID == id }); i >= 0 {
		return in.copies[i]
	}
	return nil
}

func (in *instance) startTasks(a protocol.Start) {
	reads := in.spawn(in, in.name+" recovery", in.speed(), func() { readRecovery(in.world, a.Recovery) })
	for i, id := range slices.Concat(a.Active, a.Standby) {
		r := &replica{TaskID: id, in: in, active: i < len(a.Active)}
		r.process = in.spawn(in, in.name+" "+id.String(), in.speed(), func() {
			in.await(func() bool { return reads.ended })
			r.run(a.Recovery)
		})
		in.copies = append(in.copies, r)
	}
}

func (in *instance) stopTasks(a protocol.Stop) {
	for _, id := range slices.Concat(a.Active, a.Standby) {
		r := in.copyOf(id)
		switch role := in.machine.Role(id); {
		case a.Stale && in.machine.Assignment.Members > 0:
			in.count("generation missed")
		case r.active && role != assign.Active:
			in.count("task revoked")
		case !r.active && role == assign.Active:
			in.count("standby promoted")
		}
		r.process.ended = true
		for _, c := range r.changelogs {
			c.store.Abort()
		}
		in.events = slices.DeleteFunc(in.events, func(e event) bool { return e.from == r.process })
		in.copies = slices.DeleteFunc(in.copies, func(other *replica) bool { return other == r })
	}
}

func (in *instance) seal(ids []protocol.TaskID) {
	for _, id := range ids {
		if r := in.copyOf(id); r.dirty() {
			r.sealing = true
		} else {
			in.machine.Sealed(id, nil)
		}
	}
	if in.chance(8) {
		in.spawn(in, in.name+" seal timer", in.speed(), func() { in.tell(in.machine.SealTimedOut) })
	}
}

func (in *instance) keepPurging() {
	for {
		in.await(func() bool { return len(in.purgeable) > 0 })
		due := in.purgeable
		in.purgeable = nil
		in.reach(stepPurge)
		for _, purge := range due {
			in.note("purges below %v", purge.Below)
			for at, offset := range purge.Below {
				in.broker.log(at).purge(offset)
			}
		}
	}
}

// watchSources lets the wall clock run for as long as some source is not idle.
func (in *instance) watchSources() {
	watch := task.NewIdleWatch(in.plan.Groups)
	read := func(at task.TopicPartition) task.SourceReading {
		return in.broker.offsets[at].Reading(in.broker.log(at).end)
	}
	for {
		now := in.tick().UnixMilli()
		in.sources = watch.Add(now, now, in.layout.Partitions, read)
		in.await(func() bool {
			changed := !in.sources.Stable
			for at, was := range in.sources.Partitions {
				changed = changed || read(at) != was.SourceReading
			}
			return changed
		})
	}
}

// followChecks tells the tasks how far those that they wait for have committed.
func (in *instance) followChecks() {
	for {
		in.await(func() bool {
			for at, needed := range in.checked.Awaited() {
				if in.broker.offsets[at].Offset >= needed {
					return true
				}
			}
			return false
		})
		in.count("another task's check awaited")
		for at := range in.checked.Awaited() {
			in.checked.Reach(at, in.broker.offsets[at].Offset)
		}
	}
}

// following returns how far the instance has replayed a changelog that it is
// still replaying.
func (in *instance) following(p *partition) int64 {
	for _, r := range in.copies {
		for _, c := range r.changelogs {
			if c.log == p && r.task == nil {
				return c.next
			}
		}
	}
	return math.MaxInt64
}
