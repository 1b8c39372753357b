package simulation

import (
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirstreams/weir/internal/protocol"
	"github.com/weirstreams/weir/internal/protocol/assign"
)

// A coordinator runs the consumer group, whose members are static.
type coordinator struct {
	members     []*member
	enrolled    int
	generation  int32
	rebalancing bool
}

type member struct {
	instance, id string
	report       *assign.Member // what it last said
	joined       bool           // it waits for the round to end
	generation   int32          // the last that it has joined
	assignment   protocol.Assignment
}

func (c *coordinator) has(m *member) bool { return slices.Contains(c.members, m) }

// enrol admits an instance. One that restarts takes the place of its predecessor,
// and unless a round is due, its assignment too.
func (c *coordinator) enrol(instance string) *member {
	c.enrolled++
	m := &member{instance: instance, id: strconv.Itoa(c.enrolled)}
	i := slices.IndexFunc(c.members, func(old *member) bool { return old.instance == instance })
	if i < 0 {
		c.members, c.rebalancing = append(c.members, m), true
		return m
	}
	if !c.rebalancing {
		m.generation, m.assignment = c.generation, c.members[i].assignment
	}
	c.members[i] = m
	return m
}

func (c *coordinator) expel(instance string) {
	before := len(c.members)
	c.members = slices.DeleteFunc(c.members, func(m *member) bool { return m.instance == instance })
	c.rebalancing = c.rebalancing || len(c.members) < before
}

func (c *coordinator) join(m *member, report assign.Member) {
	if c.has(m) {
		m.report, m.joined, c.rebalancing = &report, true, true
	}
}

func (c *coordinator) allJoined() bool {
	return len(c.members) > 0 && !slices.ContainsFunc(c.members, func(m *member) bool { return !m.joined })
}

// mayTimeOut reports whether a round could end without some members. Kafka keeps a static
// member that is late, and goes by what it said before.
func (c *coordinator) mayTimeOut() bool {
	return slices.ContainsFunc(c.members, func(m *member) bool { return m.joined }) &&
		!slices.ContainsFunc(c.members, func(m *member) bool { return m.report == nil })
}

func (c *coordinator) endRound() {
	var reports []assign.Member
	var instances []string
	for _, m := range c.members {
		reports, instances = append(reports, *m.report), append(instances, m.instance)
	}
	c.generation, c.rebalancing = c.generation+1, false
	for i, assignment := range protocol.Assign(reports, instances) {
		m := c.members[i]
		if m.joined {
			m.generation = c.generation
		}
		m.joined, m.assignment = false, assignment
	}
}

// acceptOffsets checks membership, and not who owns a partition.
func (c *coordinator) acceptOffsets(from protocol.Membership) error {
	switch {
	case !slices.ContainsFunc(c.members, func(m *member) bool { return m.id == from.MemberID }):
		return kerr.UnknownMemberID
	case from.Generation != c.generation:
		return kerr.IllegalGeneration
	}
	return nil
}
