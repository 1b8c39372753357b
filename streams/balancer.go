package streams

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/engine"
)

// memberFormat is the version of what a member tells the group's leader.
const memberFormat = 1

// A balancer deals out whole tasks, each sub-topology's evenly, and leaves a
// task where it is if it can. It is cooperative: a task that moves is given to
// nobody until its owner has committed and let go.
type balancer struct {
	subs       []*engine.Sub
	partitions map[string]int32
}

func (balancer) ProtocolName() string { return "weir" }

func (balancer) IsCooperative() bool { return true }

func (balancer) JoinGroupMetadata(topics []string, owned map[string][]int32, generation int32) []byte {
	m := kmsg.NewConsumerMemberMetadata()
	m.Version, m.Topics, m.Generation, m.UserData = 3, topics, generation, []byte{memberFormat}
	for topic, partitions := range owned {
		m.OwnedPartitions = append(m.OwnedPartitions, kmsg.ConsumerMemberMetadataOwnedPartition{Topic: topic, Partitions: partitions})
	}
	slices.SortFunc(m.OwnedPartitions, func(a, b kmsg.ConsumerMemberMetadataOwnedPartition) int { return cmp.Compare(a.Topic, b.Topic) })
	return m.AppendTo(nil)
}

func (balancer) ParseSyncAssignment(assignment []byte) (map[string][]int32, error) {
	return kgo.ParseConsumerSyncAssignment(assignment)
}

func (b balancer) MemberBalancer(members []kmsg.JoinGroupResponseMember) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	group, err := kgo.NewConsumerBalancer(b, members)
	if err != nil {
		return nil, nil, err
	}
	return group, group.MemberTopics(), nil
}

// A member is one instance, as the leader sees it.
type member struct {
	joined *kmsg.JoinGroupResponseMember
	says   *kmsg.ConsumerMemberMetadata
	load   int     // tasks given so far
	owned  []int32 // of the sub-topology being dealt
	room   int     // for more of its tasks
}

func (b balancer) Balance(group *kgo.ConsumerBalancer, _ map[string]int32) kgo.IntoSyncAssignment {
	var members []*member
	group.EachMember(func(joined *kmsg.JoinGroupResponseMember, says *kmsg.ConsumerMemberMetadata) {
		members = append(members, &member{joined: joined, says: says})
	})
	plan := group.NewPlan()
	for _, sub := range b.subs {
		able := slices.DeleteFunc(slices.Clone(members), func(m *member) bool {
			return slices.ContainsFunc(sub.Inputs, func(in engine.Input) bool { return !slices.Contains(m.says.Topics, in.Topic) })
		})
		for partition, m := range deal(sub.Name(), int(b.partitions[sub.Name()]), able) {
			for _, in := range sub.Inputs {
				plan.AddPartition(m.joined, in.Topic, int32(partition))
			}
		}
	}
	plan.AdjustCooperative(group)
	return plan
}

// deal returns the member for each partition of a sub-topology.
func deal(topic string, tasks int, members []*member) []*member {
	if len(members) == 0 {
		return nil
	}
	for _, m := range members {
		m.owned = nil
		for _, owned := range m.says.OwnedPartitions {
			if owned.Topic == topic {
				m.owned = owned.Partitions
			}
		}
	}
	slices.SortStableFunc(members, func(a, b *member) int { return cmp.Or(a.load-b.load, len(b.owned)-len(a.owned)) })
	for i, m := range members {
		if m.room = tasks / len(members); i < tasks%len(members) {
			m.room++
		}
		m.load += m.room
	}

	owners := make([]*member, tasks)
	give := func(fits func(m *member, partition int32) bool) {
		for partition := range owners {
			for _, m := range members {
				if owners[partition] == nil && m.room > 0 && fits(m, int32(partition)) {
					owners[partition] = m
					m.room--
				}
			}
		}
	}
	give(func(m *member, partition int32) bool { return slices.Contains(m.owned, partition) })
	give(func(*member, int32) bool { return true })
	return owners
}
