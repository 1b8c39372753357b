package admin

import (
	"cmp"
	"context"
	"encoding/binary"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The names under which the engines assign partitions.
const (
	weirProtocol    = "weir"
	streamsProtocol = "stream"
	gokaProtocol    = "copartition"
)

// A Member is an instance, or a thread of one, in an app's consumer group.
type Member struct {
	ID         string `json:"id"`
	InstanceID string `json:"instanceId,omitempty"` // of a static member
	ClientID   string `json:"clientId"`
	Host       string `json:"host"`

	// Partitions are those that it is assigned, by topic.
	Partitions map[string][]int32 `json:"partitions"`
}

// A group is a consumer group, whichever of Kafka's three protocols it speaks.
type group struct {
	state    string // empty if there is no such group
	protocol string // empty if it has no members
	members  []Member
	reads    []string            // what the members subscribe to
	tasks    map[string][]string // the topics of each of Kafka Streams' sub-topologies, as far as they show
}

func describeClassicGroup(ctx context.Context, c *cluster, id string, g *group) error {
	all, err := c.admin.DescribeGroups(ctx, id)
	described := all[id]
	if err := cmp.Or(err, described.Err); err != nil || described.State == "Dead" {
		return err
	}
	g.state, g.reads = described.State, described.JoinTopics()
	for _, m := range described.Members {
		g.protocol = described.Protocol
		member := newMember(m.MemberID, m.InstanceID, m.ClientID, m.ClientHost)
		if assigned, ok := m.Assigned.AsConsumer(); ok {
			for _, t := range assigned.Topics {
				member.Partitions[t.Topic] = slices.Sorted(slices.Values(t.Partitions))
			}
			if g.protocol == streamsProtocol {
				for sub, topics := range subtopologies(member.Partitions, assigned.UserData) {
					g.tasks[sub] = distinct(append(g.tasks[sub], topics...))
				}
			}
		}
		g.members = append(g.members, member)
	}
	return nil
}

func describeConsumerGroup(ctx context.Context, c *cluster, id string, g *group) error {
	all, err := c.admin.DescribeConsumerGroups(ctx, id)
	described := all[id]
	g.state, g.reads = described.State, described.SubscribedTopics()
	for _, m := range described.Members {
		g.protocol = described.AssignorName
		member := newMember(m.MemberID, m.InstanceID, m.ClientID, m.ClientHost)
		m.Assignment.EachPartitions(func(topic string, partitions []int32) {
			member.Partitions[topic] = slices.Sorted(slices.Values(partitions))
			g.reads = append(g.reads, topic) // which a pattern may have matched
		})
		g.members = append(g.members, member)
	}
	return cmp.Or(err, described.Err)
}

func describeStreamsGroup(ctx context.Context, c *cluster, id string, g *group) error {
	request := kmsg.NewPtrStreamsGroupDescribeRequest()
	request.Groups = []string{id}
	response, err := request.RequestWith(ctx, c.client)
	if err != nil || len(response.Groups) == 0 {
		return err
	}
	described := response.Groups[0]
	g.state, g.protocol = described.State, streamsProtocol
	if described.Topology != nil {
		for _, sub := range described.Topology.Subtopologies {
			topics := sub.SourceTopics
			for _, repartition := range sub.RepartitionSourceTopics {
				topics = append(topics, repartition.Topic)
			}
			g.tasks[sub.SubtopologyID], g.reads = distinct(topics), append(g.reads, topics...)
		}
	}
	for _, m := range described.Members {
		member := newMember(m.MemberID, m.InstanceID, m.ClientID, m.ClientHost)
		for _, active := range m.Assignment.ActiveTasks {
			for _, topic := range g.tasks[active.SubtopologyID] {
				member.Partitions[topic] = slices.DeleteFunc(slices.Sorted(slices.Values(active.Partitions)),
					func(partition int32) bool { return int(partition) >= c.partitions(topic) })
			}
		}
		g.members = append(g.members, member)
	}
	return kerr.ErrorForCode(described.ErrorCode)
}

func newMember(id string, instance *string, client, host string) Member {
	m := Member{ID: id, ClientID: client, Host: host, Partitions: map[string][]int32{}}
	if instance != nil {
		m.InstanceID = *instance
	}
	return m
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

// subtopologies reads which topics go to which sub-topology from what Kafka Streams
// tells a member: two versions, a count, and the task of each assigned partition in
// order of topic and number. A task is a sub-topology and a partition, and from
// version 10 on a topology's name.
//
// The format is not public, so every task must have its partition's number. If one
// does not, the result is nil.
func subtopologies(assigned map[string][]int32, userData []byte) map[string][]string {
	short := false
	next := func() int32 {
		if len(userData) < 4 {
			short = true
			return 0
		}
		number := int32(binary.BigEndian.Uint32(userData))
		userData = userData[4:]
		return number
	}
	version := next()
	if version >= 3 {
		next() // the latest that the leader knows
	}
	left := next()

	subs := map[string][]string{}
	for _, topic := range sortedKeys(assigned) {
		for _, partition := range assigned[topic] {
			sub := strconv.Itoa(int(next()))
			if next() != partition {
				return nil
			}
			if version >= 10 {
				size := 2 * int(next()) // in UTF-16
				if size < 0 || size > len(userData) {
					return nil
				}
				sub, userData = sub+string(userData[:size]), userData[size:]
			}
			subs[sub] = distinct(append(subs[sub], topic))
			left--
		}
	}
	if short || left != 0 {
		return nil
	}
	return subs
}
