package runtime

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/protocol"
	"github.com/weirstreams/weir/internal/protocol/assign"
)

// groupFormat is the oldest format that can read what a member and the leader
// tell each other. A release that only adds fields leaves it as it is.
const groupFormat = 1

// A subscription is what a member tells the leader.
type subscription struct {
	Format int `json:"format"`
	Round  int `json:"round"` // the broker starts no rebalance for a member that says nothing new
	assign.Member

	Address string `json:"address,omitempty"` // for the directory

	// Watermarks says that the member's release has them, whether or not its topology needs any.
	Watermarks bool `json:"watermarks,omitempty"`
}

// parseSubscription reads that of a described member, unless it is too new or not weir's.
func parseSubscription(metadata []byte) (s subscription, ok bool) {
	var says kmsg.ConsumerMemberMetadata
	ok = says.ReadFrom(metadata) == nil && json.Unmarshal(says.UserData, &s) == nil && s.Format <= groupFormat
	return s, ok
}

// An assignment is the leader's answer, as it is sent.
type assignment struct {
	Format int `json:"format"`
	protocol.Assignment
}

// parseAssignment gives an empty one if it is too new or not weir's.
func parseAssignment(encoded []byte) (protocol.Assignment, bool) {
	var told kmsg.ConsumerMemberAssignment
	var a assignment
	if told.ReadFrom(encoded) != nil || json.Unmarshal(told.UserData, &a) != nil || a.Format > groupFormat {
		return protocol.Assignment{}, false
	}
	return a.Assignment, true
}

func (a assignment) encode(member *assign.Member) []byte {
	m := kmsg.NewConsumerMemberAssignment()
	m.UserData, _ = json.Marshal(a) // strings and integers always encode
	partitions := member.Partitions(a.Roles)
	for _, topic := range slices.Sorted(maps.Keys(partitions)) {
		m.Topics = append(m.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: topic, Partitions: partitions[topic]})
	}
	return m.AppendTo(nil)
}

// A balancer carries package assign over Kafka's consumer protocol, in whose
// terms a member's active tasks are its partitions.
type balancer struct {
	self    assign.Member // without its tasks
	address string
	report  func() map[assign.Task]assign.TaskState

	rounds   int
	received protocol.Assignment
}

func (*balancer) ProtocolName() string { return "weir" }

func (*balancer) IsCooperative() bool { return true }

func (b *balancer) JoinGroupMetadata(topics []string, owned map[string][]int32, generation int32) []byte {
	b.rounds++
	s := subscription{Format: groupFormat, Round: b.rounds, Member: b.self, Address: b.address, Watermarks: true}
	s.Tasks = b.report()
	m := kmsg.NewConsumerMemberMetadata()
	m.Version, m.Topics, m.Generation = 3, topics, generation
	m.UserData, _ = json.Marshal(s) // it holds no value that cannot be encoded
	for _, topic := range slices.Sorted(maps.Keys(owned)) {
		m.OwnedPartitions = append(m.OwnedPartitions, kmsg.ConsumerMemberMetadataOwnedPartition{Topic: topic, Partitions: owned[topic]})
	}
	return m.AppendTo(nil)
}

func (b *balancer) ParseSyncAssignment(encoded []byte) (map[string][]int32, error) {
	b.received, _ = parseAssignment(encoded) // without it, the partitions are enough to work with
	return kgo.ParseConsumerSyncAssignment(encoded)
}

func (b *balancer) MemberBalancer(members []kmsg.JoinGroupResponseMember) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	group, err := kgo.NewConsumerBalancer(b, members)
	if err != nil {
		return nil, nil, err
	}
	return group, group.MemberTopics(), nil
}

type syncAssignments []kmsg.SyncGroupRequestGroupAssignment

func (a syncAssignments) IntoSyncAssignment() []kmsg.SyncGroupRequestGroupAssignment { return a }

func (b *balancer) Balance(group *kgo.ConsumerBalancer, _ map[string]int32) kgo.IntoSyncAssignment {
	var (
		members   []assign.Member
		instances []string
		answers   syncAssignments
	)
	group.EachMember(func(joined *kmsg.JoinGroupResponseMember, says *kmsg.ConsumerMemberMetadata) {
		members, answers = append(members, b.member(says)), append(answers, kmsg.SyncGroupRequestGroupAssignment{MemberID: joined.MemberID})
		if joined.InstanceID != nil {
			instances = append(instances, *joined.InstanceID)
		}
	})
	for i, a := range protocol.Assign(members, instances) {
		answers[i].MemberAssignment = assignment{groupFormat, a}.encode(&members[i])
	}
	return answers
}

// member reads a subscription. That of a release too new to understand counts as
// one with no state and this release's topology. The partitions that a member
// owns are its claims either way.
func (b *balancer) member(says *kmsg.ConsumerMemberMetadata) assign.Member {
	var s subscription
	if json.Unmarshal(says.UserData, &s) != nil || s.Format > groupFormat {
		s = subscription{Member: b.self}
	}
	s.Subs = slices.DeleteFunc(slices.Clone(s.Subs), func(sub assign.Sub) bool {
		return len(sub.Inputs) == 0 || slices.ContainsFunc(sub.Inputs, func(topic string) bool { return !slices.Contains(says.Topics, topic) })
	})
	for _, owned := range says.OwnedPartitions {
		s.Claim(owned.Topic, owned.Partitions)
	}
	return s.Member
}
