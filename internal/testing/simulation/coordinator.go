package simulation

import (
	"errors"
	"slices"

	"github.com/weirstreams/weir/internal/protocol/assign"
)

var (
	errUnknownMember     = errors.New("the group has no such member")
	errIllegalGeneration = errors.New("the group is in another generation")
)

// A coordinator runs the consumer group, whose members are static.
type coordinator struct {
	members     []*member
	generation  int
	rebalancing bool
}

type member struct {
	instance   string
	joined     *assign.Member // what it said, while it waits for the round to end
	generation int
	share      assign.Roles
}

func (c *coordinator) has(m *member) bool { return slices.Contains(c.members, m) }

// enrol admits an instance. One that restarts takes the place of its predecessor,
// and unless a round is due, its share too.
func (c *coordinator) enrol(instance string) *member {
	m := &member{instance: instance}
	i := slices.IndexFunc(c.members, func(old *member) bool { return old.instance == instance })
	if i < 0 {
		c.members, c.rebalancing = append(c.members, m), true
		return m
	}
	if !c.rebalancing {
		m.generation, m.share = c.generation, c.members[i].share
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
		m.joined, c.rebalancing = &report, true
	}
}

func (c *coordinator) allJoined() bool {
	return len(c.members) > 0 && !slices.ContainsFunc(c.members, func(m *member) bool { return m.joined == nil })
}

func (c *coordinator) deal() {
	var reports []assign.Member
	for _, m := range c.members {
		reports = append(reports, *m.joined)
	}
	c.generation, c.rebalancing = c.generation+1, false
	for i, share := range assign.Balance(reports) {
		m := c.members[i]
		m.joined, m.generation, m.share = nil, c.generation, share
	}
}

// acceptOffsets checks membership, and not who owns a partition.
func (c *coordinator) acceptOffsets(m *member, generation int) error {
	switch {
	case !c.has(m):
		return errUnknownMember
	case generation != c.generation:
		return errIllegalGeneration
	}
	return nil
}
