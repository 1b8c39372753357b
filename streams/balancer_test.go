package streams

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/engine"
)

type assignments map[string]map[string][]int32 // by member, then topic

func rebalanced(t *testing.T, b balancer, members []string, before assignments) assignments {
	t.Helper()
	var joined []kmsg.JoinGroupResponseMember
	for _, id := range members {
		joined = append(joined, kmsg.JoinGroupResponseMember{MemberID: id, ProtocolMetadata: b.JoinGroupMetadata([]string{"a", "b", "c"}, before[id], 1)})
	}
	group, err := kgo.NewConsumerBalancer(b, joined)
	if err != nil {
		t.Fatal(err)
	}
	after := assignments{}
	for _, assignment := range b.Balance(group, nil).IntoSyncAssignment() {
		if after[assignment.MemberID], err = b.ParseSyncAssignment(assignment.MemberAssignment); err != nil {
			t.Fatal(err)
		}
	}
	return after
}

func TestTheBalancerMovesWholeTasksCooperativelyAndSettlesEvenly(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		joined, alone := 1+random.Int32N(9), 1+random.Int32N(9)
		b := balancer{
			subs:       []*engine.Sub{{Inputs: []engine.Input{{Topic: "a"}, {Topic: "b"}}}, {Inputs: []engine.Input{{Topic: "c"}}}},
			partitions: map[string]int32{"a": joined, "b": joined, "c": alone},
		}
		var now assignments
		for range 5 {
			var members []string
			for _, i := range random.Perm(5)[:1+random.IntN(4)] {
				members = append(members, fmt.Sprint("m", i))
			}
			slices.Sort(members)
			for range 2 { // one round takes tasks away, and the next gives them out
				next := rebalanced(t, b, members, now)
				checkHandover(t, seed, members, now, next)
				now = next
			}
			var loads []int
			total := 0
			for _, id := range members {
				loads = append(loads, len(now[id]["a"])+len(now[id]["c"]))
				total += loads[len(loads)-1]
			}
			if total != int(joined+alone) || slices.Max(loads)-slices.Min(loads) > 1 {
				t.Fatalf("seed %d: %d tasks were dealt as %v", seed, joined+alone, now)
			}
			if again := rebalanced(t, b, members, now); !reflect.DeepEqual(again, now) {
				t.Fatalf("seed %d: with no change, %v became %v", seed, now, again)
			}
		}
	}
}

func checkHandover(t *testing.T, seed uint64, members []string, before, after assignments) {
	t.Helper()
	for id, topics := range after {
		if !slices.Equal(topics["a"], topics["b"]) {
			t.Fatalf("seed %d: %s has part of a task: %v", seed, id, topics)
		}
		for topic, partitions := range topics {
			for _, other := range members {
				if other != id && slices.ContainsFunc(partitions, func(p int32) bool { return slices.Contains(before[other][topic], p) }) {
					t.Fatalf("seed %d: %s was given a task that %s still has: %v became %v", seed, id, other, before, after)
				}
			}
		}
	}
}
