package runtime

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/protocol"
	"github.com/weirstreams/weir/internal/protocol/assign"
	"github.com/weirstreams/weir/internal/task"
)

// Releases share a group during a rolling upgrade, so these must be understood for good.
const (
	subscriptionOfFormat1 = `{"format":1,"round":1,"workers":4,"standbys":1,` +
		`"subs":[{"inputs":["a","b"],"partitions":2,"stateful":true,"narrow":[{"input":"b","partitions":1}]}],` +
		`"tasks":{"a/0":{"role":"active","position":70,"current":true,"load":0.5},"a/1":{"role":"standby"}},"address":"http://one:8080"}`
	assignmentOfFormat1 = `{"format":1,"roles":{"a/0":"active","a/1":"incoming","a/2":"warming","a/3":"standby","a/4":"spare"},"members":3,"peers":["one","two"]}`
)

func pinnedBalancer() *balancer {
	sub := &task.Sub{Inputs: []task.Input{{Topic: "a"}, {Topic: "b"}}, Stores: []task.Store{{Name: "s"}}}
	layout := protocol.Layout{Subs: []*task.Sub{sub}, Partitions: map[string]int32{"a": 2, "b": 1}}
	b := &balancer{self: assign.Member{Workers: 4, Standbys: 1, Subs: layout.Describe()}, address: "http://one:8080"}
	b.report = func() map[assign.Task]assign.TaskState {
		return map[assign.Task]assign.TaskState{
			{Sub: "a"}:               {Role: assign.Active, Position: 70, Current: true, Load: new(0.5)},
			{Sub: "a", Partition: 1}: {Role: assign.Standby},
		}
	}
	return b
}

func TestASubscriptionOfFormat1IsWrittenAndUnderstood(t *testing.T) {
	b := pinnedBalancer()
	var says kmsg.ConsumerMemberMetadata
	written := strings.TrimSuffix(subscriptionOfFormat1, "}") + `,"watermarks":true}`
	if err := says.ReadFrom(b.JoinGroupMetadata([]string{"a", "b"}, nil, 1)); err != nil || string(says.UserData) != written || b.ProtocolName() != "weir" {
		t.Errorf("under the protocol %q it is written as %s, %v", b.ProtocolName(), says.UserData, err)
	}
	want := b.self
	want.Tasks = b.report()
	for _, text := range []string{subscriptionOfFormat1, written} {
		says.UserData = []byte(text)
		if got := new(balancer).member(&says); !reflect.DeepEqual(got, want) {
			t.Errorf("%s is read as %+v, want %+v", text, got, want)
		}
	}
}

func TestAnAssignmentOfFormat1IsWrittenAndUnderstood(t *testing.T) {
	want := protocol.Assignment{Roles: assign.Roles{}, Members: 3, Peers: []string{"one", "two"}}
	for partition, role := range []assign.Role{assign.Active, assign.Incoming, assign.Warming, assign.Standby, assign.Spare} {
		want.Roles[assign.Task{Sub: "a", Partition: int32(partition)}] = role
	}
	b := pinnedBalancer()
	var told kmsg.ConsumerMemberAssignment
	if err := told.ReadFrom(assignment{groupFormat, want}.encode(&b.self)); err != nil || string(told.UserData) != assignmentOfFormat1 {
		t.Errorf("it is written as %s, %v", told.UserData, err)
	}
	told.UserData = []byte(assignmentOfFormat1)
	if _, err := b.ParseSyncAssignment(told.AppendTo(nil)); err != nil || !reflect.DeepEqual(b.received, want) {
		t.Errorf("it is read as %+v, %v", b.received, err)
	}
}

func FuzzNoPartitionIsAssignedTwiceWhateverAMemberSays(f *testing.F) {
	f.Add([]byte(subscriptionOfFormat1))
	f.Add([]byte(`{"format":2,"subs":{}}`))
	f.Add([]byte(`{"format":1,"subs":[{"inputs":[]},{"inputs":["b"],"partitions":3}]}`))
	f.Add([]byte(`{"format":1,"subs":[{"inputs":["a"],"partitions":1},{"inputs":["a","b"],"partitions":3}]}`))
	f.Fuzz(func(t *testing.T, userData []byte) {
		var a subscription
		if json.Unmarshal(userData, &a) == nil && slices.ContainsFunc(a.Subs, func(s assign.Sub) bool { return s.Partitions > 100 }) {
			t.Skip("a member is trusted to know its topics' partition counts")
		}
		leader := pinnedBalancer()
		other := kmsg.ConsumerMemberMetadata{Topics: []string{"a", "b"}, UserData: userData}
		group, err := kgo.NewConsumerBalancer(leader, []kmsg.JoinGroupResponseMember{
			{MemberID: "leader", ProtocolMetadata: leader.JoinGroupMetadata(other.Topics, nil, 1)},
			{MemberID: "other", ProtocolMetadata: other.AppendTo(nil)},
		})
		if err != nil {
			t.Fatal(err)
		}
		owners := map[task.TopicPartition]string{}
		for _, given := range leader.Balance(group, nil).IntoSyncAssignment() {
			share, err := kgo.ParseConsumerSyncAssignment(given.MemberAssignment)
			if err != nil {
				t.Fatal(err)
			}
			for topic, numbers := range share {
				for _, number := range numbers {
					at := task.TopicPartition{Topic: topic, Partition: number}
					if owner, taken := owners[at]; taken && owner != given.MemberID {
						t.Fatalf("%v goes to both members", at)
					}
					owners[at] = given.MemberID
				}
			}
		}
	})
}
