package streams

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/protocol/assign"
	"github.com/weirstreams/weir/internal/task"
)

// groupFormat is the oldest format that can read what a member and the leader
// tell each other. A release that only adds fields leaves it as it is.
const groupFormat = 1

// An application is what a member tells the leader.
type application struct {
	Format int `json:"format"`
	Round  int `json:"round"` // the broker starts no rebalance for a member that says nothing new
	assign.Member

	Address string `json:"address,omitempty"` // for the directory

	// Watermarks says that the member's release has them, whether or not its topology needs any.
	Watermarks bool `json:"watermarks,omitempty"`
}

// applicationIn reads that of a described member, unless it is too new or not weir's.
func applicationIn(metadata []byte) (a application, ok bool) {
	var says kmsg.ConsumerMemberMetadata
	ok = says.ReadFrom(metadata) == nil && json.Unmarshal(says.UserData, &a) == nil && a.Format <= groupFormat
	return a, ok
}

// Orders are what the leader tells a member, beside its partitions.
type orders struct {
	Format  int          `json:"format"`
	Roles   assign.Share `json:"roles,omitempty"`
	Members int          `json:"members"`

	// Peers are the instances in the group. A few members are told, so that one
	// is likely to be left to notice who has gone.
	Peers []string `json:"peers,omitempty"`
}

// ordersIn reads those of an assignment. It gives none if they are too new or not weir's.
func ordersIn(assignment []byte) (o orders, ok bool) {
	var told kmsg.ConsumerMemberAssignment
	if told.ReadFrom(assignment) != nil || json.Unmarshal(told.UserData, &o) != nil || o.Format > groupFormat {
		return orders{}, false
	}
	return o, true
}

const witnesses = 3

// A balancer carries package assign over Kafka's consumer protocol, in whose
// terms a member's active tasks are its partitions.
type balancer struct {
	self   assign.Member // without its tasks
	report func() map[assign.Task]assign.Standing
	obey   func(orders)
	rounds int

	address string
}

func newBalancer(c *Config, subs []*task.Sub, partitions map[string]int32) *balancer {
	b := &balancer{self: assign.Member{Workers: c.Workers, Standbys: c.Standbys}, address: c.Address}
	for _, sub := range subs {
		described := assign.Sub{Partitions: sub.Tasks(partitions), Stateful: len(sub.Stores) > 0}
		for _, input := range sub.Inputs {
			described.Inputs = append(described.Inputs, input.Topic)
			if n := partitions[input.Topic]; n < described.Partitions {
				described.Narrow = append(described.Narrow, assign.Narrow{Input: input.Topic, Partitions: n})
			}
		}
		b.self.Subs = append(b.self.Subs, described)
	}
	return b
}

func (*balancer) ProtocolName() string { return "weir" }

func (*balancer) IsCooperative() bool { return true }

func (b *balancer) JoinGroupMetadata(topics []string, owned map[string][]int32, generation int32) []byte {
	b.rounds++
	a := application{Format: groupFormat, Round: b.rounds, Member: b.self, Address: b.address, Watermarks: true}
	a.Tasks = b.report()
	m := kmsg.NewConsumerMemberMetadata()
	m.Version, m.Topics, m.Generation = 3, topics, generation
	m.UserData, _ = json.Marshal(a) // it holds no value that cannot be encoded
	for topic, partitions := range owned {
		m.OwnedPartitions = append(m.OwnedPartitions, kmsg.ConsumerMemberMetadataOwnedPartition{Topic: topic, Partitions: partitions})
	}
	slices.SortFunc(m.OwnedPartitions, func(a, b kmsg.ConsumerMemberMetadataOwnedPartition) int { return cmp.Compare(a.Topic, b.Topic) })
	return m.AppendTo(nil)
}

func (b *balancer) ParseSyncAssignment(assignment []byte) (map[string][]int32, error) {
	o, _ := ordersIn(assignment) // without them, the partitions are enough to work with
	b.obey(o)
	return kgo.ParseConsumerSyncAssignment(assignment)
}

func (b *balancer) MemberBalancer(members []kmsg.JoinGroupResponseMember) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	group, err := kgo.NewConsumerBalancer(b, members)
	if err != nil {
		return nil, nil, err
	}
	return group, group.MemberTopics(), nil
}

type assignments []kmsg.SyncGroupRequestGroupAssignment

func (a assignments) IntoSyncAssignment() []kmsg.SyncGroupRequestGroupAssignment { return a }

func (b *balancer) Balance(group *kgo.ConsumerBalancer, _ map[string]int32) kgo.IntoSyncAssignment {
	var (
		members []assign.Member
		peers   []string
		plan    assignments
	)
	group.EachMember(func(joined *kmsg.JoinGroupResponseMember, says *kmsg.ConsumerMemberMetadata) {
		members, plan = append(members, b.hear(says)), append(plan, kmsg.SyncGroupRequestGroupAssignment{MemberID: joined.MemberID})
		if joined.InstanceID != nil {
			peers = append(peers, *joined.InstanceID)
		}
	})
	for i, share := range assign.Deal(members) {
		o := orders{Format: groupFormat, Roles: share, Members: len(members)}
		if i < witnesses {
			o.Peers = peers
		}
		plan[i].MemberAssignment = encodeAssignment(&members[i], o)
	}
	return plan
}

// hear reads an application. That of a release too new to understand counts as
// one with no state and this release's topology. The partitions that a member
// owns are its claims either way.
func (b *balancer) hear(says *kmsg.ConsumerMemberMetadata) assign.Member {
	var a application
	if json.Unmarshal(says.UserData, &a) != nil || a.Format > groupFormat {
		a = application{Member: b.self}
	}
	a.Subs = slices.DeleteFunc(slices.Clone(a.Subs), func(sub assign.Sub) bool {
		return len(sub.Inputs) == 0 || slices.ContainsFunc(sub.Inputs, func(topic string) bool { return !slices.Contains(says.Topics, topic) })
	})
	for _, owned := range says.OwnedPartitions {
		a.Claim(owned.Topic, owned.Partitions)
	}
	return a.Member
}

func encodeAssignment(member *assign.Member, o orders) []byte {
	partitions := map[string][]int32{}
	for task, role := range o.Roles {
		if role == assign.Active {
			partitions[task.Sub] = append(partitions[task.Sub], task.Partition)
		}
	}
	m := kmsg.NewConsumerMemberAssignment()
	m.UserData, _ = json.Marshal(o) // strings and integers always encode
	for _, sub := range member.Subs {
		numbers := partitions[sub.Inputs[0]]
		slices.Sort(numbers)
		for _, topic := range sub.Inputs {
			if count, _ := slices.BinarySearch(numbers, sub.PartitionsOf(topic)); count > 0 {
				m.Topics = append(m.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: topic, Partitions: numbers[:count]})
			}
		}
	}
	return m.AppendTo(nil)
}
