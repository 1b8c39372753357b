package runtime

import (
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/protocol"
	"github.com/weirstreams/weir/internal/protocol/assign"
	"github.com/weirstreams/weir/internal/task"
)

type partitions = map[string][]int32

func joinBalancer() *balancer {
	layout := protocol.Layout{Subs: []*task.Sub{{Inputs: []task.Input{{Topic: "a"}, {Topic: "b"}}}}, Partitions: map[string]int32{"a": 2, "b": 2}}
	return &balancer{self: assign.Member{Workers: 1, Subs: layout.Describe()}, report: func() map[assign.Task]assign.TaskState { return nil }}
}

func assigned(t *testing.T, subscriptions ...[]byte) (shares []partitions) {
	t.Helper()
	var joined []kmsg.JoinGroupResponseMember
	for i, metadata := range subscriptions {
		joined = append(joined, kmsg.JoinGroupResponseMember{MemberID: string(rune('m' + i)), ProtocolMetadata: metadata})
	}
	leader := joinBalancer()
	group, err := kgo.NewConsumerBalancer(leader, joined)
	if err != nil {
		t.Fatal(err)
	}
	for _, assignment := range leader.Balance(group, nil).IntoSyncAssignment() {
		share, err := leader.ParseSyncAssignment(assignment.MemberAssignment)
		if err != nil {
			t.Fatal(err)
		}
		shares = append(shares, share)
	}
	return shares
}

func TestALeaderKeepsClaimsThatItCannotOtherwiseRead(t *testing.T) {
	topics, both := []string{"a", "b"}, partitions{"a": {0, 1}, "b": {0, 1}}
	for _, userData := range []string{`{"format":2,"subs":[]}`, "\x00 not JSON", ""} {
		var newer kmsg.ConsumerMemberMetadata
		if err := newer.ReadFrom(joinBalancer().JoinGroupMetadata(topics, both, 1)); err != nil {
			t.Fatal(err)
		}
		newer.UserData = []byte(userData)
		got := assigned(t, joinBalancer().JoinGroupMetadata(topics, nil, 1), newer.AppendTo(nil))
		if want := []partitions{{}, {"a": {1}, "b": {1}}}; !reflect.DeepEqual(got, want) {
			t.Errorf("with %q: got %v, want %v", userData, got, want)
		}
	}
}

func TestAMemberGetsNoTaskWhoseTopicsItHasNotSubscribedTo(t *testing.T) {
	got := assigned(t, joinBalancer().JoinGroupMetadata([]string{"a"}, nil, 1), joinBalancer().JoinGroupMetadata([]string{"a", "b"}, nil, 1))
	if want := []partitions{{}, {"a": {0, 1}, "b": {0, 1}}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAMemberWorksUnderAnAssignmentOfANewerFormat(t *testing.T) {
	b := joinBalancer()
	b.received.Members = -1
	got, err := b.ParseSyncAssignment(assignment{2, protocol.Assignment{Members: 3, Roles: assign.Roles{{Sub: "a"}: assign.Active}}}.encode(&b.self))
	if want := (partitions{"a": {0}, "b": {0}}); err != nil || !reflect.DeepEqual(got, want) || b.received.Members != 0 {
		t.Errorf("got %v, %v and the assignment %v; want %v and none", got, err, b.received, want)
	}
}
