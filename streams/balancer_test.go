package streams

import (
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/protocol/assign"
	"github.com/weirstreams/weir/internal/task"
)

type partitions = map[string][]int32

func joinBalancer() *balancer {
	b := newBalancer(&Config{Workers: 1}, []*task.Sub{{Inputs: []task.Input{{Topic: "a"}, {Topic: "b"}}}}, map[string]int32{"a": 2, "b": 2})
	b.report, b.obey = func() map[assign.Task]assign.Standing { return nil }, func(orders) {}
	return b
}

func dealt(t *testing.T, applications ...[]byte) (shares []partitions) {
	t.Helper()
	var joined []kmsg.JoinGroupResponseMember
	for i, metadata := range applications {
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
		got := dealt(t, joinBalancer().JoinGroupMetadata(topics, nil, 1), newer.AppendTo(nil))
		if want := []partitions{{}, {"a": {1}, "b": {1}}}; !reflect.DeepEqual(got, want) {
			t.Errorf("with %q: got %v, want %v", userData, got, want)
		}
	}
}

func TestAMemberGetsNoTaskWhoseTopicsItHasNotSubscribedTo(t *testing.T) {
	got := dealt(t, joinBalancer().JoinGroupMetadata([]string{"a"}, nil, 1), joinBalancer().JoinGroupMetadata([]string{"a", "b"}, nil, 1))
	if want := []partitions{{}, {"a": {0, 1}, "b": {0, 1}}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAMemberWorksUnderOrdersOfANewerFormat(t *testing.T) {
	b, obeyed := joinBalancer(), orders{Members: -1}
	b.obey = func(o orders) { obeyed = o }
	got, err := b.ParseSyncAssignment(encodeAssignment(&b.self, orders{Format: 2, Members: 3, Roles: assign.Share{{Sub: "a"}: assign.Active}}))
	if want := (partitions{"a": {0}, "b": {0}}); err != nil || !reflect.DeepEqual(got, want) || obeyed.Members != 0 {
		t.Errorf("got %v, %v and orders %v; want %v and no orders", got, err, obeyed, want)
	}
}
