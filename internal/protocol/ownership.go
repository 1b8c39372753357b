package protocol

import (
	"slices"

	"github.com/weirstreams/weir/internal/protocol/assign"
	"github.com/weirstreams/weir/internal/task"
)

// A Membership is what an instance is in its group at one time.
type Membership struct {
	MemberID   string
	Generation int32
	Epoch      int // changes when the instance is found to have missed a generation
}

// Observe returns the membership that follows. It must be called before each join, so
// that no generation in which the instance takes part goes unseen.
func (m Membership) Observe(memberID string, generation int32) Membership {
	if memberID != m.MemberID || generation != m.Generation && generation != m.Generation+1 {
		m.Epoch++
	}
	return Membership{memberID, generation, m.Epoch}
}

// An Assignment is what the group's leader tells a member, beside its partitions.
type Assignment struct {
	Roles   assign.Roles `json:"roles,omitempty"`
	Members int          `json:"members"`
	Version int          `json:"version,omitempty"` // the latest that any member has

	// Peers are the instances in the group. A few members are told, so that one
	// is likely to be left to notice who has gone.
	Peers []string `json:"peers,omitempty"`
}

// Assign is the leader's part in a rebalance. It returns each member's assignment. Nobody gets a task
// while the members' plans are of different versions, so that no two versions ever run at once. Those
// that are behind learn so from their assignments.
func Assign(members []assign.Member, instances []string) (assignments []Assignment) {
	const witnesses = 3
	version := slices.MaxFunc(members, func(a, b assign.Member) int { return a.Version - b.Version }).Version
	shares := make([]assign.Roles, len(members))
	if !slices.ContainsFunc(members, func(m assign.Member) bool { return m.Version < version }) {
		shares = assign.Balance(members)
	}
	for i, roles := range shares {
		a := Assignment{Roles: roles, Members: len(members), Version: version}
		if i < witnesses {
			a.Peers = instances
		}
		assignments = append(assignments, a)
	}
	return assignments
}

// departed returns the instances that were in the group and no longer are.
func (a Assignment) departed(before Assignment) []string {
	return slices.DeleteFunc(slices.Clone(before.Peers), func(peer string) bool { return len(a.Peers) == 0 || slices.Contains(a.Peers, peer) })
}

// A Rebalance is a change to what the group has assigned.
type Rebalance struct {
	Kind       RebalanceKind
	Partitions map[string][]int32 // those that are assigned or revoked
	Assignment Assignment         // if they are assigned
	Epoch      int                // of the membership, as it now is
}

// A RebalanceKind is one of a Kafka consumer's three callbacks.
type RebalanceKind int

// The kinds.
const (
	Assigned RebalanceKind = iota
	Revoked
	Lost // the instance is out of the group, and cannot commit
)

// Ownership is what the group has assigned to an instance.
type Ownership struct {
	Assignment Assignment // with no Members while the instance is out of the group

	layout     Layout
	partitions map[task.TopicPartition]bool
	epoch      int // in which the active tasks were assigned
}

// apply reports whether the active tasks have been this instance's all along.
func (o *Ownership) apply(r Rebalance) (continuous bool) {
	continuous, o.epoch = r.Kind != Lost && r.Epoch == o.epoch, r.Epoch
	if r.Kind == Lost {
		clear(o.partitions)
	}
	if r.Kind != Revoked {
		o.Assignment = r.Assignment
	}
	for topic, partitions := range r.Partitions {
		for _, partition := range partitions {
			o.partitions[task.TopicPartition{Topic: topic, Partition: partition}] = r.Kind == Assigned
		}
	}
	return continuous
}

// current is false for what a static member is given back after it has reloaded.
func (o *Ownership) current() bool { return o.Assignment.Version == o.layout.Version() }

func (o *Ownership) owns(id TaskID) bool {
	if !o.current() {
		return false
	}
	for _, input := range o.layout.Inputs(id) {
		if !o.partitions[id.In(input.Topic)] {
			return false
		}
	}
	return true
}

// Role returns what the instance is to do for a task, if anything.
func (o *Ownership) Role(id TaskID) assign.Role {
	switch role := o.Assignment.Roles[id.Name()]; {
	case !o.current():
	case o.owns(id):
		return assign.Active
	case role != assign.Active && len(id.Sub.Stores) > 0 || role == assign.Incoming:
		return role
	}
	return ""
}

func (o *Ownership) keepsStandby(id TaskID) bool {
	role := o.Role(id)
	return role != "" && role != assign.Active && len(id.Sub.Stores) > 0
}
