package simulation

import (
	"slices"

	"github.com/weirstreams/weir/internal/protocol"
	"github.com/weirstreams/weir/internal/protocol/assign"
	"github.com/weirstreams/weir/internal/task"
)

// A consumer is an instance's group client, which rebalances cooperatively.
type consumer struct {
	in       *instance
	workers  int
	restless bool // it wants a rebalance
	waiting  bool // for the loop to follow one

	member     *member
	generation int32
	owned      map[string][]int32
	seen       protocol.Membership
}

func (c *consumer) observe() protocol.Membership {
	c.seen = c.seen.Observe(c.member.id, c.generation)
	return c.seen
}

func (c *consumer) run() {
	for {
		c.member = c.in.group.enrol(c.in.name)
		c.generation, c.owned = c.member.generation, nil
		if c.member.assignment.Members > 0 {
			c.in.count("assignment inherited")
			c.sync()
		}
		for c.in.group.has(c.member) {
			c.rejoin()
		}
		c.tell(protocol.Rebalance{Kind: protocol.Lost})
	}
}

func (c *consumer) tell(r protocol.Rebalance) {
	r.Epoch, c.waiting = c.observe().Epoch, true
	c.in.tell(func() {
		if !c.in.machine.Idle() {
			c.in.count("rebalance during a commit")
		}
		c.in.machine.Rebalance(r)
	})
	c.in.await(func() bool { return !c.waiting })
}

// rejoin takes part in one round, and returns when the next is due.
func (c *consumer) rejoin() {
	in, group, m := c.in, &c.in.group, c.member
	outdated := func() bool { return !group.has(m) || group.rebalancing || group.generation != c.generation }
	report := c.report()
	in.pause()
	group.join(m, report)
	in.await(func() bool { return !m.joined || !group.has(m) })
	c.generation = m.generation
	in.pause()
	if outdated() || c.sync() {
		return
	}
	in.await(func() bool {
		return outdated() || c.restless ||
			slices.ContainsFunc(in.copies, func(r *replica) bool { return r.current() && in.machine.Role(r.TaskID) == assign.Warming })
	})
}

// sync takes up the member's assignment, and reports whether that took any partition away.
func (c *consumer) sync() (revoked bool) {
	given := c.member.assignment
	now := (&assign.Member{Subs: c.in.layout.Describe()}).Partitions(given.Roles)
	lost, added := subtract(c.owned, now), subtract(now, c.owned)
	c.owned = now
	if len(lost) > 0 {
		c.tell(protocol.Rebalance{Kind: protocol.Revoked, Partitions: lost})
	}
	c.tell(protocol.Rebalance{Kind: protocol.Assigned, Partitions: added, Assignment: given})
	return len(lost) > 0
}

func subtract(from, these map[string][]int32) map[string][]int32 {
	left := map[string][]int32{}
	for topic, partitions := range from {
		for _, partition := range partitions {
			if !slices.Contains(these[topic], partition) {
				left[topic] = append(left[topic], partition)
			}
		}
	}
	return left
}

func (c *consumer) report() assign.Member {
	in := c.in
	c.observe()
	c.restless = false
	report := assign.Member{Workers: c.workers, Standbys: in.standbys, Subs: in.layout.Describe(), Tasks: map[assign.Task]assign.TaskState{}}
	positions, err := in.disk.Positions()
	in.must(err)
	for id := range in.layout.Tasks() {
		r := in.copyOf(id)
		s := assign.TaskState{Role: in.machine.Role(id), Current: r != nil && r.current()}
		for _, h := range positions {
			if h.Partition == id.Partition && slices.ContainsFunc(id.Sub.Stores, func(s task.Store) bool { return s.Name == h.Name }) {
				s.Position += h.Next
			}
		}
		report.Tasks[id.Name()] = s
	}
	return report
}
